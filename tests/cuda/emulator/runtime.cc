// Two devices that share the host's memory. Streams are as lazy as CUDA allows and frees as early,
// so work that lacks a wait gives a wrong result.
#include <cuda.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "counters.h"

struct EmulatedEvent {
  EmulatedStream* stream = nullptr;
  uint64_t position = 0;
};

struct EmulatedStream {
  struct Step {
    std::function<void()> work;
    EmulatedEvent after = {};
    bool is_lazy = false;
  };
  std::deque<Step> steps;
  uint64_t done = 0;
  std::optional<std::vector<std::function<void()>>> graph;
};

namespace emulator {
namespace {

using Graph = std::vector<std::function<void()>>;

constexpr int kDevices = 2;
constexpr size_t kMemoryBytes = size_t{8} << 30;
constexpr int kSharedBytes = 227 << 10;

struct Allocation {
  size_t size;
  int device;
};

struct Machine {
  std::mutex mutex;
  std::list<EmulatedStream> streams{1};  // the first is the default one
  std::list<Graph> graphs;
  std::map<const std::byte*, Allocation> allocations;
  std::map<const void*, int> shared_bytes;
  size_t allocated = 0;
};

Machine& machine = *new Machine;
char contexts[kDevices];
thread_local CUcontext current_context = nullptr;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

EmulatedStream& stream_of(void* handle) {
  return reinterpret_cast<uintptr_t>(handle) <= 2 ? machine.streams.front()
                                                  : *static_cast<EmulatedStream*>(handle);
}

EmulatedEvent end_of(EmulatedStream& stream) {
  return {&stream, stream.done + stream.steps.size()};
}

bool has_passed(const EmulatedEvent& event) {
  return event.stream == nullptr || event.stream->done >= event.position;
}

void run_until(EmulatedEvent event) {
  while (!has_passed(event)) {
    const EmulatedStream::Step step = std::move(event.stream->steps.front());
    event.stream->steps.pop_front();
    run_until(step.after);
    if (step.work) step.work();
    ++event.stream->done;
  }
}

// Takes the lock, and at its end runs the waits and frees that need no lazy work.
class Entry {
 public:
  Entry() = default;
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() {
    for (EmulatedStream& stream : machine.streams) {
      while (!stream.steps.empty() && !stream.steps.front().is_lazy &&
             has_passed(stream.steps.front().after)) {
        run_until({&stream, stream.done + 1});
      }
    }
  }

  /// CUDA refuses some calls while any graph is captured, unless their thread has opted out.
  static bool is_unsafe() {
    return capture_mode == cudaStreamCaptureModeGlobal &&
           std::ranges::any_of(machine.streams,
                               [](const auto& stream) { return stream.graph.has_value(); });
  }

