// Runs a transform on a picture, a video or a folder, and reports on it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "image/video/video_job.h"
#include "sizes.h"

namespace bandloom::cli {

/// The exit status is 2 for this, and 1 for any other exception.
class WrongCall : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What `resize` and `upscale` share.
struct Files {
  std::string input;
  std::string output;
  std::optional<image::Format> format;
  bool force = false;
  bool quiet = false;
  image::JobOptions options;
  image::VideoOptions video;
};

/// `method_for` is for the report, and takes the input's size.
void run_job(const Files& files, const image::Transform& transform,
             const std::function<std::string(Size)>& method_for);
void run_folder(const Files& files, const image::Transform& transform);

/// Throws if `output` is a file or a broken link. What a folder means is up to the command.
void refuse_to_replace(const std::string& output);

/// Of `files.options`, for one output.
image::JobOptions options_for(const Files& files, image::Format format, int threads);

}  // namespace bandloom::cli
