// The bindings of pixel shuffle.
#include <string>

#include "arguments.h"
#include "errors.h"
#include "module.h"
#include "results.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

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
  const Dims shape = (inverse ? pixel_unshuffle_shape : pixel_shuffle_shape)(layout.shape, options);
  const Array result = bits_result(out, source, bits_layout(layout, shape, nb::none()));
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
