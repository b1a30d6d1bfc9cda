// Models and upscaling in C.
#include <algorithm>

#include "bandloom/upscale.h"
#include "c/boundary.h"

using namespace bandloom;
using namespace bandloom::c;

// NOLINTBEGIN(readability-identifier-naming)
struct bandloom_model {
  Model model;
};
struct bandloom_upscaler {
  Upscaler upscaler;
};
// NOLINTEND(readability-identifier-naming)

namespace {

ModelOptions model_options(const bandloom_model_options* options) {
  const auto given = options_of(options);
  ModelOptions chosen{.max_workers = given.max_workers};
  parse_into(chosen.precision, given.precision, "precision");
  return chosen;
}

}  // namespace

bandloom_status bandloom_model_load(const char* path, const bandloom_model_options* options,
                                    bandloom_model** model) {
  return created(model, [&] { return Model(&present(path, "path"), model_options(options)); });
}

bandloom_status bandloom_model_load_bytes(const void* bytes, size_t size,
                                          const bandloom_model_options* options,
                                          bandloom_model** model) {
  return created(model, [&] {
    return Model::from_bytes({&present(static_cast<const char*>(bytes), "bytes"), size},
                             model_options(options));
  });
}

bandloom_status bandloom_model_counts(const bandloom_model* model, size_t* inputs,
                                      size_t* outputs) {
  return guarded([&] {
    const Model& own = present(model, "model").model;
    present(outputs, "outputs");
    present(inputs, "inputs") = own.inputs().size();
    *outputs = own.outputs().size();
  });
}

bandloom_status bandloom_model_describe_output(const bandloom_model* model, const DLTensor* inputs,
                                               size_t input_count, size_t index, DLTensor* output) {
  return guarded([&] {
    const ModelPlan plan =
        present(model, "model").model.plan(views_of<ConstView>(inputs, input_count, "inputs"));
    if (index >= plan.outputs().size())
      detail::fail("index is ", index, ", but the model has ", plan.outputs().size(), " outputs");
    const Layout& layout = plan.outputs()[index];
    DLTensor& described = present(output, "output");
    if (described.ndim < layout.rank())
      detail::fail("output has room for ", described.ndim, " sizes, but its shape is ",
                   layout.shape);
    std::ranges::copy(layout.shape, &present(described.shape, "the shape of output"));
    described.ndim = layout.rank();
    described.dtype = dlpack_type_of(layout.dtype);
  });
}

bandloom_status bandloom_model_run(const bandloom_model* model, const DLTensor* inputs,
                                   size_t input_count, const DLTensor* outputs,
                                   size_t output_count) {
  return guarded([&] {
    present(model, "model")
        .model.run(views_of<ConstView>(inputs, input_count, "inputs"),
                   views_of<View>(outputs, output_count, "outputs"));
  });
}

void bandloom_model_free(bandloom_model* model) {
  delete model;
}

bandloom_status bandloom_upscale_built_in(const char* name, const char* precision,
                                          bandloom_upscaler** upscaler) {
  return created(upscaler, [&] {
    Precision chosen = Precision::f32;
    parse_into(chosen, precision, "precision");
    return Upscaler::built_in(&present(name, "name"), chosen);
  });
}

bandloom_status bandloom_upscale_from_model(const bandloom_model* model, int32_t is_bgr,
                                            double max_value, bandloom_upscaler** upscaler) {
  return created(upscaler,
                 [&] { return Upscaler(present(model, "model").model, {is_bgr != 0, max_value}); });
}

bandloom_status bandloom_upscale(const bandloom_upscaler* upscaler, const DLTensor* image,
                                 const DLTensor* output, const bandloom_upscale_options* options) {
  return guarded([&] {
    const View from = view_of(image, "image");
    const View to = view_of(output, "output");
    if (to.layout.rank() < 2)
      detail::fail("output has shape ", to.layout.shape, "; it must be (H, W) or (H, W, C)");
    const auto given = options_of(options);
    const UpscaleOptions chosen{.max_workers = given.max_workers,
                                .restore = given.restore,
                                .size = std::array{to.layout.shape[0], to.layout.shape[1]}};
    UpscaleProgress progress;
    if (given.progress != nullptr)
      progress = [&](double share) { return given.progress(share, given.context) != 0; };
    const Upscaler used = upscaler != nullptr
                              ? upscaler->upscaler
                              : Upscaler::built_in(Upscaler::name_for(from.layout.shape, chosen),
                                                   Upscaler::precision_for(from.layout.dtype));
    used.run(from, to, chosen, default_executor(), progress);
  });
}

void bandloom_upscale_free(bandloom_upscaler* upscaler) {
  delete upscaler;
}
