// Runs one wrapper of PTX on one warp, for the self-test.
#pragma once

#include "indexing.h"

namespace bandloom::gpu {

enum class Wrapper : uint8_t {
  widen_half,
  narrow_halves,
  narrow_bfloats,
  round_to_level,
  copy_async,
  load_matrices,
  multiply_halves,
  multiply_bfloats,
  multiply_bytes,
};

/// Registers of a lane. A product takes A, then B.
struct alignas(16) ProbeWords {
  uint32_t words[4];
};

/// The input is `ProbeWords[2][kWarp]`, and the output `ProbeWords[kWarp]`.
struct ProbeJob {
  Operands at;
  Wrapper wrapper = Wrapper::widen_half;
};

}  // namespace bandloom::gpu
