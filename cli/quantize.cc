#include "bandloom/quantize.h"

#include <cmath>
#include <iostream>
#include <memory>
#include <string>

#include "bandloom/error.h"
#include "calibration.h"
#include "commands.h"
#include "options.h"

namespace bandloom::cli {
namespace {

struct QuantizeArguments {
  std::string model;
  std::string output;
  std::string images;
  bool force = false;
  PixelConvention convention;
  QuantizeOptions options;
};

void quantize_model(const QuantizeArguments& arguments) {
  if (!arguments.force) refuse_to_replace(arguments.output);
  const Model model(arguments.model);
  if (model.inputs().size() != 1)
    throw Error("the model has several inputs; use bandloom.quantize in Python");
  const auto crops = calibration_crops(arguments.images, model.inputs()[0], arguments.convention);
  std::vector<std::vector<ConstView>> samples;
  samples.reserve(crops.size());
  for (const auto& crop : crops) samples.push_back({crop->view()});
  const QuantizeReport report =
      quantize(arguments.model, arguments.output, samples, arguments.options);
  std::cout << detail::escaped(arguments.output) << ": " << report.quantized_layers
            << " layers in int8 and " << report.float_layers.size() << " in float; "
            << std::round(10 * report.psnr) / 10 << " dB against the float model\n";
  for (const std::string& layer : report.float_layers) std::cout << "  in float: " << layer << '\n';
}

}  // namespace

void add_quantize_command(CLI::App& program) {
  const auto arguments = std::make_shared<QuantizeArguments>();
  CLI::App& command = *program.add_subcommand("quantize", "Make an int8 model from a float one");
  command.add_option("MODEL", arguments->model, "An ONNX file")->required();
  command.add_option("OUT", arguments->output, "The ONNX file to write")->required();
  command.add_option("--images", arguments->images, "A folder of typical inputs")->required();
  command
      .add_option("--min-psnr", arguments->options.min_psnr,
                  "Layers stay in float until the result is this many dB from the float model")
      ->capture_default_str();
  add_force(command, arguments->force);
  add_pixel_convention(command, arguments->convention);
  command.callback([arguments] { quantize_model(*arguments); });
}

}  // namespace bandloom::cli
