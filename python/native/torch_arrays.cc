// Tensors are read through DLPack's table of C functions, or else through their Python attributes.
// Neither needs libtorch, and both take a fraction of the time of `__dlpack__`.
#include <algorithm>
#include <string>

#include "arguments.h"
#include "array_kinds.h"
#include "bandloom/buffer.h"
#include "errors.h"

namespace bandloom::python {
namespace {

using namespace nb::literals;

// Version 1 of `DLPackExchangeAPI`, as far as it is used.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const void* earlier;
  std::array<const void*, 3> owning_functions;
  /// Returns 0, or sets a Python error.
  int (*view_of)(void* object, nb::dlpack::dltensor* view);
};

// Null before torch 2.10.
const ExchangeApi* exchange_api_of(nb::handle tensor_type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->major == 1 && api->view_of != nullptr ? api : nullptr;
}

// Looked up once and never released, since the interpreter may be gone by the time of destructors.
struct Torch {
  nb::handle module;
  nb::handle tensor_type;
  nb::handle strided;
  nb::handle empty_strided;
  nb::handle cpu;
  nb::handle increment_version;
  nb::handle forward_ad;
  /// Each is false or 0 unless something may be recording torch's operators.
  std::array<nb::handle, 3> watchers;
  std::array<nb::handle, kDTypes.size()> dtypes;  // of each entry of `kDTypes`

  const ExchangeApi* exchange = exchange_api_of(tensor_type);
  nb::handle current_level = interned("_current_level");
  nb::handle data_ptr = interned("data_ptr");
  nb::handle dtype = interned("dtype");
  nb::handle is_cpu = interned("is_cpu");
  nb::handle is_neg = interned("is_neg");
  nb::handle layout = interned("layout");
  nb::handle nbytes = interned("nbytes");
  nb::handle requires_grad = interned("requires_grad");
  nb::handle shape = interned("shape");
  nb::handle storage = interned("untyped_storage");
  nb::handle storage_offset = interned("storage_offset");
  nb::handle stride = interned("stride");
  nb::handle allocation_keywords = nb::make_tuple(dtype, interned("device")).release();

  explicit Torch(nb::handle torch)
      : module(nb::borrow(torch).release()),
        tensor_type(nb::object(torch.attr("Tensor")).release()),
        strided(nb::object(torch.attr("strided")).release()),
        empty_strided(nb::object(torch.attr("empty_strided")).release()),
        cpu(torch.attr("device")("cpu").release()),
        increment_version(
            nb::object(torch.attr("autograd").attr("graph").attr("increment_version")).release()),
        forward_ad(nb::object(torch.attr("autograd").attr("forward_ad")).release()) {
    std::ranges::transform(
        std::array{"_is_tracing", "_len_torch_dispatch_stack", "_len_torch_function_stack"},
        watchers.begin(),
        [&](const char* name) { return nb::object(torch.attr("_C").attr(name)).release(); });
    std::ranges::transform(kDTypes, dtypes.begin(), [&](const DTypeFacts& facts) {
      return nb::getattr(torch, std::string(facts.name).c_str(), nb::none()).release();
    });
  }
};

const Torch* loaded_torch = nullptr;

nb::tuple as_tuple(const Shape& values, size_t count, int64_t divisor) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(count)));
  for (size_t i = 0; i < count; ++i) {
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(i),
                    nb::int_(values[i] / divisor).release().ptr());
  }
  return tuple;
}

void* data_of(nb::handle tensor) {
  return PyLong_AsVoidPtr(tensor.attr(loaded_torch->data_ptr)().ptr());
}

int device_of(nb::handle tensor, std::string_view name) {
  if (tensor.attr(loaded_torch->is_cpu).is(nb::handle(Py_True))) return kHost;
  if (nb::cast<bool>(tensor.attr("is_cuda"))) return nb::cast<int>(tensor.attr("get_device")());
  fail(name, " is on device ", text_of(tensor.attr("device")),
       "; it must be on the CPU or an NVIDIA GPU. bandloom.torch passes such tensors to torch");
}

