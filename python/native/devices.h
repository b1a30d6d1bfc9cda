// Sends a call to the GPU that holds its arrays, or that `bandloom.testing.backend` has chosen.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "arrays.h"
#include "cuda/call.h"
#include "torch_threads.h"

namespace bandloom::python {

/// Null for a call that runs on the CPU.
const gpu::Gpu* gpu_for(const Array& source);
/// Likewise, but arrays of the host go to the GPU of number `device`, if there is one.
const gpu::Gpu* gpu_for(const Array& source, std::optional<int> device);

/// Throws Error unless `other` is on the device of `source`, and there of the same library.
void check_same_device(const Array& other, std::string_view name, const Array& source);

/// Calls `queue` without the GIL. `arrays` are all that it reads or writes, the first being the one
/// whose library lends the stream and the workspace.
void run_on_gpu(const gpu::Gpu& gpu, std::span<const Array* const> arrays,
                const std::function<void(gpu::Call&)>& queue);

/// Whether `bandloom.testing.backend` sends this array to an NPU.
bool goes_to_npu(const Array& source);

template <class OnCpu, class OnGpu>
void compute(std::span<const Array* const> arrays, const OnCpu& on_cpu, const OnGpu& on_gpu) {
  if (const gpu::Gpu* const gpu = gpu_for(*arrays[0])) return run_on_gpu(*gpu, arrays, on_gpu);
  const Computation computation(*arrays[0]);
  on_cpu();
}

/// Throws TypeError if `source` is on a GPU, for a weight that is packed for the CPU.
void check_takes_packed(std::string_view name, const Array& source);

/// Throws UnsupportedError inside `bandloom.testing.backend`, which never falls back to the CPU.
void check_cpu_is_allowed();

/// The part of the package that knows each library's streams and allocator.
nb::handle device_helpers();

/// A new array on the GPU of `model`, which is CuPy's or another DLPack producer's.
Array new_on_device(const Array& model, const InlineLayout& layout, bool has_bits);

}  // namespace bandloom::python
