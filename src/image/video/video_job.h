// From one Y4M stream to another.
#pragma once

#include <optional>

#include "image/picture_job.h"
#include "image/video/frames.h"

namespace bandloom::image {

/// What Y4M does not say. The output has the input's.
struct VideoOptions {
  /// By default BT.709 from 720 lines up, and BT.601 below.
  std::optional<ColourMatrix> matrix;
  /// By default what ffmpeg's field in the header says, and else not.
  std::optional<bool> is_full_range;
};

/// `progress` gets the number of frames that are done.
JobReport transform_video(const Input& input, const std::filesystem::path& output,
                          const Transform& transform, const JobOptions& options,
                          const VideoOptions& video, const std::function<void(int64_t)>& progress);

}  // namespace bandloom::image