void check_dense(nb::handle tensor, std::string_view name) {
  const Torch& torch = *loaded_torch;
  if (!tensor.attr(torch.layout).is(torch.strided)) {
    fail<TypeError>(name, " has layout ", show(tensor.attr(torch.layout)), "; it must be dense");
  }
}

void check_unwatched(nb::handle tensor, std::string_view name) {
  const Torch& torch = *loaded_torch;
  if (tensor.attr(torch.requires_grad).is(nb::handle(Py_True)) &&
      nb::cast<bool>(torch.module.attr("is_grad_enabled")())) {
    fail(name,
         " requires a gradient; detach it or use torch.no_grad(). Only the functions of "
         "bandloom.torch have gradients");
  }
  const auto is_on = [](nb::handle watcher) { return PyObject_IsTrue(watcher().ptr()) != 0; };
  if (std::ranges::any_of(torch.watchers, is_on) ||
      nb::cast<int>(torch.forward_ad.attr(torch.current_level)) >= 0) {
    nb::module_::import_("bandloom._peers").attr("check_unrecorded")(tensor, decoded(name));
  }
}

// A fake tensor or a wrapper has an address that is only its offset, and storage can be shrunk.
bool lies_in_storage(nb::handle tensor, const detail::InlineView& view, int64_t element_size) {
  const Torch& torch = *loaded_torch;
  const InlineLayout& layout = view.layout;
  const int64_t offset = nb::cast<int64_t>(tensor.attr(torch.storage_offset)()) * element_size;
  int64_t end = offset + size_of(layout.dtype);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    end += (layout.shape[axis] - 1) * layout.byte_strides[axis];
  }
  return reinterpret_cast<intptr_t>(view.data) > offset &&
         nb::cast<int64_t>(tensor.attr(torch.storage)().attr(torch.nbytes)()) >= end;
}

// Reads an ordinary tensor. For any other it returns false, and the attributes tell what is wrong.
bool view_quickly(nb::handle tensor, Elements elements, Array& array) {
  const Torch& torch = *loaded_torch;
  detail::InlineView& view = array.view;
  if (torch.exchange == nullptr || !tensor.type().is(torch.tensor_type) ||
      nb::cast<bool>(tensor.attr(torch.is_neg)()))
    return false;
  nb::dlpack::dltensor given;
  if (torch.exchange->view_of(tensor.ptr(), &given) != 0) {
    PyErr_Clear();
    return false;
  }
  const std::optional<DType> dtype = from_dlpack_type(given.dtype);
  const bool is_on_gpu = given.device.device_type == nb::device::cuda::value;
  if (!dtype || (!is_on_gpu && given.device.device_type != nb::device::cpu::value)) return false;
  array.device = is_on_gpu ? given.device.device_id : kHost;
  view = {static_cast<std::byte*>(given.data) + given.byte_offset,
          {*dtype,
           {given.shape, given.shape + given.ndim},
           {given.strides, given.strides + given.ndim}}};
  for (int64_t& stride : view.layout.byte_strides) stride *= size_of(*dtype);
  if (elements == Elements::bits) split_into_bits(view.layout, size_of(*dtype));
  return view.layout.element_count() > 0 && lies_in_storage(tensor, view, size_of(*dtype));
}

void* checked_data_of(nb::handle tensor, const InlineLayout& layout, int64_t element_size,
                      std::string_view name) {
  if (layout.element_count() == 0) return nullptr;
  try {
    void* const data = data_of(tensor);
    if (lies_in_storage(tensor, {data, layout}, element_size)) return data;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
  }
  fail(name, " is a ", nb::inst_name(tensor).c_str(),
       " without memory of its own: it is fake, a wrapper or inside torch.func, or its storage was "
       "freed. bandloom.torch has functions that torch can trace");
}

}  // namespace

