// The bindings of models and their quantiser.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "arguments.h"
#include "bandloom/model.h"
#include "bandloom/quantize.h"
#include "devices.h"
#include "errors.h"
#include "formats/files.h"
#include "graph/engine.h"
#include "module.h"
#include "results.h"
#include "torch_threads.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

Model load_model(const nb::bytes& source, bool is_path, nb::handle precision) {
  const ModelOptions options{as_option<Precision>(precision, "precision")};
  const std::filesystem::path path = is_path ? as_path(source) : "";
  const std::string_view bytes(source.c_str(), source.size());
  const Unlocked unlocked;
  return is_path ? Model(path, options) : Model::from_bytes(bytes, options);
}

nb::list describe_ports(const std::vector<Port>& ports) {
  nb::list list;
  for (const Port& port : ports) {
    list.append(
        nb::make_tuple(decoded(port.name), name_of(port.dtype), port.shape, port.channel_axis));
  }
  return list;
}

struct Inputs {
  explicit Inputs(nb::handle given) {
    for (const nb::handle object : given) {
      arrays.push_back(as_array_anywhere(object, "an input", Access::read, Elements::any));
      check_same_device(arrays.back(), "an input", arrays.front());
      views.push_back(arrays.back().view);
    }
  }
  Array first() const { return arrays.empty() ? Array{} : arrays[0]; }

  std::vector<Array> arrays;
  std::vector<ConstView> views;
};

ModelPlan plan_for(const Model& model, const std::vector<ConstView>& inputs) {
  const Unlocked unlocked;
  return model.plan(inputs);
}

std::shared_ptr<const graph::GpuProgram> plan_for(const Model& model, const gpu::Gpu& gpu,
                                                  const std::vector<ConstView>& inputs) {
  const Unlocked unlocked;
  return engine_of(model).plan_on(gpu, inputs);
}

// `out` has an array or None for each output. `device` is the GPU for arrays of the host.
nb::list run(const Model& model, const nb::list& given, const nb::list& out,
             std::optional<int> device) {
  const Inputs inputs(given);
  const Array like = inputs.first();
  const gpu::Gpu* const gpu = gpu_for(like, device);
  const auto program = gpu != nullptr ? plan_for(model, *gpu, inputs.views) : nullptr;
  const std::vector<Layout> outputs =
      program ? program->outputs : plan_for(model, inputs.views).outputs();
  // With one channel, both memory formats are the same, and say nothing about the result's.
  const Layout first = like.view.layout;
  const bool is_channels_last = first.rank() == 4 && first.shape[1] > 1 &&
                                first.shape[2] * first.shape[3] > 1 &&
                                first == Layout::channels_last(first.dtype, first.shape);
  std::vector<Array> results;
  std::vector<View> views;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Layout layout = outputs[i];
    if (is_channels_last && layout.rank() == 4)
      layout = Layout::channels_last(layout.dtype, layout.shape);
    results.push_back(out[i].is_none()
                          ? new_array(like, layout)
                          : as_array_anywhere(out[i], "out", Access::write, Elements::any));
    check_same_device(results.back(), "out", like);
    views.push_back(results.back().view);
  }
  if (program) {
    std::vector<const Array*> arrays{&like};
    for (const Array& array : inputs.arrays) arrays.push_back(&array);
    for (const Array& array : results) arrays.push_back(&array);
    run_on_gpu(*gpu, arrays, [&](gpu::Call& call) { program->run(call, inputs.views, views); });
  } else {
    const Computation computation(like);
    model.run(inputs.views, views);
  }
  nb::list list;
  for (size_t i = 0; i < results.size(); ++i)
    list.append(finish(results[i], like, !out[i].is_none()));
  return list;
}

nb::object explain(const Model& model, const nb::list& given, bool times,
                   std::optional<int> device) {
  const Inputs inputs(given);
  if (const gpu::Gpu* const gpu = gpu_for(inputs.first(), device)) {
    if (times) fail<UnsupportedError>("stages are timed only on the CPU");
    return decoded(plan_for(model, *gpu, inputs.views)->outline(*gpu).explanation);
  }
  const ModelPlan plan = plan_for(model, inputs.views);
  if (!times) return decoded(plan.explain());
  std::string text;
  {
    const Unlocked unlocked;
    text = plan.profile(inputs.views);
  }
  return decoded(text);
}

nb::tuple quantize_file(const nb::bytes& model, const nb::bytes& out, const nb::list& calibration,
                        nb::handle min_psnr) {
  const std::array paths{as_path(model), as_path(out)};
  const QuantizeOptions options{as_real(min_psnr, "min_psnr")};
  std::vector<Inputs> kept;
  std::vector<std::vector<ConstView>> samples;
  for (const nb::handle sample : calibration) {
    samples.push_back(kept.emplace_back(sample).views);
    if (kept.back().first().device != kHost)
      fail<TypeError>("calibration inputs must be on the CPU");
  }
  QuantizeReport report;
  {
    const Unlocked unlocked;
    report = quantize(paths[0], paths[1], samples, options);
  }
  return nb::make_tuple(report.psnr, report.quantized_layers, report.float_layers);
}

void write_file(const nb::bytes& path, const nb::bytes& data, bool replaces) {
  const std::filesystem::path target = as_path(path);
  formats::writing(target, [&] {
    formats::write_atomically(
        target, [&](std::FILE* file) { formats::write_all(file, data.c_str(), std::ssize(data)); },
        replaces ? formats::Existing::replace : formats::Existing::refuse);
  });
}

}  // namespace

void define_models(nb::module_& module) {
  nb::class_<Model>(module, "LoadedModel")
      .def("inputs", [](const Model& self) { return describe_ports(self.inputs()); })
      .def("outputs", [](const Model& self) { return describe_ports(self.outputs()); })
      .def("precision", [](const Model& self) { return name_of(self.precision()); })
      .def("to_bytes",
           [](const Model& self) {
             const std::string bytes = self.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("check_runs_on_gpu", [](const Model& self) { engine_of(self).check_runs_on_gpu(); })
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none())
      .def("explain", explain, nb::arg(), nb::arg(), nb::arg().none());
  define(module, "load_model", load_model);
  define(module, "quantize", quantize_file);
  define(module, "write_file", write_file);
  module.def("supported_operators", supported_operators);
  module.attr("default_min_psnr") = QuantizeOptions().min_psnr;
}

}  // namespace bandloom::python
