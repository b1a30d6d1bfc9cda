// The bindings of pixel shuffle.
#include <string>
#include <utility>

#include "arguments.h"
#include "errors.h"
#include "module.h"
#include "results.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

// Without the last axis, which holds an element's bits.
std::string show_elements(const Layout& layout) {
  return show_shape({layout.shape.begin(), layout.shape.end() - 1});
}

nb::object shuffle_array(nb::handle x, nb::handle factor, nb::handle order, bool inverse,
                         nb::handle out) {
  const Array source = as_array(x, "x", Access::read, Elements::bits);
  const Layout& layout = source.view.layout;
  if (layout.rank() < 4) {
    fail({"x has ", std::to_string(layout.rank() - 1), " dimensions; it must be (..., C, H, W)"});
  }
  const ShuffleOptions options{.factor = as_integer(factor, "factor"),
                               .order = as_option<ShuffleOrder>(order, "order"),
                               .channel_axis = -4};
  Dims shape = (inverse ? pixel_unshuffle_shape : pixel_shuffle_shape)(layout.shape, options);

  // The bits of an element stay innermost, whatever the order of the other axes.
  Layout elements = layout;
  elements.shape.pop_back();
  elements.byte_strides.pop_back();
  Layout wanted = Layout::like(elements, layout.dtype, {shape.begin(), shape.end() - 1});
  for (int64_t& stride : wanted.byte_strides) stride *= shape.back();
  wanted.byte_strides.push_back(size_of(layout.dtype));
  wanted.shape = std::move(shape);

  const Array result = out.is_none() ? new_array(source, wanted, Elements::bits)
                                     : as_array(out, "out", Access::write, Elements::bits);
  if (!out.is_none() && nb::hasattr(out, "dtype") && nb::hasattr(x, "dtype") &&
      !nb::object(out.attr("dtype")).is(nb::object(x.attr("dtype")))) {
    const std::string given = dtype_name(out.attr("dtype"));
    const std::string needed = dtype_name(x.attr("dtype"));
    if (given != needed) fail<TypeError>({"out has type ", given, ", but x has type ", needed});
  }
  if (result.view.layout.shape != wanted.shape) {
    fail({"out has shape ", show_elements(result.view.layout), ", but must have ",
          show_elements(wanted)});
  }
  {
    const Unlocked unlocked;
    (inverse ? pixel_unshuffle : pixel_shuffle)(source.view, result.view, options);
  }
  return finish(result, source, !out.is_none());
}

}  // namespace

void define_shuffle(nb::module_& module) {
  define(module, "shuffle", shuffle_array);
}

}  // namespace bandloom::python
