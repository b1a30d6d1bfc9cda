#include "results.h"

#include <nanobind/stl/vector.h>

#include <utility>

#include "arguments.h"
#include "errors.h"

namespace bandloom::python {

std::string show_shape(const Dims& shape) {
  return show(nb::tuple(nb::cast(shape)));
}

Layout result_layout(const Layout& input, Dims shape, nb::handle dtype, nb::handle memory_format) {
  const DType type = dtype.is_none() ? input.dtype : as_dtype(dtype, "out_dtype");
  if (memory_format.is_none()) return Layout::like(input, type, std::move(shape));
  const std::string_view format = as_text(memory_format, "memory_format");
  if (format == "contiguous") return Layout::contiguous(type, std::move(shape));
  if (format == "channels_last") return Layout::channels_last(type, std::move(shape));
  fail({"memory_format is '", format, "'; it must be 'contiguous', 'channels_last' or None"});
}

Array result_array(nb::handle out, const Array& model, const Layout& layout) {
  if (out.is_none()) return new_array(model, layout);
  Array result = as_array(out, "out", Access::write);
  if (result.view.layout.dtype != layout.dtype) {
    fail<TypeError>({"out has type ", name_of(result.view.layout.dtype),
                     ", but the result has type ", name_of(layout.dtype),
                     "; out_dtype chooses another"});
  }
  return result;
}

}  // namespace bandloom::python