 private:
  std::scoped_lock<std::mutex> lock_{machine.mutex};
};

const Allocation* allocation_at(const void* address) {
  const auto* const byte = static_cast<const std::byte*>(address);
  auto place = machine.allocations.upper_bound(byte);
  if (place == machine.allocations.begin()) return nullptr;
  --place;
  return byte < place->first + place->second.size ? &place->second : nullptr;
}

cudaError_t queue(void* handle, EmulatedStream::Step step) {
  EmulatedStream& stream = stream_of(handle);
  if (!stream.graph) {
    stream.steps.push_back(std::move(step));
  } else if (step.is_lazy) {
    stream.graph->push_back(std::move(step.work));
  } else {
    return cudaErrorStreamCaptureUnsupported;
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  const Entry entry;
  if (bytes > kSharedBytes) return cudaErrorInvalidValue;
  machine.shared_bytes[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t queue_kernel(const void* kernel, const char* name, const std::function<void()>& thread,
                         dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  const Entry entry;
  const auto most_shared = static_cast<size_t>(std::max(machine.shared_bytes[kernel], 48 << 10));
  if (grid.x < 1 || grid.x > INT32_MAX || grid.y < 1 || grid.y > 65535 || block.x < 1 ||
      block.x > 1024 || block.x % kLanes != 0 || shared_bytes > most_shared ||
      current_context == nullptr) {
    return cudaErrorInvalidValue;
  }
  if (is_broken(name)) return cudaSuccess;
  const Launch launch{thread, static_cast<int>(grid.x), static_cast<int>(grid.y),
                      static_cast<int>(block.x), shared_bytes};
  return queue(stream, {.work = [launch] { run(launch); }, .is_lazy = true});
}

}  // namespace emulator

using namespace emulator;

// NOLINTBEGIN(readability-identifier-naming)
const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  return error == cudaErrorStreamCaptureUnsupported ? "not permitted during a capture"
                                                    : "invalid argument";
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, int, int, void*) {
  const auto get = +[](CUcontext* context) { return *context = current_context, 0; };
  const auto set = +[](CUcontext context) { return current_context = context, 0; };
  *function = std::string_view(name) == "cuCtxGetCurrent" ? reinterpret_cast<void*>(get)
                                                          : reinterpret_cast<void*>(set);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  current_context = &contexts[index];
  return cudaSuccess;
}

// Device 0 gets the plans of an H100, and device 1 those of a small card.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  *properties = index == 0
                    ? cudaDeviceProp{"the emulator", 9, 0, 132, 5120, kSharedBytes, kMemoryBytes}
                    : cudaDeviceProp{"the small emulator", 8, 6, 2, 32, 99 << 10, kMemoryBytes};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*index*/) {
  *value = attribute == cudaDevAttrClockRate ? 1980000 : 2619000;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Entry entry;
  const Allocation* const found = allocation_at(address);
  *attributes = {found != nullptr ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered,
                 found != nullptr ? found->device : 0};
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, int /*flags*/) {
  *stream = static_cast<cudaStream_t>(bandloom_emulator_new_stream());
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  const Entry entry;
  *id = reinterpret_cast<uintptr_t>(&stream_of(stream));
  return stream_of(stream).graph ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const Entry entry;
  *status = stream_of(stream).graph ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Entry entry;
  if (Entry::is_unsafe() || stream_of(stream).graph) return cudaErrorStreamCaptureUnsupported;
  run_until(end_of(stream_of(stream)));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, int /*flags*/) {
  const Entry entry;
  return queue(stream, {.work = {}, .after = *event});
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, int /*flags*/) {
  *event = new EmulatedEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Entry entry;
  if (stream_of(stream).graph) return cudaErrorStreamCaptureUnsupported;
  *event = end_of(stream_of(stream));
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Entry entry;
  if (Entry::is_unsafe()) return cudaErrorStreamCaptureUnsupported;
  return has_passed(*event) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const Entry entry;
  if (Entry::is_unsafe()) return cudaErrorStreamCaptureUnsupported;
  run_until(*event);
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  *pool = &contexts[properties->location.id];
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, int /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** address, size_t size, cudaMemPool_t pool,
                                    cudaStream_t /*stream*/) {
  const Entry entry;
  if (Entry::is_unsafe()) return cudaErrorStreamCaptureUnsupported;
  if (pool != current_context) return cudaErrorInvalidValue;
  if (size > kMemoryBytes - machine.allocated || posix_memalign(address, 256, size) != 0)
    return cudaErrorMemoryAllocation;
  std::memset(*address, 0xFF, size);
  machine.allocations[static_cast<std::byte*>(*address)] = {
      size, static_cast<int>(static_cast<char*>(pool) - contexts)};
  machine.allocated += size;
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  const Entry entry;
  return queue(stream, {[address] {
                 const size_t size =
                     machine.allocations.extract(static_cast<std::byte*>(address)).mapped().size;
                 explicit_bzero(address, size);
                 machine.allocated -= size;
                 std::free(address);
               }});
}

// As from and to pageable memory.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, int /*kind*/,
                            cudaStream_t stream) {
  const Entry entry;
  if (allocation_at(to) == nullptr) {
    run_until(end_of(stream_of(stream)));
    std::memcpy(to, from, size);
    return cudaSuccess;
  }
  const auto* const first = static_cast<const char*>(from);
  return queue(stream, {.work =
                            [to, staged = std::vector(first, first + size)] {
                              std::memcpy(to, staged.data(), staged.size());
                            },
                        .is_lazy = true});
}
// NOLINTEND(readability-identifier-naming)

void bandloom_emulator_start_counting(int most_blocks) {
  const Entry entry;
  counts = {};
  sampled_blocks = most_blocks;
}

void bandloom_emulator_stop_counting(EmulatorCounts* result) {
  const Entry entry;
  *result = counts;
  sampled_blocks = 0;
}

void* bandloom_emulator_new_stream() {
  const Entry entry;
  return &machine.streams.emplace_back();
}

uint64_t bandloom_emulator_pending(void* stream) {
  const Entry entry;
  return std::ranges::count_if(stream_of(stream).steps, &EmulatedStream::Step::is_lazy);
}

void bandloom_emulator_synchronize(void* stream) {
  const Entry entry;
  run_until(end_of(stream_of(stream)));
}

uint64_t bandloom_emulator_allocated_bytes() {
  const Entry entry;
  return machine.allocated;
}

void bandloom_emulator_begin_capture(void* stream) {
  const Entry entry;
  stream_of(stream).graph.emplace();
}

void* bandloom_emulator_end_capture(void* stream) {
  const Entry entry;
  return &machine.graphs.emplace_back(*std::exchange(stream_of(stream).graph, std::nullopt));
}

void bandloom_emulator_replay(void* graph) {
  const Entry entry;
  for (const auto& work : *static_cast<Graph*>(graph)) work();
}
