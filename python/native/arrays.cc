#include "arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "array_kinds.h"
#include "core/memory_limit.h"
#include "devices.h"
#include "errors.h"

namespace bandloom::python {
namespace {

nb::dlpack::dtype_code dlpack_code(detail::NumberKind kind) {
  using Code = nb::dlpack::dtype_code;
  switch (kind) {
    case detail::NumberKind::ieee_float:
      return Code::Float;
    case detail::NumberKind::brain_float:
      return Code::Bfloat;
    case detail::NumberKind::unsigned_integer:
      return Code::UInt;
    case detail::NumberKind::signed_integer:
      return Code::Int;
    default:
      return Code::Bool;
  }
}

nb::dlpack::dtype dlpack_type(const DTypeFacts& facts) {
  return {static_cast<uint8_t>(dlpack_code(facts.kind)),
          static_cast<uint8_t>(8 * size_of(facts.dtype)), 1};
}

DType dlpack_dtype(nb::dlpack::dtype type, std::string_view name) {
  if (const std::optional<DType> known = from_dlpack_type(type)) return *known;
  unsupported_type(name,
                   detail::concat("DLPack code ", int{type.code}, " of ", int{type.bits}, " bits"));
}

template <class Tensor>
Array from_dlpack(nb::handle object, std::string_view name) {
  auto tensor = std::make_unique<Tensor>();
  const nb::object on_gpu = device_helpers().attr("export")(object);
  const nb::object exporter = on_gpu.is_none() ? nb::borrow(object) : on_gpu[0];
  if (!nb::try_cast(exporter, *tensor, false) ||
      (on_gpu.is_none() && tensor->device_type() != nb::device::cpu::value)) {
    fail<TypeError>(name, " is a ", nb::inst_name(object).c_str(),
                    "; it must be a NumPy array, a torch tensor or a DLPack producer, on the CPU "
                    "or an NVIDIA GPU",
                    Tensor::ReadOnly ? "" : ", and writable");
  }
  // A producer may export a copy, and not all say so. Two exports of its own memory are the same.
  if (Tensor again; !Tensor::ReadOnly && tensor->size() > 0 &&
                    !PyCapsule_CheckExact(exporter.ptr()) &&
                    (!nb::try_cast(object, again, false) || again.data() != tensor->data())) {
    fail(name, " is a ", nb::inst_name(object).c_str(),
         ", which exports a copy of its memory, so it would be left unwritten");
  }
  const size_t rank = tensor->ndim();
  const View view{const_cast<void*>(static_cast<const void*>(tensor->data())),
                  Layout::strided(dlpack_dtype(tensor->dtype(), name),
                                  {tensor->shape_ptr(), tensor->shape_ptr() + rank},
                                  {tensor->stride_ptr(), tensor->stride_ptr() + rank})};
  const int device = on_gpu.is_none() ? kHost : tensor->device_id();
  return {
      device != kHost && nb::cast<bool>(on_gpu[1]) ? Array::Kind::cupy : Array::Kind::dlpack,
      nb::borrow(object),
      nb::capsule(tensor.release(), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); }),
      view,
      false,
      device};
}

}  // namespace

std::optional<DType> from_dlpack_type(nb::dlpack::dtype type) {
  for (const DTypeFacts& facts : kDTypes) {
    if (type == dlpack_type(facts)) return facts.dtype;
  }
  return std::nullopt;
}

nb::dlpack::dtype to_dlpack_type(DType dtype) {
  return dlpack_type(detail::facts_of(dtype));
}

void unsupported_type(std::string_view name, std::string_view type) {
  fail<TypeError>(
      name, " has type ", type,
      "; it must be float32, float16, bfloat16 or uint8; or float64 or uint16 to "
      "resize, int8 to multiply, or int32 for an integer bias. A nearest filter takes any type");
}

