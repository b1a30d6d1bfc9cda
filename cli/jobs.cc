#include "jobs.h"

#include <unistd.h>

#include <cmath>
#include <iostream>
#include <utility>

#include "core/checks.h"
#include "image/streams.h"
#include "progress.h"

namespace bandloom::cli {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using image::Format;

// Empty for standard output, which then gets the input's.
std::optional<Format> output_format(const Files& files) {
  if (image::is_standard_stream(files.output)) {
    if (isatty(STDOUT_FILENO) != 0) throw WrongCall("standard output is a terminal; redirect it");
    return files.format;
  }
  std::error_code ignored;
  if (fs::is_directory(files.output, ignored)) {
    throw WrongCall(detail::in_quotes(files.output) + " is a folder, but " +
                    detail::in_quotes(files.input) + " is not");
  }
  const std::optional<Format> format =
      files.format ? files.format : image::format_of_name(files.output);
  if (!format) {
    throw WrongCall(
        "cannot write " + detail::in_quotes(files.output) +
        ": its name must end in .png, .jpg, .webp, .tif or .y4m, unless --format is given");
  }
  if (!files.force) refuse_to_replace(files.output);
  return format;
}

}  // namespace

void refuse_to_replace(const std::string& output) {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(output, ignored)) && !fs::is_directory(output, ignored)) {
    detail::fail(detail::in_quotes(output), " exists; --force replaces it");
  }
}

image::JobOptions options_for(const Files& files, Format format, int threads) {
  image::JobOptions options = files.options;
  options.output.format = format;
  options.output.threads = threads;
  options.output.existing = files.force ? formats::Existing::replace : formats::Existing::refuse;
  return options;
}

void run_job(const Files& files, const image::Transform& transform,
             const std::function<std::string(Size)>& method_for) {
  std::error_code ignored;
  if (fs::is_directory(files.input, ignored)) return run_folder(files, transform);
  Progress progress;
  image::Input input(files.input);
  // Why the input cannot be read matters more than the output's name.
  const Format given = input.known_format();
  const std::optional<Format> asked = output_format(files);
  const Format format = asked.value_or(given);
  const bool is_video = given == Format::y4m;
  if (is_video != (format == Format::y4m)) {
    throw WrongCall(is_video ? "a video can only be written as Y4M"
                             : "a picture cannot be written as Y4M");
  }
  const image::JobOptions options = options_for(files, format, get_num_threads());
  std::string frames;
  const auto show_frames = [&](int64_t done) {
    const double rate = std::round(10 * static_cast<double>(done) / progress.seconds()) / 10;
    frames = concat(done, done == 1 ? " frame" : " frames", " at ", rate, " a second");
    if (!files.quiet) progress.show_line(frames);
  };
  const auto show_share = [&](double share) {
    if (!files.quiet) progress.show_share(share);
  };
  const image::JobReport report = is_video
                                      ? image::transform_video(input, files.output, transform,
                                                               options, files.video, show_frames)
                                      : image::transform_picture(std::move(input), files.output,
                                                                 transform, options, show_share);
  for (const std::string& warning : report.warnings)
    progress.say("warning: " + detail::escaped(files.input) + ": " + warning);
  if (files.quiet) return;
  progress.clear();
  (is_video || image::is_standard_stream(files.output) ? std::cerr : std::cout)
      << detail::escaped(files.output) << ": " << report.before.width << 'x' << report.before.height
      << " to " << report.after.width << 'x' << report.after.height << ", "
      << method_for(report.before) << ", "
      << (report.strength ? concat("restore ", *report.strength, ", ") : "")
      << (frames.empty() ? "" : frames + ", ") << "in " << show_duration(progress.seconds())
      << '\n';
}

}  // namespace bandloom::cli
