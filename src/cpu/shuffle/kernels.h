// The contract between the permutation planner and its kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "bandloom/cpu.h"
#include "ops/shuffle.h"

namespace bandloom::detail {

struct Offsets {
  int64_t in = 0;
  int64_t out = 0;
};

/// One vector of the output, picked from `windows` vectors of the input.
struct MixedVector {
  int64_t out = 0;
  int64_t windows = 0;
};

/// A tile is a few units at `offsets`, repeated along a long loop.
struct Tile {
  int64_t unit = 0;  // bytes that stay together
  std::vector<Offsets> offsets = {};
  Loop along = {};

  // For `mix`: the vectors of `group` steps along. Each window has an offset and a vector of byte
  // indices, in which `kUnusedByte` leaves a byte to another window.
  int64_t group = 0;
  std::vector<MixedVector> vectors = {};
  std::vector<int64_t> window_offsets = {};
  std::vector<uint8_t> window_indices = {};
};

inline constexpr uint8_t kUnusedByte = 0x80;

/// Copies `rows.size` tiles. `stream` is given only where every vector is aligned.
using ShuffleKernel = void (*)(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst,
                               bool stream);

struct ShuffleKernels {
  int64_t vector_bytes = 0;
  int64_t permute_bytes = 0;

  // By log2 of the unit. `weave` has an input that is contiguous along the long loop, and offsets
  // that are contiguous in the output; `unweave` is the reverse.
  /// 2, 3 or 4 offsets, and at least 16 bytes along.
  std::array<std::array<ShuffleKernel, 3>, 4> weave{};
  std::array<std::array<ShuffleKernel, 3>, 4> unweave{};
  /// At least 16 bytes both ways.
  std::array<ShuffleKernel, 4> weave_squares{};
  std::array<ShuffleKernel, 4> unweave_squares{};

  ShuffleKernel mix = nullptr;
  ShuffleKernel copy_units = nullptr;
};

const ShuffleKernels& shuffle_kernels(Isa isa);

}  // namespace bandloom::detail
