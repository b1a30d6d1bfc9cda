// Convolution on a GPU.
#pragma once

#include <memory>
#include <optional>

#include "cuda/products/finishing.h"
#include "ops/conv/geometry.h"

namespace bandloom::gpu {

/// Of a checked convolution. Of the strides, it matters only whether the output's channels lie
/// inside.
struct ConvShapes {
  InlineLayout input;
  Shape weight;
  InlineLayout output;
  detail::ConvSettings settings;
};

/// Chooses between the tensor cores and the vector units, and describes either's launch.
class ConvMethod {
 public:
  /// `products` is the type that the tensor cores may multiply in; with f32 they are not used.
  ConvMethod(const DeviceFacts& gpu, ConvShapes shapes, DType products);

  bool uses_tensor_cores() const { return packed_.has_value(); }
  /// For the tensor cores, which take the weight packed. The job lacks its addresses.
  PackJob packing_of(const InlineLayout& weight) const;
  Range input_rows(Range output_rows) const;

  /// Makes these rows of the output, from views that need hold no others than those and their
  /// input.
  void queue(Call& call, const InlineConstView& input, const InlineConstView& weight,
             const InlineView& output, const Finishing& finishing, Range rows) const;

 private:
  /// One axis, as a plain window whose positions each make a block of outputs.
  struct Axis {
    detail::SlidingWindow window;
    int64_t block = 1;
    int64_t offset = 0;  ///< of the output in the first block

    Range positions(Range outputs) const {
      return {(outputs.begin + offset) / block, ceil_div(outputs.end + offset, block)};
    }
  };

  Axis axis_of(int index, bool as_plain) const;
  void choose_patch(const DeviceFacts& gpu);
  ColumnMeaning meaning() const;
  WeightLayout layout_of(const InlineLayout& weight) const;
  int64_t depth() const { return shapes_.input.shape[1] / shapes_.settings.groups; }
  int64_t columns() const {
    return shapes_.output.shape[1] * axes_[0].block * axes_[1].block / shapes_.settings.groups;
  }
  void queue_on_tensor_cores(Call& call, const Convolution& conv, const void* weights) const;
  void queue_on_vector_units(Call& call, const Convolution& conv,
                             const InlineConstView& weight) const;

  ConvShapes shapes_;
  DType products_;
  std::array<Axis, 2> axes_;
  std::optional<PackedShape> packed_;
  int tile_columns_ = 0;
  HeightWidth patch_{};
};

/// A convolution whose constant weight and epilogue stay on the GPU.
class KeptConv {
 public:
  /// Returns the weights that `make` gives, or equal ones that are shared. `form` tells them apart.
  using Share = std::function<std::shared_ptr<const Tables>(
      const std::string& form, const std::function<std::shared_ptr<Tables>()>& make)>;

  /// `weight` is on the host, in any floating-point type. Each output channel's is multiplied by
  /// its `gain`. Throws Error if one is too large for `products`.
  KeptConv(const Gpu& gpu, const ConvShapes& shapes, DType products, const InlineConstView& weight,
           Epilogue epilogue, const std::vector<float>& gain = {}, const Share& share = {});

  Range input_rows(Range output_rows) const { return method_.input_rows(output_rows); }
  void queue(Call& call, const InlineConstView& input, const InlineView& output,
             const detail::Residual& residual, Range rows) const;

 private:
  ConvMethod method_;
  InlineLayout weight_;
  std::shared_ptr<const Tables> weights_;
  KeptEpilogue epilogue_;
};

void run_conv(Call& call, const InlineConstView& input, const InlineConstView& weight,
              const InlineView& output, const detail::ConvSettings& settings,
              const Finishing& finishing);

/// For checked views that are on the GPU.
void queue_conv(Call& call, const InlineConstView& input, const InlineConstView& weight,
                const InlineView& output, const detail::ConvSettings& settings,
                const Finishing& finishing);

}  // namespace bandloom::gpu
