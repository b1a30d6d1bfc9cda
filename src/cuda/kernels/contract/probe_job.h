// Runs one wrapper of PTX on one warp, for the self-test.
#pragma once

#include "indexing.h"

namespace bandloom::gpu {

enum class Wrapper : uint8_t {
  widen_half,
  narrow_halves,
  narrow_bfloats,
  round_to_level,
  move_pointer,
  copy_async,
  from_lane,
  load_matrices,
  load_transposed,
  multiply_halves,
  multiply_bfloats,
  multiply_bytes,
  multiply_sparse_halves,
  multiply_sparse_bfloats,
};

/// Registers of a lane. A product takes A, then B, then the metadata.
struct alignas(16) ProbeWords {
  uint32_t words[4];
};

/// The input is `ProbeWords[3][kWarp]`, and the output `ProbeWords[kWarp]`.
struct ProbeJob {
  Operands at;
  Wrapper wrapper = Wrapper::widen_half;
};

}  // namespace bandloom::gpu
