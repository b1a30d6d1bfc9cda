#include "results.h"

#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "core/dtypes.h"
#include "devices.h"
#include "errors.h"

namespace bandloom::python {

std::string show_shape(const Dims& shape) {
  return show(nb::tuple(nb::cast(shape)));
}

InlineLayout result_layout(const InlineLayout& input, const Shape& shape, nb::handle dtype,
                           nb::handle memory_format) {
  const bool stays = dtype.is_none() || (detail::is_for_models_only(input.dtype) &&
                                         dtype_name(dtype) == name_of(input.dtype));
  const DType type = stays ? input.dtype : as_dtype(dtype, "out_dtype");
  if (memory_format.is_none()) return InlineLayout::like(input, type, shape);
  const std::string_view format = as_text(memory_format, "memory_format");
  if (format == "contiguous") return InlineLayout::contiguous(type, shape);
  if (format == "channels_last") return InlineLayout::channels_last(type, shape);
  fail("memory_format is '", format, "'; it must be 'contiguous', 'channels_last' or None");
}

Array result_array(nb::handle out, const Array& model, const InlineLayout& layout) {
  if (out.is_none()) return new_array(model, layout);
  Array result = as_array_anywhere(out, "out", Access::write, Elements::any);
  check_same_device(result, "out", model);
  if (result.view.layout.dtype != layout.dtype) {
    fail<TypeError>("out has type ", result.view.layout.dtype, ", but the result has type ",
                    layout.dtype, "; out_dtype chooses another");
  }
  return result;
}

InlineLayout bits_layout(const InlineLayout& input, const Shape& shape, nb::handle memory_format) {
  InlineLayout elements = input;
  elements.shape.pop_back();
  elements.byte_strides.pop_back();
  InlineLayout layout =
      result_layout(elements, {shape.begin(), shape.end() - 1}, nb::none(), memory_format);
  for (int64_t& stride : layout.byte_strides) stride *= shape.back();
  layout.byte_strides.push_back(size_of(input.dtype));
  layout.shape = shape;
  return layout;
}

Array bits_result(nb::handle out, const Array& model, const InlineLayout& layout) {
  if (out.is_none()) return new_array(model, layout, Elements::bits);
  Array result = as_array_anywhere(out, "out", Access::write, Elements::bits);
  check_same_device(result, "out", model);
  const nb::handle x = model.object;
  if (nb::hasattr(out, "dtype") && nb::hasattr(x, "dtype") &&
      !nb::object(out.attr("dtype")).is(nb::object(x.attr("dtype")))) {
    const std::string given = dtype_name(out.attr("dtype"));
    const std::string needed = dtype_name(x.attr("dtype"));
    if (given != needed) fail<TypeError>("out has type ", given, ", but x has type ", needed);
  }
  const auto show_elements = [](const Shape& shape) {
    return show_shape({shape.begin(), shape.end() - 1});
  };
  if (result.view.layout.shape != layout.shape) {
    fail("out has shape ", show_elements(result.view.layout.shape), ", but must have ",
         show_elements(layout.shape));
  }
  return result;
}

}  // namespace bandloom::python
