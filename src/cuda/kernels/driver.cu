// The only code that calls CUDA's runtime. That is linked statically, and shares each device's
// primary context with torch and CuPy.
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>
#include <map>
#include <memory>
#include <mutex>

#include "families.h"

#define BANDLOOM_TRY(call) \
  if (const Status failure = (call); failure != kSuccess) return failure

namespace bandloom::gpu {

struct Kept {
  void* address = nullptr;
  cudaEvent_t uploaded = nullptr;
  /// On `last_stream`. The stream of disposal already waits for the uses on all others.
  cudaEvent_t last_use = nullptr;
  unsigned long long last_stream = 0;
  bool has_landed = false;
  bool was_used = false;
  bool was_captured = false;
  std::mutex mutex;
};

namespace {

// A kernel must ask for more shared memory than this.
constexpr uint32_t kPlainSharedBytes = 48 << 10;
// What the pool keeps of freed memory, when a stream is synchronised.
constexpr uint64_t kPooledBytes = 64 << 20;

cudaStream_t native(Stream stream) {
  return static_cast<cudaStream_t>(stream);
}

cudaEvent_t native(Mark* mark) {
  return reinterpret_cast<cudaEvent_t>(mark);
}

// Going back with `cudaSetDevice` would make a context on a device that the caller never uses.
struct Contexts {
  CUresult (*get)(CUcontext*) = nullptr;
  CUresult (*set)(CUcontext) = nullptr;

  Status find() {
    BANDLOOM_TRY(find("cuCtxGetCurrent", reinterpret_cast<void**>(&get)));
    return find("cuCtxSetCurrent", reinterpret_cast<void**>(&set));
  }
  static Status find(const char* name, void** function) {
    return cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, nullptr);
  }
};

// Makes a context current. It also allows the calls that a capture forbids as potentially unsafe,
// which here only concern streams of our own.
class Scope {
 public:
  Scope(const Contexts& contexts, CUcontext context) : contexts_(contexts) {
    contexts.get(&outer_);
    restores_ = outer_ != context || context == nullptr;
    if (restores_) contexts.set(context);
    cudaThreadExchangeStreamCaptureMode(&mode_);
  }
  ~Scope() {
    cudaThreadExchangeStreamCaptureMode(&mode_);
    if (restores_) contexts_.set(outer_);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  const Contexts& contexts_;
  CUcontext outer_ = nullptr;
  bool restores_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

Status is_capturing(Stream stream, bool* answer) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  BANDLOOM_TRY(cudaStreamIsCapturing(native(stream), &status));
  *answer = status != cudaStreamCaptureStatusNone;
  return kSuccess;
}

class CudaDevice final : public Device {
 public:
  Status open(int index) {
    index_ = index;
    BANDLOOM_TRY(contexts_.find());
    const Scope scope(contexts_, nullptr);
    BANDLOOM_TRY(cudaSetDevice(index));
    contexts_.get(&context_);
    BANDLOOM_TRY(describe(index));
    for (cudaStream_t* stream : {&own_[0], &own_[1], &uploads_, &disposal_}) {
      BANDLOOM_TRY(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    }
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = index;
    BANDLOOM_TRY(cudaMemPoolCreate(&pool_, &properties));
    uint64_t threshold = kPooledBytes;
    BANDLOOM_TRY(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold));
    // An upload would otherwise wait for the work that still reads a freed block.
    int no = 0;
    return cudaMemPoolSetAttribute(pool_, cudaMemPoolReuseAllowInternalDependencies, &no);
  }

  const DeviceFacts& facts() const override { return facts_; }
  Stream own_stream(int number) const override { return own_[number]; }

  Status owner_of(const void* address, int* index) override {
    const Scope scope = enter();
    cudaPointerAttributes attributes{};
    BANDLOOM_TRY(cudaPointerGetAttributes(&attributes, address));
    *index = attributes.type == cudaMemoryTypeDevice ? attributes.device : index_;
    if (attributes.type == cudaMemoryTypeUnregistered) *index = -1;
    return kSuccess;
  }

  Status launch(const AnyJob& any, const Grid& grid, Stream stream) override {
    const Scope scope = enter();
    const auto launch_job = [&](const auto* job) -> Status {
      const auto kernel = kernel_for(*job);
      if (grid.shared_bytes > kPlainSharedBytes) {
        BANDLOOM_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          facts_.shared_bytes));
      }
      void* argument = const_cast<void*>(static_cast<const void*>(job));
      return cudaLaunchKernel(kernel, dim3(grid.blocks, grid.slices), dim3(grid.threads), &argument,
                              grid.shared_bytes, native(stream));
    };
    return std::visit(launch_job, any);
  }

  Status keep(const void* bytes, size_t size, Kept** kept, const std::byte** address) override {
    const Scope scope = enter();
    auto* const made = new Kept;
    const Status status = upload(*made, bytes, size);
    *kept = status == kSuccess ? made : nullptr;
    *address = static_cast<const std::byte*>(made->address);
    if (status != kSuccess) drop(made);
    return status;
  }

  Status before_use(Kept* kept, Stream stream) override {
    const std::scoped_lock lock(kept->mutex);
    if (kept->has_landed) return kSuccess;
    const Scope scope = enter();
    bool captures = false;
    BANDLOOM_TRY(is_capturing(stream, &captures));
    // A graph cannot wait for an event outside it.
    if (captures) BANDLOOM_TRY(cudaEventSynchronize(kept->uploaded));
    kept->has_landed = cudaEventQuery(kept->uploaded) == cudaSuccess;
    return kept->has_landed ? cudaSuccess : cudaStreamWaitEvent(native(stream), kept->uploaded, 0);
  }

