#include <memory>
#include <string>

#include "commands.h"
#include "options.h"
#include "sizes.h"

namespace bandloom::cli {
namespace {

struct ResizeArguments {
  Files files;
  Sizing sizing;
  std::string filter = "lanczos3";
  bool linear_light = false;
  std::string decode = "fast";
};

void resize_files(const ResizeArguments& arguments) {
  const auto size_for = [&](Size size) { return arguments.sizing.size_for(size); };
  const Filter filter = parsed([&] { return parse_option<Filter>(arguments.filter, "--filter"); });
  image::Transform transform = image::resizing(size_for, filter, arguments.linear_light);
  transform.named_sides = arguments.sizing.named_sides();
  transform.fills = arguments.sizing.fills;
  // A decoder averages the encoded levels.
  transform.may_shrink_early =
      arguments.decode == "fast" && transform.mixes && !arguments.linear_light;
  run_job(arguments.files, transform, [&](Size) { return std::string(name_of(filter)); });
}

}  // namespace

void add_resize_command(CLI::App& program) {
  const auto arguments = std::make_shared<ResizeArguments>();
  CLI::App& command = *program.add_subcommand("resize", "Resize pictures or video");
  Sizing& sizing = arguments->sizing;
  add_sizing(command, sizing, "A factor for both sides")
      .require_option(1)
      ->add_option_function<std::string>(
          "--fill",
          [&sizing](const std::string& text) {
            sizing.bounds = parse_size(text, "--fill", false);
            sizing.fills = true;
          },
          "WxH: this size, from the centre of the picture, with the aspect kept");
  command.add_flag("--no-enlarge", sizing.never_enlarges, "Make no side longer than it is");
  command
      .add_option("--decode", arguments->decode,
                  "fast lets the JPEG decoder shrink; exact never does")
      ->check(CLI::IsMember({"fast", "exact"}))
      ->capture_default_str();
  command
      .add_option("--filter", arguments->filter,
                  "nearest, box, linear, cubic, mitchell, lanczos2, lanczos3, lanczos4, hamming, "
                  "area, gaussian, mks2013 or mks2021")
      ->capture_default_str();
  command.add_flag("--linear-light", arguments->linear_light, "Mix sRGB colours as light does");
  add_file_options(command, arguments->files);
  command.callback([arguments] { resize_files(*arguments); });
}

}  // namespace bandloom::cli
