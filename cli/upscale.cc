#include "bandloom/upscale.h"

#include <cctype>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include "commands.h"
#include "cuda/gpu.h"
#include "options.h"

namespace bandloom::cli {
namespace {

struct UpscaleArguments {
  Files files;
  Sizing sizing;
  std::optional<std::string> model;
  std::optional<std::string> restore;
  std::optional<Precision> precision;
  std::string edge = "none";
  std::string device = "cpu";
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
                    "; it must be x2, x3, x4, fast or an ONNX file");
  }
  const Model model(name, {precision.value_or(Precision::f32)});
  Upscaler upscaler = detail::with_context("cannot upscale with " + detail::in_quotes(name),
                                           [&] { return Upscaler(model, convention); });
  return [=](DType) { return upscaler; };
}

double parse_strength(const std::string& text) {
  char* end = nullptr;
  const double strength = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !(strength >= 0) || strength > 1) {
    throw WrongCall("--restore is " + detail::in_quotes(text) +
                    "; it must be auto, or from 0 to 1");
  }
  return std::round(100 * strength) / 100;
}

// It is opened now, so that a missing driver is reported before any file is touched.
std::optional<int> open_device(const std::string& name) {
  if (name == "cpu") return std::nullopt;
  const bool has_number = name.size() == 6 && name.starts_with("cuda:") &&
                          std::isdigit(static_cast<unsigned char>(name[5])) != 0;
  if (name != "cuda" && !has_number) {
    throw WrongCall("--device is " + detail::in_quotes(name) +
                    "; it must be cpu, cuda, or from cuda:0 to cuda:9");
  }
  return gpu::Library::standard().gpu(has_number ? name[5] - '0' : 0).index();
}

void upscale_files(const UpscaleArguments& arguments) {
  const Sizing& sizing = arguments.sizing;
  UpscaleOptions options = arguments.options;
  options.scale = sizing.scale;
  options.cuda_device = open_device(arguments.device);
  std::optional<Precision> precision = arguments.precision;
  if (options.cuda_device && precision == Precision::int8)
    throw WrongCall("--precision int8 needs --device cpu");
  if (options.cuda_device && !precision) precision = Precision::f16;
  options.edge = parsed([&] { return parse_option<UpscaleEdge>(arguments.edge, "--edge"); });
  if (arguments.restore && arguments.restore != "auto")
    options.restore = parse_strength(*arguments.restore);
  const auto name_for = [&](Size size) {
    return arguments.model.value_or(
        std::string(Upscaler::name_for(sizing.is_given() ? sizing.scale_for(size) : 2)));
  };
  const auto named = load(arguments.model.value_or("x2"), precision, arguments.convention);
  const auto upscaler_for = [&](Size size, DType depth) {
    return (arguments.model ? named : load(name_for(size), precision, {}))(depth);
  };
  const auto size_for = [&](Size size) {
    return sizing.is_given() ? sizing.size_for(size)
                             : size.scaled(arguments.model ? named(DType::u8).scale() : 2);
  };
  image::Transform transform = image::upscaling(size_for, upscaler_for, options);
  transform.named_sides = sizing.named_sides();
  transform.suits_luma = arguments.model == "fast";
  using enum image::Transform::Estimate;
  if (arguments.restore == "auto") transform.estimate = needed;
  if (!arguments.restore && !arguments.model && options.denoise == 0) transform.estimate = wanted;
  run_job(arguments.files, transform, [&](Size size) {
    return "model " + detail::escaped(name_for(size)) +
           (options.restore > 0 ? detail::concat(", restore ", options.restore) : "");
  });
}

}  // namespace

void add_upscale_command(CLI::App& program) {
  const auto arguments = std::make_shared<UpscaleArguments>();
  CLI::App& command =
      *program.add_subcommand("upscale", "Enlarge pictures or video with a neural network");
  add_sizing(command, arguments->sizing,
             "Any factor; by default the model's own, else 2. 1 only cleans");
  command.add_option("--model", arguments->model,
                     "x2, x3, x4 or fast, which are built in, or an ONNX file");
  // An optional would take an empty text for none.
  command.add_option_function<std::string>(
      "--restore", [arguments](const std::string& text) { arguments->restore = text; },
      "How much compression and noise to remove: auto, or 0 to 1. By default auto "
      "for pictures, and 0 for video or with --model or --denoise");
  add_precision(
      command, arguments->precision,
      "by default a built-in model runs 8 bits in int8 where that is fast, and a GPU runs f16");
  command
      .add_option("--device", arguments->device,
                  "cpu, or cuda for an NVIDIA GPU, which is experimental")
      ->capture_default_str();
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
