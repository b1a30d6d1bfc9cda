// Views of NumPy arrays, torch tensors and DLPack producers, and new arrays of the same kind.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/views.h"

namespace bandloom::python {

namespace nb = nanobind;
using detail::InlineLayout;
using detail::Shape;

enum class Access : uint8_t { read, write };

/// `numbers` takes the types of the operators, and `any` those of models too. `bits` takes every
/// type of element, as a last axis of unsigned integers.
enum class Elements : uint8_t { numbers, any, bits };

inline constexpr int kHost = -1;

struct Array {
  enum class Kind : uint8_t { numpy, torch, cupy, dlpack };

  Kind kind = Kind::numpy;
  nb::object object;
  nb::object keeper;  // of the memory, where `object` alone is not
  detail::InlineView view;
  /// It was asked for with `Elements::bits`.
  bool has_bits = false;
  /// The index of its CUDA device.
  int device = kHost;
};

void import_numpy();

/// Throws TypeError or Error, naming `name`, if `object` is no array that we can use.
Array as_array(nb::handle object, std::string_view name, Access access,
               Elements elements = Elements::numbers);

/// Likewise, but it may be on a GPU.
Array as_array_anywhere(nb::handle object, std::string_view name, Access access,
                        Elements elements = Elements::numbers);

/// A new array for the results of `model`. With `Elements::bits` it has `model`'s type.
Array new_array(const Array& model, const InlineLayout& layout,
                Elements elements = Elements::numbers);

/// A capsule that owns `size` bytes.
nb::object new_block(size_t size);
/// Lets a new torch tensor of `size` bytes reuse the memory of a freed result.
void prepare_tensor(nb::handle tensor, size_t size);

/// What to return for a result: it is of the kind of `model`, unless it was given as `out`.
nb::object finish(const Array& result, const Array& model, bool was_given);

/// Such as "float16", for a type of NumPy or of torch.
std::string dtype_name(nb::handle dtype);
/// Takes the types of NumPy and torch, and names such as "float16" and "f16".
DType as_dtype(nb::handle dtype, std::string_view name, Elements elements = Elements::numbers);
/// Of an argument called "dtype", which may be None.
std::optional<DType> as_optional_dtype(nb::handle dtype);

/// A writable NumPy view of the bytes behind an "arrow_array" capsule.
nb::object arrow_bytes(const nb::capsule& capsule, int64_t item_size);

}  // namespace bandloom::python
