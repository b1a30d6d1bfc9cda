#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "commands.h"
#include "options.h"
#include "sizes.h"

namespace bandloom::cli {
namespace {

struct ResizeArguments {
  Files files;
  std::optional<std::string> size;
  std::optional<std::string> fit;
  std::optional<double> scale;
  std::string filter = "lanczos3";
  bool linear_light = false;
};

Size fitted(Size size, Size bounds) {
  const auto ratio = [](int64_t bound, int64_t length) {
    return bound == 0 ? HUGE_VAL : static_cast<double>(bound) / static_cast<double>(length);
  };
  return size.scaled(std::min(ratio(bounds.width, size.width), ratio(bounds.height, size.height)));
}

void resize_files(const ResizeArguments& arguments) {
  Size bounds;
  if (arguments.size) bounds = parse_size(*arguments.size, "--size");
  if (arguments.fit) bounds = parse_size(*arguments.fit, "--fit");
  const auto size_for = [&](Size size) {
    if (arguments.scale) return size.scaled(*arguments.scale);
    return arguments.fit || bounds.pixels() == 0 ? fitted(size, bounds) : bounds;
  };
  const Filter filter = parsed([&] { return parse_option<Filter>(arguments.filter, "--filter"); });
  image::Transform transform = image::resizing(size_for, filter, arguments.linear_light);
  if (arguments.size) transform.named_sides = bounds;
  run_job(arguments.files, transform, std::string(name_of(filter)));
}

}  // namespace

void add_resize_command(CLI::App& program) {
  const auto arguments = std::make_shared<ResizeArguments>();
  CLI::App& command = *program.add_subcommand("resize", "Resize pictures or video");
  CLI::App& size = *command.add_option_group("Size")->require_option(1);
  size.add_option("--size", arguments->size, "WxH; or Wx or xH, which keep the aspect");
  size.add_option("--fit", arguments->fit, "WxH: the largest size inside it that keeps the aspect");
  size.add_option("--scale", arguments->scale, "A factor for both sides")->check(positive_number());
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