bool is_torch_loaded() {
  if (loaded_torch == nullptr) {
    PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (module == nullptr || !nb::hasattr(module, "func")) return false;
    loaded_torch = new Torch(module);
  }
  return true;
}

bool is_torch(nb::handle object) {
  return is_torch_loaded() &&
         PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject*>(loaded_torch->tensor_type.ptr())) != 0;
}

Array from_torch(nb::handle object, std::string_view name, Access access, Elements elements) {
  const Torch& torch = *loaded_torch;
  check_unwatched(object, name);
  Array array{Array::Kind::torch, nb::borrow(object), nb::borrow(object), {}};
  if (view_quickly(object, elements, array)) return array;
  array.device = device_of(object, name);
  check_dense(object, name);
  const nb::object type = object.attr(torch.dtype);
  const auto* known = std::ranges::find_if(torch.dtypes, [&](nb::handle t) { return t.is(type); });
  const bool is_known = known != torch.dtypes.end();
  if (!is_known && (elements != Elements::bits || nb::cast<bool>(object.attr("is_quantized")))) {
    unsupported_type(name, show(type));
  }
  // Such a view has not yet applied its sign to the memory.
  if (nb::cast<bool>(object.attr(torch.is_neg)()) ||
      (!is_known && nb::cast<bool>(object.attr("is_conj")()))) {
    if (access == Access::write) fail(name, " is a negated or conjugated view");
    array.keeper = object.attr("resolve_conj")().attr("resolve_neg")();
  }
  InlineLayout& layout = array.view.layout;
  layout = {};
  if (is_known) layout.dtype = kDTypes[known - torch.dtypes.begin()].dtype;
  const int64_t size = is_known ? size_of(layout.dtype) : nb::cast<int64_t>(type.attr("itemsize"));
  layout.shape = as_integers(array.keeper.attr(torch.shape), name);
  layout.byte_strides = as_integers(array.keeper.attr(torch.stride)(), name);
  for (int64_t& stride : layout.byte_strides) stride *= size;
  if (elements == Elements::bits) split_into_bits(layout, size);
  array.view.data = checked_data_of(array.keeper, layout, size, name);
  return array;
}

void prepare_tensor(nb::handle tensor, size_t size) {
  if (size >= kLeastPooledBytes) {
    output_pool().attr("prepare_tensor")(tensor);
  } else if (size >= kLeastPooledBytes / 2) {
    advise_huge_pages(PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr()), size);
  }
}

Array new_torch(const Array& model, const InlineLayout& layout, nb::handle bits_of) {
  const Torch& torch = *loaded_torch;
  const size_t rank = layout.shape.size() - (bits_of ? 1 : 0);
  const nb::tuple shape = as_tuple(layout.shape, rank, 1);
  const nb::tuple strides = as_tuple(layout.byte_strides, rank,
                                     size_of(layout.dtype) * (bits_of ? layout.shape.back() : 1));
  const nb::object type =
      bits_of ? nb::object(bits_of.attr(torch.dtype))
              : nb::borrow(torch.dtypes[&detail::facts_of(layout.dtype) - kDTypes.data()]);
  if (model.device != kHost) {
    const nb::object tensor =
        model.object.attr("new_empty_strided")(shape, strides, "dtype"_a = type);
    return {Array::Kind::torch, tensor, {}, {data_of(tensor), layout}, false, model.device};
  }
  const std::array arguments{shape.ptr(), strides.ptr(), type.ptr(), torch.cpu.ptr()};
  nb::object tensor = nb::steal(PyObject_Vectorcall(torch.empty_strided.ptr(), arguments.data(), 2,
                                                    torch.allocation_keywords.ptr()));
  if (!tensor) throw nb::python_error();
  prepare_tensor(tensor, layout.byte_count());
  void* const data = data_of(tensor);
  return {Array::Kind::torch, std::move(tensor), {}, {data, layout}};
}

void mark_torch_written(nb::handle tensor) {
  loaded_torch->increment_version(tensor);
}

}  // namespace bandloom::python
