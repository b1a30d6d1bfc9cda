// Runs our tasks on torch's OpenMP threads. After each of torch's operators those spin for
// milliseconds, on the very cores that our own pool would need.
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "arguments.h"
#include "cpu/borrowed_executor.h"
#include "module.h"

namespace bandloom::python {
namespace {

// GNU's entry points, which LLVM's and Intel's runtimes have too.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
  int (*max_threads)() = nullptr;
  int (*in_parallel)() = nullptr;
};
OpenMp open_mp;
// GNU's runtime hangs in the child of a fork.
std::atomic<bool> is_forked_child{false};
[[maybe_unused]] const int open_mp_fork_handler =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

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

// Of the runtime that an already loaded library uses, if any.
void find_open_mp(const nb::bytes& library) {
  void* const handle = dlopen(as_path(library).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return;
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
  }
}

// `threads` is torch's setting.
nb::object on_torch_threads(int threads, nb::handle function, const nb::args& arguments) {
  if (threads == 1 || open_mp.parallel == nullptr || is_forked_child ||
      open_mp.in_parallel() != 0 || open_mp.max_threads() != threads) {
    return function(*arguments);
  }
  OpenMpExecutor executor;
  const detail::BorrowedExecutor borrowed(executor);
  return function(*arguments);
}

}  // namespace

void define_torch_threads(nb::module_& module) {
  module.def("find_open_mp", find_open_mp);
  module.def("on_torch_threads", on_torch_threads);
}

}  // namespace bandloom::python
