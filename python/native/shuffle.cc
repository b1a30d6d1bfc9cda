// The bindings of pixel shuffle.
#include "cpu/shuffle/shuffle.h"
#include "arguments.h"
#include "cuda/shuffle.h"
#include "devices.h"
#include "errors.h"
#include "module.h"
#include "npus.h"
#include "results.h"

namespace bandloom::python {
namespace {

using detail::Shuffling;

template <Shuffling kDirection>
nb::object shuffle_array(nb::handle x, nb::handle factor, nb::handle order, nb::handle out) {
  const Array source = as_array_anywhere(x, "x", Access::read, Elements::bits);
  const InlineLayout& layout = source.view.layout;
  if (layout.rank() < 4) {
    fail("x has ", layout.rank() - 1, " dimensions; it must be (..., C, H, W)");
  }
  const ShuffleOptions options{.factor = as_integer(factor, "factor"),
                               .order = as_option<ShuffleOrder>(order, "order"),
                               .channel_axis = -4};
  const Shape shape = shuffled_shape(layout.shape, options, kDirection);
  const Array result = bits_result(out, source, bits_layout(layout, shape, nb::none()));
  if (goes_to_npu(source)) {
    run_on_npu({source.view}, result.view, Packing::same_order,
               [&](const auto& from, const auto& to) {
                 return plan_shuffle(*chosen_npu(), {from[0], to, options, kDirection});
               });
    return finish(result, source, !out.is_none());
  }
  compute(
      std::array{&source, &result},
      [&] { run_shuffle(source.view, result.view, options, kDirection); },
      [&](gpu::Call& call) {
        gpu::run_shuffle(call, source.view, result.view, options, kDirection);
      });
  return finish(result, source, !out.is_none());
}

}  // namespace

void define_shuffle(nb::module_& module) {
  define(module, "pixel_shuffle", shuffle_array<Shuffling::to_pixels>);
  define(module, "pixel_unshuffle", shuffle_array<Shuffling::to_channels>);
}

}  // namespace bandloom::python
