#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "bandloom/cpu.h"
#include "bandloom/error.h"
#include "commands.h"
#include "image/resize_image.h"
#include "sizes.h"

namespace bandloom::cli {
namespace {

struct Arguments {
  std::string input;
  std::string output;
  std::optional<std::string> size;
  std::optional<std::string> fit;
  std::optional<double> scale;
  std::string filter = "lanczos3";
  bool linear_light = false;
  int quality = 95;
};

Size scaled(Size size, double scale) {
  const auto side = [&](int64_t length) {
    return std::llround(std::clamp(static_cast<double>(length) * scale, 1.0, 0x1p62));
  };
  return {side(size.width), side(size.height)};
}

Size fitted(Size size, Size bounds) {
  const auto ratio = [](int64_t bound, int64_t length) {
    return bound == 0 ? HUGE_VAL : static_cast<double>(bound) / static_cast<double>(length);
  };
  return scaled(size, std::min(ratio(bounds.width, size.width), ratio(bounds.height, size.height)));
}

// What can be checked before the picture is read.
struct Request {
  Size bounds;
  Filter filter = Filter::lanczos3;
  image::Format format = image::Format::png;
};

Request check_call(const Arguments& arguments) {
  Request request;
  if (arguments.size) request.bounds = parse_size(*arguments.size, "--size");
  if (arguments.fit) request.bounds = parse_size(*arguments.fit, "--fit");
  if (!arguments.size && !arguments.fit) {
    const double scale = arguments.scale.value_or(0);
    if (!(scale > 0) || std::isinf(scale)) {
      throw CLI::ValidationError("--scale must be a finite number above 0");
    }
  }
  try {
    request.filter = parse_option<Filter>(arguments.filter, "--filter");
    request.format = image::format_for(arguments.output);
  } catch (const Error& error) {
    throw CLI::ValidationError(error.what());
  }
  return request;
}

void resize_file(const Arguments& arguments) {
  const Request request = check_call(arguments);
  const image::Image source = image::read_image(arguments.input);
  const Dims shape = source.upright().layout.shape;
  const Size before{shape[1], shape[0]};
  Size after = request.bounds;
  if (arguments.scale) {
    after = scaled(before, *arguments.scale);
  } else if (arguments.fit || after.width == 0 || after.height == 0) {
    after = fitted(before, request.bounds);
  }
  image::check_size(request.format, after.height, after.width);

  const auto start = std::chrono::steady_clock::now();
  const image::Image result = image::resize_image(source, after.height, after.width, request.filter,
                                                  arguments.linear_light);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  image::write_image(result, arguments.output, arguments.quality);
  if (request.format == image::Format::jpeg && result.has_alpha()) {
    std::cerr << "bandloom: JPEG has no transparency, so the picture was put on white\n";
  }
  std::cout << arguments.output << ": " << before.width << 'x' << before.height << " to "
            << after.width << 'x' << after.height << ", " << name_of(request.filter) << ", "
            << name_of(active_isa()) << ", resized in " << std::fixed << std::setprecision(2)
            << time.count() << " ms\n";
}

}  // namespace

void add_resize_command(CLI::App& program) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *program.add_subcommand("resize", "Resize a PNG or JPEG picture");
  command.add_option("IN", arguments->input, "The picture to read")->required();
  command.add_option("OUT", arguments->output, "The .png or .jpg file to write")->required();
  CLI::App& size = *command.add_option_group("Size")->require_option(1);
  size.add_option("--size", arguments->size, "WxH; or Wx or xH, which keep the aspect");
  size.add_option("--fit", arguments->fit, "WxH: the largest size inside it that keeps the aspect");
  size.add_option("--scale", arguments->scale, "A factor for both sides");
  command
      .add_option("--filter", arguments->filter,
                  "nearest, box, linear, cubic, mitchell, lanczos2, lanczos3, lanczos4, hamming, "
                  "area or gaussian")
      ->capture_default_str();
  command.add_flag("--linear-light", arguments->linear_light, "Mix sRGB colours as light does");
  command.add_option("--quality", arguments->quality, "Of a JPEG output")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();
  command.callback([arguments] { resize_file(*arguments); });
}

}  // namespace bandloom::cli
