// The kernels' entry points, and their driver on ACL. BiSheng compiles this file three times: for
// the Cube cores, for the Vector cores and for the host.
#include <acl/acl.h>

#include <type_traits>

#include "driver.h"
#ifdef __CCE_AICORE__
#include "product.h"
#include "vector_kernels.h"
#endif

extern "C" int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length);

namespace bandloom::ascend {

/// `signals` is the memory through which cores signal each other.
template <class Job>
__global__[aicore] void enter(Job job, uint64_t signals) {
#ifdef __CCE_AICORE__
  set_ffts_base_addr(signals);
  set_atomic_none();
  const Core group{static_cast<int>(get_block_idx()), static_cast<int>(get_block_num())};
#endif
#ifdef __DAV_CUBE__
  if constexpr (std::is_same_v<Job, ProductJob>) run_on_cube(job, group);
#endif
#ifdef __DAV_VEC__
  set_mask_norm();
  set_vector_mask(-1, -1);
  const auto in_group = static_cast<int>(get_subblockdim());
  run(job, {group.index * in_group + static_cast<int>(get_subblockid()), group.count * in_group});
#endif
}

namespace {

class AclDriver final : public Driver {
 public:
  // A thread that has chosen no device gets the first.
  int count_cores(int* cores) override {
    if (const int status = aclInit(nullptr); status != 0 && status != ACL_ERROR_REPEAT_INITIALIZE)
      return status;
    int32_t device = 0;
    if (aclrtGetDevice(&device) != 0) {
      if (const int status = aclrtSetDevice(0); status != 0) return status;
    }
    int64_t count = 0;
    const int status = aclGetDeviceCapability(device, ACL_DEVICE_INFO_AI_CORE_NUM, &count);
    *cores = static_cast<int>(count);
    return status;
  }

  int allocate(size_t bytes, void** address) override {
    return aclrtMalloc(address, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  }
  void free(void* address) override { aclrtFree(address); }
  int upload(void* to, const void* from, size_t bytes) override {
    return aclrtMemcpy(to, bytes, from, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  }
  int download(void* to, const void* from, size_t bytes) override {
    return aclrtMemcpy(to, bytes, from, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  }
  int wait(void* stream) override { return aclrtSynchronizeStream(stream); }

  int launch(const ProductJob& job, int cores, void* on) override { return start(job, cores, on); }
  int launch(const RowsJob& job, int cores, void* on) override { return start(job, cores, on); }
  int launch(const FilterJob& job, int cores, void* on) override { return start(job, cores, on); }
  int launch(const ShuffleJob& job, int cores, void* on) override { return start(job, cores, on); }

 private:
  template <class Job>
  static int start(const Job& job, int cores, void* stream) {
    uint64_t signals = 0;
    uint32_t length = 0;
    if (const int status = rtGetC2cCtrlAddr(&signals, &length); status != 0) return status;
    enter<Job><<<cores, nullptr, stream>>>(job, signals);
    return 0;
  }
};

}  // namespace
}  // namespace bandloom::ascend

bandloom::ascend::Driver* bandloom_ascend_driver(int contract) {
  static bandloom::ascend::AclDriver driver;
  return contract == bandloom::ascend::kContract ? &driver : nullptr;
}
