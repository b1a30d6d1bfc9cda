#include "image/compare.h"

#include <array>
#include <iomanip>
#include <iostream>
#include <memory>
#include <string>

#include "commands.h"
#include "image/picture_file.h"
#include "options.h"

namespace bandloom::cli {
namespace {

struct CompareArguments {
  std::array<std::string, 2> paths;
  int64_t border = 0;
  int64_t max_pixels = image::kDefaultMaxPixels;
};

void print(const char* name, const image::Likeness& likeness) {
  std::cout << name << std::fixed << std::setprecision(3) << "PSNR " << likeness.psnr
            << " dB, SSIM ";
  if (likeness.ssim) {
    std::cout << std::setprecision(5) << *likeness.ssim << '\n';
  } else {
    std::cout << "needs sides of 11 pixels\n";
  }
}

void compare_files(const CompareArguments& arguments) {
  std::array<pipeline::Source, 2> pictures;
  for (const size_t i : {0, 1}) {
    pictures.at(i) = std::make_unique<image::PictureFile>(
        image::Input(arguments.paths.at(i)), image::DecodeOptions{arguments.max_pixels});
  }
  const image::Comparison result =
      image::compare(std::move(pictures[0]), std::move(pictures[1]), arguments.border);
  print("RGB:  ", result.rgb);
  print("luma: ", result.luma);
}

}  // namespace

void add_compare_command(CLI::App& program) {
  const auto arguments = std::make_shared<CompareArguments>();
  CLI::App& command = *program.add_subcommand("compare", "Show the PSNR and SSIM of two pictures");
  command.add_option("A", arguments->paths[0], "A picture")->required();
  command.add_option("B", arguments->paths[1], "One of the same size")->required();
  command.add_option("--border", arguments->border, "Pixels to leave out on each side")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  add_pixel_limit(command, arguments->max_pixels);
  command.callback([arguments] { compare_files(*arguments); });
}

}  // namespace bandloom::cli
