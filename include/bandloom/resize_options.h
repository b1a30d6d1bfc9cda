#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "bandloom/option_names.h"
#include "bandloom/tensor.h"

#pragma GCC visibility push(default)
namespace bandloom {

enum class Filter : uint8_t {
  nearest,        ///< by default floor(i / scale), as torch's "nearest"
  nearest_exact,  ///< by default the pixel under the output's centre
  box,            ///< equal weights on the pixels whose centres the output covers
  linear,
  cubic,
  mitchell,
  lanczos2,
  lanczos3,
  lanczos4,
  hamming,
  area,  ///< each pixel weighs as much as the output covers of it
  gaussian,
  mks2013,  ///< Costella's Magic Kernel Sharp, which sharpens a little even at a scale of 1
  mks2021,
};

/// Where an output lies in the input; ONNX Resize's `coordinate_transformation_mode`.
enum class Coordinates : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize,  ///< outputs that lie outside the input take `fill`
};

/// How the nearest filters round a coordinate; ONNX Resize's `nearest_mode`.
enum class NearestMode : uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };

/// What a tap beyond the input reads.
enum class Edge : uint8_t {
  exclude,   ///< nothing: the other weights are rescaled (ONNX's `exclude_outside`)
  clamp,     ///< a a | a b c
  reflect,   ///< b a | a b c
  wrap,      ///< b c | a b c
  constant,  ///< `fill`
};

/// How `size` is read; ONNX Resize's `keep_aspect_ratio_policy`.
enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

/// Whose numbers to give. A peer's convention fixes the coordinates and the edges.
enum class Convention : uint8_t {
  exact,  ///< coordinates and weights in f64 or integers
  torch,
  pillow,
  opencv,
};

/// A release of Pillow or OpenCV, such as {12, 3}.
struct PeerVersion {
  int major = 0;
  int minor = 0;

  auto operator<=>(const PeerVersion&) const = default;
};

/// A fractional part of an input axis, in pixels: the whole axis is {0, size}.
struct Interval {
  double begin = 0;
  double end = 0;

  bool operator==(const Interval&) const = default;
};

struct ResizeOptions {
  /// Give one of these two: an entry per resized axis, or one scale for all of `axes`.
  Dims size = {};
  std::vector<double> scale = {};
  /// Negative axes count from the end. The default is the last axes.
  Dims axes = {};

  Filter filter = Filter::linear;
  /// Widens the filter on an axis that shrinks. The nearest filters and `area` ignore it.
  bool antialias = true;
  double cubic_a = -0.5;
  /// Of the Gaussian, in input pixels; in output pixels where antialias widens it.
  double sigma = 0.5;

  /// The default is `half_pixel`, but see `Filter::nearest`.
  std::optional<Coordinates> coordinates = {};
  std::optional<NearestMode> nearest_mode = {};
  Edge edge = Edge::exclude;
  /// Rounded to the input's type.
  double fill = 0;
  Aspect aspect = Aspect::stretch;
  /// The part of the input that the output shows, per resized axis. Taps still read beyond it.
  std::vector<Interval> box = {};
  /// The part of the result to keep, per resized axis; the rest is never computed.
  Region crop = {};
  Convention convention = Convention::exact;

  /// The axis of an image's channels, which the options below need.
  std::optional<int> channel_axis = {};
  /// The last of 2 or 4 channels is opacity, and weights the others.
  bool alpha = false;
  /// Colours are sRGB, and are mixed as linear light.
  bool linear_light = false;
  /// Each output becomes `value * gain[channel] + offset[channel]` before it is rounded.
  std::vector<double> gain = {};
  std::vector<double> offset = {};
  /// Lets u8 input be summed to within half a level even where the output could hold more.
  bool fixed_point = false;

  /// 0 takes `get_num_threads()`.
  int max_workers = 0;

  /// Whose numbers Pillow's and OpenCV's conventions give; by default those of the newest release.
  std::optional<PeerVersion> version = {};
  /// Whether torch's convention places linear samples with a fused multiply-add. That is up to the
  /// compiler that built torch, and moves a sample by up to half a float32 step of its coordinate.
  bool fused_coordinates = true;
  /// Under Pillow's convention, rounds the weights to 16 bits, as torch does for u8.
  bool short_weights = false;

  bool operator==(const ResizeOptions&) const = default;
};

}  // namespace bandloom
#pragma GCC visibility pop
