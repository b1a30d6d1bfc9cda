// The array that a function returns.
#pragma once

#include <string>

#include "arrays.h"

namespace bandloom::python {

/// For `Elements::bits`: the bits of an element stay innermost, whatever the order of the rest.
InlineLayout bits_layout(const InlineLayout& input, const Shape& shape, nb::handle memory_format);
/// `out`, or a new array of the type of `model`, whose argument is called x.
Array bits_result(nb::handle out, const Array& model, const InlineLayout& layout);

std::string show_shape(const Dims& shape);

/// `dtype` and `memory_format` are the arguments of those names; None follows `input`.
InlineLayout result_layout(const InlineLayout& input, const Shape& shape, nb::handle dtype,
                           nb::handle memory_format);

/// `out` if it is given, which must have the type of `layout`; else a new array.
Array result_array(nb::handle out, const Array& model, const InlineLayout& layout);

}  // namespace bandloom::python
