// What is done to each picture or frame.
#pragma once

#include <functional>

#include "bandloom/resize_options.h"
#include "bandloom/upscale.h"
#include "pipeline/rows.h"

namespace bandloom::image {

struct Transform {
  struct Request {
    /// What `size_for` gives, or within a pixel of that.
    pipeline::Size size;
    /// Of the samples in the input file. Those of video arrive as floats all the same.
    DType depth;
    DType result_type;
    int threads;
    /// What was estimated, if the transform asks for that.
    std::optional<double> strength = {};
    /// The part of the source that the result shows, if that is not all of it.
    std::vector<Interval> box = {};
  };

  std::function<pipeline::Size(pipeline::Size)> size_for;
  std::function<pipeline::Source(pipeline::Source, const Request&)> apply;
  /// False if each output is a copy of one pixel.
  bool mixes = true;
  /// The sides that the user has named; 0 for one that follows from a factor.
  pipeline::Size named_sides = {};
  /// Whether it wants an estimate of a picture's damage. There is none of a video's.
  enum class Estimate : uint8_t { unwanted, wanted, needed };
  Estimate estimate = Estimate::unwanted;
  /// Of a video, it needs only the luma plane, and chroma may be resized beside it.
  bool suits_luma = false;
  /// It keeps the aspect, and cuts off what is over on both sides alike.
  bool fills = false;
  /// A decoder may do a part of its work.
  bool may_shrink_early = false;
};

Transform resizing(const std::function<pipeline::Size(pipeline::Size)>& size_for, Filter filter,
                   bool linear_light);
/// `upscaler_for` takes the input's size and depth.
Transform upscaling(const std::function<pipeline::Size(pipeline::Size)>& size_for,
                    const std::function<Upscaler(pipeline::Size, DType)>& upscaler_for,
                    const UpscaleOptions& options);

}  // namespace bandloom::image
