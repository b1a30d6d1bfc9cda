#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "bandloom/model.h"
#include "commands.h"
#include "options.h"
#include "stand_ins.h"

namespace bandloom::cli {
namespace {

struct ExplainArguments {
  std::string model;
  std::optional<Size> size;
  std::optional<Precision> precision;
  bool times = false;
};

void explain(const ExplainArguments& arguments) {
  const Model model(arguments.model, {arguments.precision.value_or(Precision::f32)});
  std::vector<graph::ConstantPtr> kept;
  std::vector<ConstView> inputs;
  for (const Port& port : model.inputs()) {
    const Layout layout = stand_in_layout(port, arguments.size);
    inputs.push_back(
        {arguments.times ? kept.emplace_back(random_tensor(layout))->data.data() : nullptr,
         layout});
  }
  const ModelPlan plan = model.plan(inputs);
  std::cout << (arguments.times ? plan.profile(inputs) : plan.explain());
}

}  // namespace

void add_explain_command(CLI::App& program) {
  const auto arguments = std::make_shared<ExplainArguments>();
  CLI::App& command = *program.add_subcommand("explain", "Show a model's stages, tiles and memory");
  command.add_option("MODEL", arguments->model, "An ONNX file")->required();
  add_input_size(command, arguments->size);
  add_precision(command, arguments->precision, "f32 by default");
  command.add_flag("--time", arguments->times, "Also run the model, and time each stage");
  command.callback([arguments] { explain(*arguments); });
}

}  // namespace bandloom::cli
