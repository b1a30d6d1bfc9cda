// 2-D convolution and its transpose, as torch defines them, over (N, C, H, W) with any strides.
//
// The weight is (C_out, C_in / groups, KH, KW), or (C_in, C_out / groups, KH, KW) when transposed.
// The types are those of `matmul`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "bandloom/epilogue.h"
#include "bandloom/executor.h"
#include "bandloom/option_names.h"
#include "bandloom/pixel_shuffle.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {
class WeightStore;
struct BoundConv;
}  // namespace bandloom::detail

#pragma GCC visibility push(default)
namespace bandloom {

enum class PaddingMode : uint8_t { zeros, reflect, replicate, circular };

using HeightWidth = std::array<int64_t, 2>;

struct ConvOptions {
  HeightWidth stride = {1, 1};
  HeightWidth padding_before = {0, 0};
  HeightWidth padding_after = {0, 0};
  HeightWidth dilation = {1, 1};
  int64_t groups = 1;
  /// Zeros are real ones: integer inputs are padded with their zero point.
  PaddingMode padding_mode = PaddingMode::zeros;

  /// Padding then crops the output, and `output_padding` lengthens its end.
  bool transposed = false;
  HeightWidth output_padding = {0, 0};

  /// Stores the result pixel-shuffled by this factor. The bias and the slopes belong to the
  /// channels before the shuffle, and a residual has the shape after it.
  int64_t shuffle = 1;
  ShuffleOrder shuffle_order = ShuffleOrder::crd;

  Epilogue epilogue = {};
  /// Lets the planner choose Winograd's method, which rounds more and spreads a NaN over its tile.
  bool winograd = true;
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
};

/// A copy of a constant weight. It is packed on its first use by each method, and keeps those
/// packings. Cheap to copy, and safe to share between threads.
class PackedConv {
 public:
  explicit PackedConv(const ConstView& weight);

  DType dtype() const;
  Dims shape() const;
  /// Of the copy and of the packings so far.
  size_t byte_count() const;
  /// Writes the weight that it was made from. `weight` has its type and shape.
  void unpack(const View& weight) const;

 private:
  friend const detail::WeightStore& store_of(const PackedConv& weight) { return *weight.store_; }
  std::shared_ptr<const detail::WeightStore> store_;
};

/// The shape of the result. Throws Error if the options do not suit the shapes.
Dims conv2d_shape(const Dims& input, const Dims& weight, const ConvOptions& options);

/// `residual` has the output's shape and a floating-point type. It may be `output` itself.
void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const ConvOptions& options = {}, const std::optional<ConstView>& residual = {});
void conv2d(const ConstView& input, const PackedConv& weight, const View& output,
            const ConvOptions& options = {}, const std::optional<ConstView>& residual = {});

/// Immutable, cheap to copy, and safe to run from several threads with a workspace each.
class ConvPlan {
 public:
  /// The plan keeps the weight, packed.
  ConvPlan(const Layout& input, const ConstView& weight, const Layout& output,
           const ConvOptions& options);
  ConvPlan(const Layout& input, const PackedConv& weight, const Layout& output,
           const ConvOptions& options);

  /// The bytes that `run` needs, at any alignment.
  size_t workspace_size() const;
  int max_workers() const;
  std::string explain() const;

  /// Allocates nothing. The views have the planned types and shapes, and any strides.
  void run(const ConstView& input, const View& output, std::span<std::byte> workspace,
           Executor& executor = default_executor(),
           const std::optional<ConstView>& residual = {}) const;

  /// The part of the input that `output_region` reads, with all its channels.
  Region input_region(const Region& output_region) const;

  /// Computes one region, with the bits that `run` gives it. `input` holds just
  /// `input_region(output_region)`; `output` and `residual` hold just `output_region`.
  void run_region(const Region& output_region, const ConstView& input, const View& output,
                  std::span<std::byte> workspace, Executor& executor = default_executor(),
                  const std::optional<ConstView>& residual = {}) const;

 private:
  std::shared_ptr<const detail::BoundConv> bound_;
  std::optional<PackedConv> weight_;
};

}  // namespace bandloom
#pragma GCC visibility pop
