#include <iostream>
#include <memory>
#include <random>
#include <string>

#include "bandloom/model.h"
#include "commands.h"
#include "graph/graph.h"
#include "sizes.h"

namespace bandloom::cli {
namespace {

constexpr int64_t kDefaultSide = 256;

struct ExplainArguments {
  std::string model;
  std::string size;
  std::string precision = "f32";
  bool times = false;
};

Layout input_layout(const Port& port, const std::string& size) {
  if (!port.shape) throw Error("input " + detail::shown(port.name) + " has no declared shape");
  Dims shape = *port.shape;
  if (!size.empty() && port.channel_axis) {
    const auto [height, width] = parse_size(size, "--size", false);
    const int rows = port.channel_axis == 1 ? 2 : 1;
    shape[rows] = height;
    shape[rows + 1] = width;
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kAnySize) shape[axis] = axis == 0 ? 1 : kDefaultSide;
  }
  return graph::checked_layout(port.dtype, shape);
}

graph::ConstantPtr random_tensor(const Layout& layout) {
  check_fits_in_memory(16.0 * static_cast<double>(layout.element_count()), "the input");
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): timings should repeat.
  std::vector<double> values(layout.element_count());
  for (double& value : values) value = std::uniform_real_distribution<>()(random);
  return graph::make_constant(layout.dtype, layout.shape, values);
}

void explain(const ExplainArguments& arguments) {
  if (!arguments.size.empty()) parse_size(arguments.size, "--size", false);
  const Model model(arguments.model, {parse_precision(arguments.precision)});
  std::vector<graph::ConstantPtr> kept;
  std::vector<ConstView> inputs;
  for (const Port& port : model.inputs()) {
    const Layout layout = input_layout(port, arguments.size);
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
  command.add_option("--size", arguments->size, "Of the input, as WxH; 256x256 by default");
  command.add_option("--precision", arguments->precision)
      ->check(CLI::IsMember({"f32", "bf16", "int8"}))
      ->capture_default_str();
  command.add_flag("--time", arguments->times, "Also run the model, and time each stage");
  command.callback([arguments] { explain(*arguments); });
}

}  // namespace bandloom::cli
