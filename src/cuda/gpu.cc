#include "cuda/gpu.h"

#include <dlfcn.h>

#include <cstdlib>

#include "cuda/self_test/self_test.h"

namespace bandloom::gpu {

Gpu::Gpu(Driver& driver, int index) : driver_(driver), index_(index) {
  check(driver.open(index, &device_), "open it");
  if (facts().major < 8) {
    fail<DeviceError>("CUDA device ", index, ", ", facts().name, ", has compute capability ",
                      facts().major, '.', facts().minor, "; the kernels need 8.0 or later");
  }
  faults_ = self_test(*this);
}

void Gpu::check(Status status, std::string_view what) const {
  if (status == kSuccess) return;
  const std::string message =
      concat("CUDA device ", index_, ": could not ", what, ": ", driver_.describe(status));
  if (status == kOutOfMemory) throw TooLargeError(message);
  throw DeviceError(message);
}

void Gpu::check_holds(const void* address, std::string_view name) const {
  int owner = -1;
  check(device_->owner_of(address, &owner), "look up an address");
  if (owner == index_) return;
  fail(name, " is ", owner < 0 ? "in the host's memory" : concat("on CUDA device ", owner),
       ", but the plan is for CUDA device ", index_);
}

void Gpu::check_fits(double bytes, std::string_view what) const {
  if (bytes <= facts().memory_bytes) return;
  fail<TooLargeError>(what, " is too large to allocate: it needs ", bytes,
                      " bytes, and CUDA device ", index_, " has ",
                      static_cast<int64_t>(facts().memory_bytes));
}

void Gpu::launch(const AnyJob& job, const Grid& grid, Stream stream) const {
  const std::string& fault = faults_[job.index()];
  if (!fault.empty()) {
    fail<DeviceError>("the '", kFamilyNames[job.index()], "' kernels failed their self-test on ",
                      facts().name, ", and are refused: ", fault);
  }
  check(device_->launch(job, grid, stream), "launch a kernel");
}

Library& Library::at(const std::string& path) {
  static std::mutex mutex;
  // Never destroyed, since CUDA's runtime may be gone by then.
  static auto& loaded = *new std::map<std::string, Library*>;
  const std::scoped_lock lock(mutex);
  Library*& library = loaded[path];
  if (library != nullptr) return *library;

  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = handle == nullptr ? nullptr : dlsym(handle, "bandloom_cuda_driver");
  if (entry == nullptr) {
    fail<DeviceError>(
        "the CUDA back end is not installed; it is the package bandloom-cuda, or the ",
        "CMake option BANDLOOM_CUDA (", dlerror(), ')');
  }
  Driver* const driver =
      reinterpret_cast<decltype(&bandloom_cuda_driver)>(entry)(BANDLOOM_CUDA_CONTRACT);
  if (driver == nullptr) {
    fail<DeviceError>(detail::in_quotes(path), " is from another release of Bandloom; install the ",
                      "bandloom-cuda that was built with this one");
  }
  library = new Library(*driver);
  return *library;
}

std::string& Library::usual_path() {
  static std::string path = "libbandloom_cuda.so";
  return path;
}

Library& Library::standard() {
  const char* const path = std::getenv("BANDLOOM_CUDA_LIBRARY");
  return at(path != nullptr && *path != '\0' ? path : usual_path());
}

int Library::device_count() const {
  int count = 0;
  if (const Status status = driver_.count_devices(&count); status != kSuccess) {
    fail<DeviceError>(
        "no GPU can be used; CUDA needs an NVIDIA GPU, and a driver of version 580 or ", "later (",
        driver_.describe(status), ')');
  }
  return count;
}

const Gpu& Library::gpu(int index) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = gpus_.find(index); found != gpus_.end()) return *found->second;
  if (const int count = device_count(); index < 0 || index >= count) {
    fail<DeviceError>("there is no CUDA device ", index, "; this machine has ", count);
  }
  return *gpus_.emplace(index, std::make_unique<const Gpu>(driver_, index)).first->second;
}

}  // namespace bandloom::gpu
