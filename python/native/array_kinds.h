// What arrays.cc needs of each library.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "arrays.h"
#include "core/dtypes.h"

namespace bandloom::python {

using detail::DTypeFacts;
using detail::kDTypes;

/// Smaller results come from memory that malloc keeps anyway.
inline constexpr size_t kLeastPooledBytes = 8 << 20;
inline nb::module_ output_pool() {
  return nb::module_::import_("bandloom._output_pool");
}

std::optional<DType> from_dlpack_type(nb::dlpack::dtype type);
nb::dlpack::dtype to_dlpack_type(DType dtype);
[[noreturn]] void unsupported_type(std::string_view name, std::string_view type);
/// Appends the last axis of `Elements::bits`.
void split_into_bits(InlineLayout& layout, int64_t element_size);

bool is_numpy(nb::handle object);
Array from_numpy(nb::handle object, std::string_view name, Access access, Elements elements);
/// With a `bits_of`, the array has that NumPy array's type, and lacks the layout's last axis.
Array new_numpy(const InlineLayout& layout, nb::handle bits_of);

/// These two never import torch: whoever has a tensor has done that.
bool is_torch_loaded();
bool is_torch(nb::handle object);
Array from_torch(nb::handle object, std::string_view name, Access access, Elements elements);
Array new_torch(const Array& model, const InlineLayout& layout, nb::handle bits_of);
/// Tells autograd that a tensor was overwritten.
void mark_torch_written(nb::handle tensor);

}  // namespace bandloom::python