void split_into_bits(InlineLayout& layout, int64_t element_size) {
  layout.dtype = DType::u8;
  layout.shape.push_back(element_size);
  layout.byte_strides.push_back(1);
}

Array as_array(nb::handle object, std::string_view name, Access access, Elements elements) {
  Array array = as_array_anywhere(object, name, access, elements);
  if (array.device != kHost) {
    fail<UnsupportedError>(name, " is on CUDA device ", array.device,
                           "; here it must be on the CPU");
  }
  return array;
}

Array as_array_anywhere(nb::handle object, std::string_view name, Access access,
                        Elements elements) {
  Array array = is_numpy(object)         ? from_numpy(object, name, access, elements)
                : is_torch(object)       ? from_torch(object, name, access, elements)
                : access == Access::read ? from_dlpack<nb::ndarray<nb::ro>>(object, name)
                                         : from_dlpack<nb::ndarray<>>(object, name);
  const DType dtype = array.view.layout.dtype;
  if (elements == Elements::numbers && detail::is_for_models_only(dtype))
    unsupported_type(name, name_of(dtype));
  if (elements == Elements::bits && array.kind >= Array::Kind::cupy) {
    // A last axis of one element keeps the type, which a new array needs.
    array.view.layout.shape.push_back(1);
    array.view.layout.byte_strides.push_back(size_of(array.view.layout.dtype));
  }
  array.has_bits = elements == Elements::bits;
  return array;
}

Array new_array(const Array& model, const InlineLayout& layout, Elements elements) {
  if (model.device == kHost)
    check_fits_in_memory(static_cast<double>(layout.byte_count()), "the output");
  const nb::handle bits_of = elements == Elements::bits ? model.object.ptr() : nullptr;
  if (model.kind == Array::Kind::torch) return new_torch(model, layout, bits_of);
  if (model.device != kHost) return new_on_device(model, layout, elements == Elements::bits);
  if (model.kind == Array::Kind::numpy) return new_numpy(layout, bits_of);
  Array array = new_numpy(layout, {});
  if (bits_of) array.object = array.object.attr("squeeze")(-1);
  return array;
}

nb::object finish(const Array& result, const Array& model, bool was_given) {
  if (was_given) {
    if (result.kind == Array::Kind::torch) mark_torch_written(result.object);
  } else if (model.kind == Array::Kind::dlpack &&
             nb::hasattr(model.object, "__array_namespace__")) {
    return model.object.attr("__array_namespace__")().attr(
        model.device == kHost ? "asarray" : "from_dlpack")(result.object);
  }
  return result.object;
}

std::string dtype_name(nb::handle dtype) {
  // Scalar types have a name; dtypes of NumPy and torch print as theirs.
  const std::string text =
      PyType_Check(dtype.ptr()) ? text_of(dtype.attr("__name__")) : text_of(dtype);
  return text.substr(text.starts_with("torch.") ? text.find('.') + 1 : 0);
}

DType as_dtype(nb::handle dtype, std::string_view name, Elements elements) {
  // A type takes longer to print than a short call takes, so those that were met are kept for good.
  constexpr size_t kMostKept = 64;
  static auto& kept = *new std::vector<std::pair<nb::object, DType>>;
  for (const auto& [object, type] : kept) {
    if (object.is(dtype)) return type;
  }
  const std::string given = dtype_name(dtype);
  for (const DTypeFacts& facts : kDTypes) {
    if (detail::is_for_models_only(facts.dtype)) {
      if (elements == Elements::any && given == facts.name) return facts.dtype;
    } else if (given == facts.name || given == facts.short_name) {
      if (kept.size() < kMostKept) kept.emplace_back(nb::borrow(dtype), facts.dtype);
      return facts.dtype;
    }
  }
  unsupported_type(name, given);
}

std::optional<DType> as_optional_dtype(nb::handle dtype) {
  return dtype.is_none() ? std::nullopt : std::optional(as_dtype(dtype, "dtype"));
}

}  // namespace bandloom::python
