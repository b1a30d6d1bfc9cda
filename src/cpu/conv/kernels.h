// The kernels that only convolution has. Its products are matmul's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "bandloom/cpu.h"
#include "cpu/simd/finish.h"

namespace bandloom::detail {

/// Each of `width` values per pixel times its own weights. A width below a vector's is
/// read and written as a whole vector.
struct DepthwiseJob {
  const std::byte* const* taps = nullptr;
  int64_t tap_count = 0;
  int64_t in_stride = 0;  ///< per pixel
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
/// For an `input` of f32, f16 or bf16. Unless `row_taps` is 0, the taps come in rows of that many,
/// each `in_stride` after the one before.
DepthwiseKernel depthwise_kernel(Isa isa, DType input, int64_t row_taps);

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
