#include "torch_threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <string>

#include "arguments.h"

#include "devices.h"

namespace bandloom::python {
namespace {

// GNU's entry points, which LLVM's and Intel's runtimes have too.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
  int (*max_threads)() = nullptr;
  int (*in_parallel)() = nullptr;
};
// Null if torch has no runtime, and in the child of a fork, where GNU's hangs.
OpenMp open_mp;

class OpenMpExecutor final : public Executor {
 public:
  void parallel_for(int64_t tasks, int max_workers, Task run, const void* context) override {
    std::atomic<int64_t> next{0};
    auto work = [&] {
      const int worker = open_mp.thread_number();
      for (int64_t task = 0; worker < max_workers && (task = next++) < tasks;) {
        run(context, task, worker);
      }
    };
    // All of the team, since a change of its size ends threads.
    open_mp.parallel([](void* erased) { (*static_cast<decltype(work)*>(erased))(); }, &work, 0, 0);
  }
};

// The fork may have come before this module was loaded.
bool is_forked_child() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 9; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

// LLVM's and Intel's runtimes survive a fork.
bool is_gnus(int (*function)(int)) {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(function), &library) == 0) return false;
  void* const handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && dlsym(handle, "__kmpc_fork_call") == nullptr;
}

void find_open_mp(nb::handle torch) {
  const nb::bytes library(
      nb::module_::import_("os").attr("fsencode")(torch.attr("_C").attr("__file__")));
  void* const handle = dlopen(as_path(library).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr || is_forked_child()) return;
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    // In the order in which the library's own calls were bound.
    void* address = dlsym(handle, name);
    if (void* const global = dlsym(RTLD_DEFAULT, name); global != nullptr && address != nullptr) {
      address = global;
    }
    function = reinterpret_cast<Function*>(address);
    return function != nullptr;
  };
  OpenMp found;
  if (find(found.parallel, "GOMP_parallel") && find(found.thread_number, "omp_get_thread_num") &&
      find(found.max_threads, "omp_get_max_threads") &&
      find(found.in_parallel, "omp_in_parallel")) {
    open_mp = found;
    pthread_atfork(nullptr, nullptr, [] { open_mp = {}; });
    // Without a team to inherit, torch itself works in the child, as it would without our calls.
    int (*pause)(int kind) = nullptr;
    if (find(pause, "omp_pause_resource_all") && is_gnus(pause)) {
      constexpr int kSoft = 1;
      nb::module_::import_("os").attr("register_at_fork")(
          nb::arg("before") = nb::cpp_function([pause] { pause(kSoft); }));
    }
  }
}

void meet_torch() {
  const nb::module_ torch = nb::module_::import_("torch");
  static bool has_searched = false;
  if (!std::exchange(has_searched, true)) find_open_mp(torch);
  // The first such call on a thread gives torch's setting to the runtime.
  torch.attr("get_num_threads")();
}

bool is_count_settled = false;

void mark_count_settled() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { is_count_settled = false; });
  is_count_settled = true;
}

}  // namespace

void settle_thread_count() {
  if (is_count_settled) return;
  mark_count_settled();
  if (nb::cast<bool>(nb::module_::import_("bandloom._peers").attr("wants_one_thread")()))
    set_num_threads(1);
}

void choose_thread_count(int count) {
  set_num_threads(count);
  mark_count_settled();
}

std::optional<detail::BorrowedExecutor> Computation::borrow_threads(const Array& input) {
  check_cpu_is_allowed();
  settle_thread_count();
  if (input.kind != Array::Kind::torch) return std::nullopt;
  thread_local bool has_met_torch = false;
  if (!std::exchange(has_met_torch, true)) meet_torch();
  if (open_mp.parallel == nullptr || open_mp.max_threads() == 1 || open_mp.in_parallel() != 0) {
    return std::nullopt;
  }
  static OpenMpExecutor executor;
  return std::optional<detail::BorrowedExecutor>(std::in_place, executor);
}

}  // namespace bandloom::python
