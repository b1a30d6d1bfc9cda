// The bindings of upscaling.
#include "bandloom/upscale.h"

#include <nanobind/stl/string_view.h>

#include <optional>
#include <string>

#include "arguments.h"
#include "module.h"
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

// `model` is an Upscaler, the name of a built-in one, or None.
nb::object upscale_array(nb::handle image, nb::handle scale, nb::handle model, nb::handle precision,
                         nb::handle denoise, nb::handle edge, nb::handle out) {
  const Array input = as_array(image, "image", Access::read, Elements::any);
  UpscaleOptions options{.denoise = as_real(denoise, "denoise"),
                         .edge = as_option<UpscaleEdge>(edge, "edge")};
  if (!scale.is_none()) options.scale = as_real(scale, "scale");
  const Layout layout = input.view.layout;
  const Upscaler upscaler =
      nb::isinstance<Upscaler>(model)
          ? nb::cast<Upscaler>(model)
          : Upscaler::built_in(
                model.is_none() ? Upscaler::name_for(options.scale) : as_text(model, "model"),
                precision.is_none() ? Upscaler::precision_for(layout.dtype)
                                    : as_option<Precision>(precision, "precision"));
  const Array result = result_array(
      out, input, Layout::like(layout, layout.dtype, upscaler.output_shape(layout.shape, options)));
  {
    const Computation computation(input);
    upscaler.run(input.view, result.view, options);
  }
  return finish(result, input, !out.is_none());
}

}  // namespace

void define_upscale(nb::module_& module) {
  nb::class_<Upscaler>(module, "Upscaler").def_static("is_built_in", &Upscaler::is_built_in);
  define(module, "make_upscaler", from_model);
  define(module, "upscale", upscale_array);
}

}  // namespace bandloom::python
