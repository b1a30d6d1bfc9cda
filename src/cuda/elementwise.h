// Element-wise chains, pools and pads, of views that are on the GPU.
#pragma once

#include <array>
#include <span>

#include "cuda/call.h"

namespace bandloom::gpu {

/// Without data, its operand is `scalar`.
struct Link {
  Step step;
  InlineConstView operand = {};
  float scalar = 0;
};

/// `out` has up to four axes. Operands have its rank, and broadcast to it. The first link takes
/// one.
void queue_pointwise(Call& call, const InlineView& out, std::span<const Link> links);

struct PoolAxis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

struct Pool {
  Pooling pooling = Pooling::copy;
  PaddingMode mode = PaddingMode::zeros;
  float fill = 0;
  std::array<PoolAxis, 3> axes = {};  ///< channels, rows and columns
};

/// Makes these rows of an (N, C, H, W) output.
void queue_pool(Call& call, const InlineConstView& input, const InlineView& output,
                const Pool& pool, Range rows);

PictureStrides picture_strides(const InlineLayout& layout);

/// Throws UnsupportedError if an index of its padded input would exceed 31 bits.
Window checked_window(int64_t size, const PoolAxis& axis, Range positions);

}  // namespace bandloom::gpu
