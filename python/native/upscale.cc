// The bindings of upscaling.
#include "bandloom/upscale.h"

#include <nanobind/stl/string_view.h>

#include <optional>
#include <string>

#include "arguments.h"
#include "core/checks.h"
#include "devices.h"
#include "module.h"
#include "pipeline/on_gpu.h"
#include "results.h"
#include "torch_threads.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

Upscaler from_model(const Model& model, nb::handle bgr, nb::handle max_value) {
  const PixelConvention convention{as_flag(bgr, "bgr"), as_real(max_value, "max_value")};
  const Unlocked unlocked;
  return Upscaler(model, convention);
}

double as_strength(nb::handle restore) {
  if (nb::isinstance<nb::str>(restore)) {
    const std::string_view text = as_text(restore, "restore");
    if (text != "auto")
      detail::fail("restore is ", detail::shown(text), "; it must be auto, or from 0 to 1");
    return kAutoRestore;
  }
  const double strength = as_real(restore, "restore");
  if (strength < 0) detail::fail("restore is ", strength, "; it must be auto, or from 0 to 1");
  return strength;
}

double strength_of_array(nb::handle image) {
  const Array input = as_array(image, "image", Access::read, Elements::any);
  const Computation computation(input);
  return restore_strength(input.view);
}

// `model` is an Upscaler, the name of a built-in one, or None. `device` is the number of the GPU
// for a picture on the host, or None.
nb::object upscale_array(nb::handle image, nb::handle scale, nb::handle model, nb::handle precision,
                         nb::handle denoise, nb::handle edge, nb::handle size, nb::handle restore,
                         nb::handle device, nb::handle out) {
  const Array input = as_array_anywhere(image, "image", Access::read, Elements::any);
  UpscaleOptions options{.denoise = as_real(denoise, "denoise"),
                         .edge = as_option<UpscaleEdge>(edge, "edge")};
  if (!scale.is_none()) options.scale = as_real(scale, "scale");
  if (!restore.is_none()) options.restore = as_strength(restore);
  if (!size.is_none()) {
    const Shape sides = as_integers(size, "size");
    if (sides.size() != 2) detail::fail("size must be (height, width)");
    options.size = {sides[0], sides[1]};
  }
  if (!device.is_none()) options.cuda_device = nb::cast<int>(device);
  const Layout layout = input.view.layout;
  const Precision usual = gpu_for(input, options.cuda_device) != nullptr
                              ? Precision::f16
                              : Upscaler::precision_for(layout.dtype);
  const Upscaler upscaler =
      nb::isinstance<Upscaler>(model)
          ? nb::cast<Upscaler>(model)
          : Upscaler::built_in(
                model.is_none() ? Upscaler::name_for(layout.shape, options)
                                : as_text(model, "model"),
                precision.is_none() ? usual : as_option<Precision>(precision, "precision"));
  const Array result = result_array(
      out, input, Layout::like(layout, layout.dtype, upscaler.output_shape(layout.shape, options)));
  compute(
      std::array{&input, &result}, [&] { upscaler.run(input.view, result.view, options); },
      [&](gpu::Call& call) {
        pipeline::upscale_on_gpu(call, upscaler, input.view, result.view, options);
      });
  return finish(result, input, !out.is_none());
}

}  // namespace

void define_upscale(nb::module_& module) {
  nb::class_<Upscaler>(module, "Upscaler").def_static("is_built_in", &Upscaler::is_built_in);
  define(module, "make_upscaler", from_model);
  define(module, "upscale", upscale_array);
  define(module, "restore_strength", strength_of_array);
}

}  // namespace bandloom::python
