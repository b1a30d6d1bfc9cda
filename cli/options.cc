#include "options.h"

#include <cmath>
#include <cstdlib>
#include <string>

namespace bandloom::cli {
namespace {

void add_matrix(CLI::App& command, const char* flag, std::optional<image::ColourMatrix>& matrix,
                const char* help) {
  command
      .add_option_function<std::string>(
          flag,
          [&](const std::string& name) {
            using enum image::ColourMatrix;
            matrix = name.ends_with("601") ? bt601 : name.ends_with("709") ? bt709 : bt2020;
          },
          help)
      ->transform(
          CLI::IsMember({"bt601", "bt709", "bt2020", "601", "709", "2020"}, CLI::ignore_case)
              .description("bt601|bt709|bt2020"));
}

}  // namespace

CLI::Validator positive_number() {
  return {[](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value > 0 && std::isfinite(value) ? "" : "it must be a finite number above 0";
          },
          ""};
}

void add_force(CLI::App& command, bool& force) {
  command.add_flag("-f,--force", force, "Replace files that exist");
}

void add_pixel_limit(CLI::App& command, int64_t& max_pixels) {
  command
      .add_option_function<double>(
          "--max-pixels",
          [&](double most) { max_pixels = static_cast<int64_t>(std::min(most, 0x1p50)); },
          "An input with more is refused")
      ->check(positive_number())
      ->default_str(std::to_string(max_pixels));
}

void add_pixel_convention(CLI::App& command, PixelConvention& convention) {
  command.add_flag("--bgr", convention.bgr, "The model takes blue first");
  command
      .add_option("--max-value", convention.max_value, "The model's value of white, such as 255")
      ->check(positive_number())
      ->capture_default_str();
}

void add_input_size(CLI::App& command, std::optional<Size>& size) {
  command.add_option_function<std::string>(
      "--size", [&](const std::string& text) { size = parse_size(text, "--size", false); },
      "Of the input, as WxH; 256x256 by default");
}

CLI::App& add_sizing(CLI::App& command, Sizing& sizing, const std::string& about_scale) {
  CLI::App& group = *command.add_option_group("Size")->require_option(0, 1);
  group.add_option_function<std::string>(
      "--size", [&](const std::string& text) { sizing.bounds = parse_size(text, "--size"); },
      "WxH; or Wx or xH, which keep the aspect");
  group.add_option_function<std::string>(
      "--fit",
      [&](const std::string& text) {
        sizing.bounds = parse_size(text, "--fit");
        sizing.fits = true;
      },
      "WxH: the largest size inside it that keeps the aspect");
  group.add_option("--scale", sizing.scale, about_scale)->check(positive_number());
  return group;
}

void add_precision(CLI::App& command, std::optional<Precision>& precision,
                   const std::string& by_default) {
  command.add_option_function<std::string>(
      "--precision",
      [&](const std::string& name) {
        precision = parsed([&] { return parse_option<Precision>(name, "--precision"); });
      },
      "f32, f16, bf16 or int8; " + by_default);
}

void add_file_options(CLI::App& command, Files& files) {
  command.add_option("IN", files.input, "A picture, a folder or a Y4M video; - is standard input")
      ->required();
  command.add_option("OUT", files.output, "A file, a folder, or - for standard output")->required();
  command.add_option_function<std::string>(
      "--format",
      [&](const std::string& name) {
        files.format = image::format_named(name);
        if (!files.format)
          throw WrongCall("--format is " + detail::in_quotes(name) +
                          "; it must be png, jpeg, webp, tiff or y4m");
      },
      "png, jpeg, webp, tiff or y4m; by default OUT's extension says");
  command
      .add_option("--quality", files.options.output.quality,
                  "Of JPEG and WebP; WebP is lossless at 100")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();
  command.add_flag("--strip", files.options.strips_metadata,
                   "Drop the ICC profile, EXIF and all other metadata");
  command.add_flag("--strip-private", files.options.strips_private,
                   "Drop GPS, EXIF, XMP and texts, but keep the colour space and the DPI");
  command.add_flag("--srgb", files.options.converts_to_srgb, "Convert the colours to sRGB");
  add_force(command, files.force);
  command.add_flag("-q,--quiet", files.quiet, "Show only warnings and errors");
  add_pixel_limit(command, files.options.max_pixels);
  add_matrix(command, "--matrix", files.video.matrix,
             "Of a video's colours; by default bt709 from 1280 wide or over 576 high, else bt601");
  add_matrix(command, "--output-matrix", files.video.output_matrix,
             "By default --matrix, or else what players assume at the output's size");
  command
      .add_option_function<std::string>(
          "--range",
          [&](const std::string& name) {
            files.video.is_full_range = name == "full" || name == "pc";
          },
          "Of a video's levels; by default its header's, else limited")
      ->transform(CLI::IsMember({"limited", "full", "tv", "pc"}, CLI::ignore_case)
                      .description("limited|full"));
}

}  // namespace bandloom::cli
