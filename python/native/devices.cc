#include "devices.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "arguments.h"
#include "array_kinds.h"
#include "errors.h"
#include "module.h"
#include "npus.h"

namespace bandloom::python {
namespace {

// Where a producer that is neither torch nor CuPy is asked to order its work: DLPack's number for
// the legacy default stream, which is also its handle.
// NOLINTNEXTLINE(performance-no-int-to-ptr)
const auto kLegacyStream = reinterpret_cast<gpu::Stream>(1);

std::atomic<const gpu::Gpu*> chosen_gpu{nullptr};

gpu::Library& cuda_library() {
  static gpu::Library* library = nullptr;
  if (library == nullptr) {
    gpu::Library::usual_path() =
        as_path(nb::cast<nb::bytes>(device_helpers().attr("library_path")()));
    library = &gpu::Library::standard();
  }
  return *library;
}

std::string place_of(const Array& array) {
  return array.device == kHost ? "the CPU" : "CUDA device " + std::to_string(array.device);
}

gpu::Stream as_stream(nb::handle number) {
  return PyLong_AsVoidPtr(nb::int_(number).ptr());
}

gpu::Stream stream_of(const Array& array) {
  if (array.kind == Array::Kind::dlpack) return kLegacyStream;
  const char* const helper = array.kind == Array::Kind::torch ? "torch_stream" : "cupy_stream";
  return as_stream(device_helpers().attr(helper)(array.device));
}

// An unknown producer may reuse its memory as soon as we let go of it, on a stream of its own.
void keep_until_done(const gpu::Gpu& gpu, std::span<const Array* const> arrays) {
  struct InFlight {
    gpu::Device* device;
    gpu::Mark* mark;
    nb::list keepers;
  };
  static auto& in_flight = *new std::deque<InFlight>;
  InFlight own{&gpu.device(), nullptr, {}};
  for (const Array* array : arrays) own.keepers.append(array->keeper);
  gpu.check(gpu.device().mark(kLegacyStream, &own.mark), "record an event");
  in_flight.push_back(std::move(own));
  while (!in_flight.empty() && in_flight.front().device->has_passed(in_flight.front().mark)) {
    const InFlight done = std::move(in_flight.front());
    in_flight.pop_front();
    done.device->forget(done.mark);
  }
}

// Later work on `stream` sees what our calls for unknown producers have written.
void order_after_our_work(int device, nb::handle stream) {
  const gpu::Gpu& gpu = cuda_library().gpu(device);
  gpu::Mark* mark = nullptr;
  gpu.check(gpu.device().mark(kLegacyStream, &mark), "record an event");
  const gpu::Status status = gpu.device().follow(mark, as_stream(stream));
  gpu.device().forget(mark);
  gpu.check(status, "order two streams");
}

// `library` is the emulator's path, or None for the library of real GPUs.
nb::capsule gpu_of_library(nb::handle library) {
  gpu::Library& loaded =
      library.is_none() ? cuda_library() : gpu::Library::at(as_path(nb::cast<nb::bytes>(library)));
  return nb::capsule(&loaded.gpu(0));
}

void set_chosen_gpu(nb::handle capsule) {
  chosen_gpu = capsule.is_none()
                   ? nullptr
                   : static_cast<const gpu::Gpu*>(nb::cast<nb::capsule>(capsule).data());
}

nb::dict describe_gpu(int device) {
  const gpu::Gpu& gpu = cuda_library().gpu(device);
  nb::dict faults;
  for (size_t family = 0; family < gpu::kFamilyCount; ++family) {
    faults[decoded(gpu::kFamilyNames[family])] = decoded(gpu.faults()[family]);
  }
  nb::dict facts;
  facts["name"] = decoded(gpu.facts().name);
  facts["capability"] = nb::make_tuple(gpu.facts().major, gpu.facts().minor);
  facts["multiprocessors"] = gpu.facts().multiprocessors;
  facts["faults"] = faults;
  return facts;
}

}  // namespace

nb::handle device_helpers() {
  static nb::handle module;
  if (!module) module = nb::module_::import_("bandloom._devices").release();
  return module;
}

const gpu::Gpu* gpu_for(const Array& source) {
  return source.device == kHost ? chosen_gpu.load() : &cuda_library().gpu(source.device);
}

const gpu::Gpu* gpu_for(const Array& source, std::optional<int> device) {
  const gpu::Gpu* const gpu = gpu_for(source);
  return gpu != nullptr || !device ? gpu : &cuda_library().gpu(*device);
}

bool goes_to_npu(const Array& source) {
  return source.device == kHost && chosen_npu() != nullptr;
}

void check_same_device(const Array& other, std::string_view name, const Array& source) {
  if (other.device != source.device) {
    fail(name, " is on ", place_of(other), ", but the input is on ", place_of(source),
         "; all must be on one device");
  }
  if (other.device != kHost && other.kind != source.kind) {
    fail(name, " is a ", nb::inst_name(other.object).c_str(), ", but the input is a ",
         nb::inst_name(source.object).c_str(),
         "; on a GPU they must be of one library, since each has its own streams");
  }
}

void check_takes_packed(std::string_view name, const Array& source) {
  if (source.device == kHost) return;
  fail<TypeError>(name, " is packed for the CPU, but the input is on ", place_of(source),
                  "; pass the weight as an array that is there too");
}

void check_cpu_is_allowed() {
  if (chosen_npu() != nullptr)
    fail<UnsupportedError>("this function does not run on an NPU, only on the CPU");
  if (const gpu::Gpu* const gpu = chosen_gpu) {
    fail<UnsupportedError>("this function does not run on ", gpu->facts().name,
                           ", only on the CPU");
  }
}

void run_on_gpu(const gpu::Gpu& gpu, std::span<const Array* const> arrays,
                const std::function<void(gpu::Call&)>& queue) {
  const Array& source = *arrays[0];
  // Freed as soon as the work is queued, which their allocators allow on the same stream.
  std::vector<Array> workspaces;
  gpu::Call::Allocate allocate;
  if (source.kind != Array::Kind::dlpack) {
    allocate = [&](size_t bytes) {
      const Locked locked;
      const InlineLayout layout =
          InlineLayout::contiguous(DType::u8, {static_cast<int64_t>(bytes)});
      return workspaces.emplace_back(new_array(source, layout)).view.data;
    };
  }
  {
    gpu::Call call =
        source.device == kHost ? gpu::Call(gpu) : gpu::Call(gpu, stream_of(source), allocate);
    const Unlocked unlocked;
    queue(call);
    call.finish();
  }
  if (source.device != kHost && source.kind == Array::Kind::dlpack) keep_until_done(gpu, arrays);
}

Array new_on_device(const Array& model, const InlineLayout& layout, bool has_bits) {
  const gpu::Gpu& gpu = *gpu_for(model);
  gpu.check_fits(static_cast<double>(layout.byte_count()), "the output");
  const Dims shape(layout.shape.begin(), layout.shape.end() - (has_bits ? 1 : 0));
  Dims strides(layout.byte_strides.begin(), layout.byte_strides.begin() + shape.size());
  Array array{model.kind, {}, {}, {nullptr, layout}, has_bits, model.device};
  if (model.kind == Array::Kind::cupy) {
    array.object = device_helpers().attr("new_cupy")(model.device, shape, strides,
                                                     decoded(name_of(layout.dtype)));
    array.view.data = PyLong_AsVoidPtr(nb::int_(array.object.attr("data").attr("ptr")).ptr());
    return array;
  }
  // The memory goes back to the pool with the call that took it.
  auto owner = std::make_unique<gpu::Call>(gpu, kLegacyStream);
  array.view.data = owner->scratch(std::max<size_t>(layout.byte_count(), 1));
  array.keeper = nb::capsule(owner.release(),
                             [](void* call) noexcept { delete static_cast<gpu::Call*>(call); });
  for (int64_t& stride : strides) stride /= size_of(layout.dtype);
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  array.object = device_helpers().attr("DeviceArray")(
      nb::ndarray<nb::array_api>(array.view.data, sizes.size(), sizes.data(), array.keeper,
                                 strides.data(), to_dlpack_type(layout.dtype),
                                 nb::device::cuda::value, model.device),
      shape);
  return array;
}

void define_devices(nb::module_& module) {
  define(module, "gpu_of_library", gpu_of_library);
  define(module, "set_chosen_gpu", set_chosen_gpu);
  module.def("cuda_device_count", [] { return cuda_library().device_count(); });
  module.def(
      "goes_to_gpu",
      [](nb::handle x) {
        return gpu_for(as_array_anywhere(x, "image", Access::read, Elements::any)) != nullptr;
      },
      nb::arg().none());
  module.def("describe_gpu", describe_gpu);
  module.def("order_after_our_work", order_after_our_work);
}

}  // namespace bandloom::python