  Status after_use(Kept* kept, Stream stream) override {
    const std::scoped_lock lock(kept->mutex);
    if (kept->was_captured) return kSuccess;
    const Scope scope = enter();
    BANDLOOM_TRY(is_capturing(stream, &kept->was_captured));
    if (kept->was_captured) return kSuccess;
    unsigned long long id = 0;
    BANDLOOM_TRY(cudaStreamGetId(native(stream), &id));
    if (kept->was_used && id != kept->last_stream) {
      BANDLOOM_TRY(cudaStreamWaitEvent(disposal_, kept->last_use, 0));
    }
    kept->was_used = true;
    kept->last_stream = id;
    return cudaEventRecord(kept->last_use, native(stream));
  }

  void drop(Kept* kept) override {
    const std::unique_ptr<Kept> owned(kept);
    const Scope scope = enter();
    for (cudaEvent_t event : {kept->uploaded, kept->last_use}) {
      if (event == nullptr) continue;
      cudaStreamWaitEvent(disposal_, event, 0);
      cudaEventDestroy(event);
    }
    if (kept->address != nullptr && !kept->was_captured) cudaFreeAsync(kept->address, disposal_);
  }

  Status allocate(size_t size, Stream stream, void** address) override {
    const Scope scope = enter();
    return cudaMallocFromPoolAsync(address, size, pool_, native(stream));
  }

  void free(void* address, Stream stream) override {
    const Scope scope = enter();
    cudaFreeAsync(address, native(stream));
  }

  Status copy(void* to, const void* from, size_t size, Stream stream) override {
    const Scope scope = enter();
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, native(stream));
  }

  Status wait(Stream stream) override {
    const Scope scope = enter();
    return cudaStreamSynchronize(native(stream));
  }

  Status mark(Stream stream, Mark** mark) override {
    const Scope scope = enter();
    cudaEvent_t event = nullptr;
    BANDLOOM_TRY(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    const Status status = cudaEventRecord(event, native(stream));
    if (status != kSuccess) cudaEventDestroy(event);
    *mark = reinterpret_cast<Mark*>(event);
    return status;
  }

  bool has_passed(Mark* mark) override {
    const Scope scope = enter();
    return cudaEventQuery(native(mark)) != cudaErrorNotReady;
  }

  Status follow(Mark* mark, Stream stream) override {
    const Scope scope = enter();
    return cudaStreamWaitEvent(native(stream), native(mark), 0);
  }

  void forget(Mark* mark) override {
    const Scope scope = enter();
    cudaEventDestroy(native(mark));
  }

 private:
  Scope enter() const { return {contexts_, context_}; }

  Status describe(int index) {
    cudaDeviceProp device{};
    BANDLOOM_TRY(cudaGetDeviceProperties(&device, index));
    std::memcpy(facts_.name, device.name, sizeof(facts_.name) - 1);
    facts_.major = device.major;
    facts_.minor = device.minor;
    facts_.multiprocessors = device.multiProcessorCount;
    facts_.shared_bytes = static_cast<int>(device.sharedMemPerBlockOptin);
    facts_.memory_bytes = static_cast<double>(device.totalGlobalMem);
    int core_clock = 0;
    int memory_clock = 0;
    BANDLOOM_TRY(cudaDeviceGetAttribute(&core_clock, cudaDevAttrClockRate, index));
    BANDLOOM_TRY(cudaDeviceGetAttribute(&memory_clock, cudaDevAttrMemoryClockRate, index));
    // Two transfers in each cycle of the memory. Some integrated GPUs report no clock.
    const double bytes = 2.0 * memory_clock * device.memoryBusWidth / 8;
    facts_.bytes_per_cycle =
        bytes > 0 && core_clock > 0 ? bytes / core_clock : 4.0 * device.multiProcessorCount;
    return kSuccess;
  }

  // From pageable memory, which the call stages before it returns.
  Status upload(Kept& kept, const void* bytes, size_t size) {
    BANDLOOM_TRY(cudaEventCreateWithFlags(&kept.uploaded, cudaEventDisableTiming));
    BANDLOOM_TRY(cudaEventCreateWithFlags(&kept.last_use, cudaEventDisableTiming));
    BANDLOOM_TRY(cudaMallocFromPoolAsync(&kept.address, size, pool_, uploads_));
    BANDLOOM_TRY(cudaMemcpyAsync(kept.address, bytes, size, cudaMemcpyDefault, uploads_));
    return cudaEventRecord(kept.uploaded, uploads_);
  }

  int index_ = 0;
  Contexts contexts_;
  CUcontext context_ = nullptr;
  DeviceFacts facts_;
  cudaStream_t own_[2] = {};
  cudaStream_t uploads_ = nullptr;
  cudaStream_t disposal_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
};

class CudaDriver final : public Driver {
 public:
  const char* describe(Status status) const override {
    return cudaGetErrorString(static_cast<cudaError_t>(status));
  }

  Status count_devices(int* count) override { return cudaGetDeviceCount(count); }

  Status open(int index, Device** device) override {
    Device*& known = devices_[index];
    if (known == nullptr) {
      auto opened = std::make_unique<CudaDevice>();
      BANDLOOM_TRY(opened->open(index));
      known = opened.release();
    }
    *device = known;
    return kSuccess;
  }

 private:
  std::map<int, Device*> devices_;
};

}  // namespace
}  // namespace bandloom::gpu

bandloom::gpu::Driver* bandloom_cuda_driver(const char* contract) {
  static bandloom::gpu::CudaDriver driver;
  return std::strcmp(contract, BANDLOOM_CUDA_CONTRACT) == 0 ? &driver : nullptr;
}
