#include "bandloom/tune.h"

#include <cmath>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "commands.h"
#include "core/checks.h"
#include "options.h"
#include "pipeline/upscaled_rows.h"
#include "stand_ins.h"

namespace bandloom::cli {
namespace {

struct TuneArguments {
  std::optional<std::string> model;
  std::optional<Size> size;
  std::optional<Precision> precision;
  TuneOptions options;
};

class Tuner {
 public:
  Tuner(const TuneArguments& arguments, std::filesystem::path cache)
      : arguments_(arguments),
        cache_(std::move(cache)),
        size_(arguments.size.value_or(kStandInSize)) {}

  void tune_built_in(const std::string& name) const {
    const Precision precision = arguments_.precision.value_or(Upscaler::precision_for(DType::u8));
    tune_upscaler(name, Upscaler::built_in(name, precision));
  }

  void tune_file(const std::string& name) const {
    const Model model(name, {arguments_.precision.value_or(Precision::f32)});
    tune_tensors(name, model);
    std::optional<Upscaler> upscaler;
    try {
      upscaler.emplace(model);
      static_cast<void>(upscaled(*upscaler, {nullptr, picture_layout()}));
    } catch (const Error&) {
      return;  // It does not take such pictures.
    }
    tune_upscaler(name, *upscaler);
  }

 private:
  Layout picture_layout() const {
    return Layout::contiguous(DType::u8, {size_.height, size_.width, 3});
  }

  static pipeline::Source upscaled(const Upscaler& upscaler, const ConstView& picture) {
    const Size size = pipeline::PictureShape::of(picture.layout).size.scaled(upscaler.scale());
    return pipeline::upscaled(pipeline::rows_in(picture), upscaler, {}, size, DType::u8);
  }

  void tune_tensors(const std::string& name, const Model& model) const {
    std::vector<graph::ConstantPtr> kept;
    std::vector<ConstView> inputs;
    for (const Port& port : model.inputs()) {
      inputs.push_back(
          kept.emplace_back(random_tensor(stand_in_layout(port, arguments_.size)))->view());
    }
    const ModelPlan plan = model.plan(inputs);
    std::vector<View> outputs;
    for (const Layout& layout : plan.outputs()) {
      outputs.push_back(kept.emplace_back(std::make_shared<graph::Constant>(layout))->view());
    }
    measure(name + " on tensors", [&] { model.run(inputs, outputs); });
  }

  // In the slabs in which `bandloom upscale` makes a file.
  void tune_upscaler(const std::string& name, const Upscaler& upscaler) const {
    const graph::ConstantPtr picture = random_tensor(picture_layout(), 255);
    pipeline::RowBuffer slab;
    measure(detail::concat(name, " on pictures of ", size_.width, 'x', size_.height), [&] {
      const pipeline::Source source = upscaled(upscaler, picture->view());
      const int64_t rows = source->slab_rows();
      for (int64_t left = source->shape.size.height; left > 0; left -= rows) {
        source->read(slab.rows(source->shape, std::min(rows, left)));
      }
    });
  }

  void measure(const std::string& label, const std::function<void()>& work) const {
    const TuneReport report = tune(work, arguments_.options);
    const auto in_ms = [](double seconds) { return std::round(1e5 * seconds) / 100; };
    std::cout << detail::escaped(label) << ": " << in_ms(report.untuned_seconds) << " ms untuned, "
              << in_ms(report.tuned_seconds) << " ms tuned; " << report.candidates << " candidates"
              << (report.is_complete ? "\n" : ", until --max-seconds ran out\n");
    for (const TuneChoice& change : report.changes) {
      std::cout << "  " << change.problem << ": " << change.name << ' ' << change.untuned << " to "
                << change.tuned << '\n';
    }
    std::cout.flush();
    if (const auto warning = save_tuning(cache_, report))
      std::cerr << "warning: " << *warning << '\n';
  }

  const TuneArguments& arguments_;
  std::filesystem::path cache_;
  Size size_;
};

void tune_models(const TuneArguments& arguments) {
  const auto path = default_tuning_path();
  if (!path) throw Error("there is no tuning cache; set BANDLOOM_TUNING_CACHE to a file's name");
  const Tuner tuner(arguments, *path);
  if (!arguments.model) {
    for (const char* name : {"x2", "x3", "x4"}) tuner.tune_built_in(name);
  } else if (Upscaler::is_built_in(*arguments.model)) {
    tuner.tune_built_in(*arguments.model);
  } else {
    tuner.tune_file(*arguments.model);
  }
  std::cout << "saved in " << detail::escaped(path->string()) << '\n';
}

}  // namespace

void add_tune_command(CLI::App& program) {
  const auto arguments = std::make_shared<TuneArguments>();
  CLI::App& command =
      *program.add_subcommand("tune", "Time a model's candidate plans, and keep the fastest");
  command.add_option("MODEL", arguments->model,
                     "x2, x3, x4 or an ONNX file; by default those three");
  add_input_size(command, arguments->size);
  add_precision(command, arguments->precision, "by default that of `upscale`");
  command.add_option("--max-seconds", arguments->options.max_seconds, "For each search")
      ->check(positive_number())
      ->capture_default_str();
  command.callback([arguments] { tune_models(*arguments); });
}

}  // namespace bandloom::cli
