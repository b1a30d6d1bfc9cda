// Enlarges pictures with a built-in model or your own. Link `bandloom::upscale` for this.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "bandloom/error.h"
#include "bandloom/model.h"
#include "bandloom/option_names.h"
#include "bandloom/tensor.h"

namespace bandloom::pipeline {
class PictureModel;
}

#pragma GCC visibility push(default)
namespace bandloom {

/// What a model's graph does not say about its pixels.
struct PixelConvention {
  bool bgr = false;
  /// Its value of white. An integer input or output has its type's largest value instead.
  double max_value = 1;
};

/// What a model sees beyond the picture. With `none`, it pads as it was built to.
enum class UpscaleEdge : uint8_t { none, reflect, replicate };

inline constexpr double kMaxDenoise = 100;
/// For `UpscaleOptions::restore`: the strength that `restore_strength` gives.
inline constexpr double kAutoRestore = -1;

struct UpscaleOptions {
  /// The model's own by default. For any other, its result is resized with antialiased bicubic.
  std::optional<double> scale = {};
  /// The sigma, in input pixels, of a Gaussian blur before the model.
  double denoise = 0;
  UpscaleEdge edge = UpscaleEdge::none;
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
  /// How much compression, noise and blur to remove, from 0 to 1, in steps of 0.01. Above 0, x2, x3
  /// and x4 give way to restoring models of their scale, and any other model gets a cleaned
  /// picture.
  double restore = 0;
  /// The result's height and width, in place of `scale`.
  std::optional<std::array<int64_t, 2>> size = {};
  /// Runs the models on this GPU, in their precision; the picture stays on the host. See cuda.h.
  std::optional<int> cuda_device = {};
};

/// It gets the share of the work that is done, on the caller's thread, and returns whether to go
/// on.
using UpscaleProgress = std::function<bool(double share)>;

/// A model from pictures to pictures. Cheap to copy, and safe to share between threads.
class Upscaler {
 public:
  /// Reads the scale, the channels and the layout from the graph. Throws Error unless it takes one
  /// picture of 1 or 3 channels, and gives one like it. Warns if the model plainly has another
  /// white than `convention` says. One that keeps its declared size gets a larger picture in
  /// overlapping tiles, which are blended, and warns of that once.
  explicit Upscaler(const Model& model, const PixelConvention& convention = {});

  /// Of "x2", "x3", "x4" or "fast", which is a small model that doubles luma.
  static Upscaler built_in(std::string_view name, Precision precision);
  static bool is_built_in(std::string_view name);
  /// The smallest built-in model that reaches `scale`, or else the largest; "x2" without one.
  static std::string_view name_for(std::optional<double> scale);
  /// The same, for the scale or the size that `options` ask of an image.
  static std::string_view name_for(const Dims& image_shape, const UpscaleOptions& options);
  /// int8 for 8-bit pictures where the CPU multiplies bytes quickly, and else f32.
  static Precision precision_for(DType dtype);

  double scale() const;
  Precision precision() const;
  /// Sides are rounded to the nearest whole number, and are at least 1.
  Dims output_shape(const Dims& image_shape, const UpscaleOptions& options = {}) const;

  /// `image` is (H, W) or (H, W, C): grey, grey and alpha, RGB or RGBA. Integers run from 0 to
  /// their type's maximum. Floats run from 0 to 1, and their colours are not clamped. `output` has
  /// `output_shape`. Both may have any strides, and any type that `resize` takes.
  void run(const ConstView& image, const View& output, const UpscaleOptions& options = {}) const;
  /// The same, on an engine's own threads, of which it uses `options.max_workers`.
  void run(const ConstView& image, const View& output, const UpscaleOptions& options,
           Executor& executor, const UpscaleProgress& progress = {}) const;

 private:
  friend class pipeline::PictureModel;
  explicit Upscaler(std::shared_ptr<const pipeline::PictureModel> model)
      : model_(std::move(model)) {}

  std::shared_ptr<const pipeline::PictureModel> model_;
};

/// The strength that suits an image, as `Upscaler::run` takes one: from the grid that JPEG has left
/// in its pixels, and from its noise. It is 0 for a clean one.
double restore_strength(const ConstView& image);

/// With the built-in model that suits the scale or the size in `options`.
void upscale(const ConstView& image, const View& output, const UpscaleOptions& options = {});

}  // namespace bandloom
#pragma GCC visibility pop
