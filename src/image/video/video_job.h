// From one Y4M stream to another.
#pragma once

#include <optional>

#include "image/picture_job.h"
#include "image/video/frames.h"

namespace bandloom::image {

/// What Y4M does not say.
struct VideoOptions {
  /// By default what players assume at the input's size.
  std::optional<ColourMatrix> matrix;
  /// By default `matrix` if that is given, and else what players assume at the output's size.
  std::optional<ColourMatrix> output_matrix;
  /// Of both. By default what ffmpeg's field in the header says, and else not.
  std::optional<bool> is_full_range;
};

/// `progress` gets the number of frames that are done.
JobReport transform_video(const Input& input, const std::filesystem::path& output,
                          const Transform& transform, const JobOptions& options,
                          const VideoOptions& video, const std::function<void(int64_t)>& progress);

}  // namespace bandloom::image
