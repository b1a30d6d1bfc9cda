// The kernels that only convolution has. Its products are matmul's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "bandloom/cpu.h"
#include "bandloom/tensor.h"
#include "cpu/simd/finish.h"

namespace bandloom::detail {

/// Each of `width` values per pixel times its own weights. A width below a vector's is
/// read and written as a whole vector.
struct DepthwiseJob {
  const std::byte* const* taps = nullptr;
  Range used_taps = {};         ///< the others read rows of zeros
  int64_t first_fresh_tap = 0;  ///< the row before has not read these
  int64_t in_stride = 0;        ///< per step
  Range inside = {};            ///< the steps that may be read; the others are zeros
  const float* weights = nullptr;
  int64_t weight_stride = 0;  ///< floats per tap
  int64_t width = 0;
  int64_t pixels = 0;
  int64_t channels = 0;  ///< the period of `finish` across the width
  bool to_integers = false;
  bool narrows = false;  ///< stores the type of the input, not sums
  Finish finish;
  std::byte* out = nullptr;
  int64_t out_stride = 0;
};

using DepthwiseKernel = void (*)(const DepthwiseJob& job);

/// The taps come in rows of 1, 3, 5 or 7, each a step after the one before. Outputs are `stride`
/// steps apart, which is 1 or, for rows of several taps, 2.
struct DepthwiseRows {
  int64_t taps = 1;
  int64_t stride = 1;
};
/// For an `input` of f32, f16 or bf16.
DepthwiseKernel depthwise_kernel(Isa isa, DType input, DepthwiseRows rows);

/// F(4×4, 3×3): a tile of 4×4 outputs from 6×6 inputs takes 36 products instead of 144.
inline constexpr int64_t kWinogradTile = 4;
inline constexpr int64_t kWinogradSide = 6;
inline constexpr int64_t kWinogradPlanes = kWinogradSide * kWinogradSide;

/// Transformed values: plane, then tile, then channel. Channels go in whole vectors.
struct WinogradPlanes {
  std::byte* data = nullptr;
  int64_t plane_stride = 0;
  int64_t tile_stride = 0;
  int64_t tiles = 0;  ///< side by side
  int64_t channels = 0;
};

struct WinogradKernels {
  /// Weight (y, x) of channel i is `taps[(3 * y + x) * count + i]`. It fills one tile.
  void (*weights)(const float* taps, int64_t count, const WinogradPlanes& to) = nullptr;
  void (*input)(const std::byte* const* rows, int64_t pixel_stride,
                const WinogradPlanes& to) = nullptr;
  void (*output)(const WinogradPlanes& from, const Finish& finish, std::byte* const* rows,
                 int64_t pixel_stride) = nullptr;
};

WinogradKernels winograd_kernels(Isa isa);

}  // namespace bandloom::detail
