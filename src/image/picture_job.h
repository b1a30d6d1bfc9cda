// From one picture file to another.
#pragma once

#include <filesystem>
#include <functional>

#include "image/streams.h"
#include "image/transform.h"
#include "image/write_picture.h"

namespace bandloom::image {

struct JobOptions {
  WriteOptions output;
  bool strips_metadata = false;
  bool strips_private = false;
  bool converts_to_srgb = false;
  int64_t max_pixels = kDefaultMaxPixels;
};

struct JobReport {
  pipeline::Size before;
  pipeline::Size after;
  Warnings warnings;
  /// If it was estimated.
  std::optional<double> strength = {};
};

/// Gets the share of the work that is done.
using ProgressCallback = std::function<void(double)>;

/// The size that `transform` gives. Throws Error, naming `output`, if that is over a limit.
pipeline::Size checked_size(pipeline::Size size, const Transform& transform,
                            const std::filesystem::path& output, const JobOptions& options);

JobReport transform_picture(Input input, const std::filesystem::path& output,
                            const Transform& transform, const JobOptions& options,
                            const ProgressCallback& progress);

}  // namespace bandloom::image
