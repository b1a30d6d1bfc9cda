#include "ascend/npu.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/checks.h"

namespace bandloom::ascend {

using detail::fail;

void check_status(int status, std::string_view what) {
  if (status == kOutOfMemory) fail<TooLargeError>("the NPU has too little memory to ", what);
  if (status != 0) fail<DeviceError>("the NPU could not ", what, ": ACL's error ", status);
}

Npu::Npu(const std::string& library) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = handle == nullptr ? nullptr : dlsym(handle, "bandloom_ascend_driver");
  if (entry == nullptr) {
    fail<DeviceError>("the Ascend back end is not installed; the CMake option BANDLOOM_ASCEND ",
                      "builds it (", dlerror(), ')');
  }
  driver_ = reinterpret_cast<decltype(&bandloom_ascend_driver)>(entry)(kContract);
  if (driver_ == nullptr)
    fail<DeviceError>(detail::in_quotes(library), " is from another release of Bandloom");
  check_status(driver_->count_cores(&cores_), "be opened");
  if (cores_ < 1) fail<DeviceError>("the NPU reports ", cores_, " cores");
}

std::string Npu::standard_library() {
  const char* const path = std::getenv("BANDLOOM_ASCEND_LIBRARY");
  return path != nullptr && *path != '\0' ? path : "libbandloom_ascend.so";
}

Npu::Memory Npu::allocate(size_t bytes) const {
  if (bytes == 0) return nullptr;
  void* address = nullptr;
  check_status(driver_->allocate(bytes, &address), detail::concat("allocate ", bytes, " bytes"));
  return {static_cast<std::byte*>(address), [driver = driver_](void* own) { driver->free(own); }};
}

Npu::Memory Npu::upload(const void* from, size_t bytes) const {
  Memory memory = allocate(bytes);
  if (bytes != 0) check_status(driver_->upload(memory.get(), from, bytes), "take an array");
  return memory;
}

}  // namespace bandloom::ascend
