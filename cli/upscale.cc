#include "bandloom/upscale.h"

#include <memory>
#include <optional>
#include <string>

#include "commands.h"
#include "options.h"

namespace bandloom::cli {
namespace {

struct UpscaleArguments {
  Files files;
  std::optional<std::string> model;
  std::optional<Precision> precision;
  std::string edge = "none";
  PixelConvention convention;
  UpscaleOptions options;
};

std::function<Upscaler(DType)> load(const std::string& name, std::optional<Precision> precision,
                                    const PixelConvention& convention) {
  if (Upscaler::is_built_in(name)) {
    if (convention.bgr || convention.max_value != 1) {
      throw WrongCall("--bgr and --max-value describe a model of your own, and none was given");
    }
    return [=](DType depth) {
      return Upscaler::built_in(name, precision.value_or(Upscaler::precision_for(depth)));
    };
  }
  std::error_code ignored;
  if (name.find_first_of("./") == std::string::npos && !std::filesystem::exists(name, ignored)) {
    throw WrongCall("--model is " + detail::in_quotes(name) +
                    "; it must be x2, x3, x4 or an ONNX file");
  }
  const Model model(name, {precision.value_or(Precision::f32)});
  Upscaler upscaler = detail::with_context("cannot upscale with " + detail::in_quotes(name),
                                           [&] { return Upscaler(model, convention); });
  return [=](DType) { return upscaler; };
}

void upscale_files(const UpscaleArguments& arguments) {
  UpscaleOptions options = arguments.options;
  options.edge = parsed([&] { return parse_option<UpscaleEdge>(arguments.edge, "--edge"); });
  const std::string name = arguments.model.value_or(std::string(Upscaler::name_for(options.scale)));
  run_job(arguments.files,
          image::upscaling(load(name, arguments.precision, arguments.convention), options),
          "model " + detail::escaped(name));
}

}  // namespace

void add_upscale_command(CLI::App& program) {
  const auto arguments = std::make_shared<UpscaleArguments>();
  CLI::App& command =
      *program.add_subcommand("upscale", "Enlarge pictures or video with a neural network");
  command
      .add_option("--scale", arguments->options.scale,
                  "Any factor; by default the model's own, else 2")
      ->check(positive_number());
  command.add_option("--model", arguments->model,
                     "x2, x3 or x4, which are built in, or an ONNX file");
  add_precision(command, arguments->precision,
                "by default a built-in model runs 8 bits in int8 where that is fast");
  command
      .add_option("--denoise", arguments->options.denoise,
                  "The sigma of a Gaussian blur before the model")
      ->check(CLI::Range(0.0, kMaxDenoise));
  command.add_option("--edge", arguments->edge, "Pads the borders: none, reflect or replicate")
      ->capture_default_str();
  add_pixel_convention(command, arguments->convention);
  add_file_options(command, arguments->files);
  command.callback([arguments] { upscale_files(*arguments); });
}

}  // namespace bandloom::cli
