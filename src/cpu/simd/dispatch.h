// Run-time choice among the copies of a function that `hwy/foreach_target.h` compiles.
#pragma once

#include <array>
#include <cstddef>

#include "bandloom/cpu.h"
#include "cpu/targets.h"

/// The copy of `FUNCTION` for `ISA`, which must be one of `cpu_info().isas`. In the order of `Isa`.
/// `avx512_vnni` shares the copy of `avx512`, which is not worth building twice for one kernel.
#define BANDLOOM_FOR_ISA(ISA, FUNCTION)                                                \
  (std::array<decltype(&HWY_STATIC_DISPATCH(FUNCTION)), 6>{                            \
      &HWY_STATIC_DISPATCH(FUNCTION), HWY_CHOOSE_NEON_WITHOUT_AES(FUNCTION),           \
      HWY_CHOOSE_AVX2(FUNCTION), HWY_CHOOSE_AVX3(FUNCTION), HWY_CHOOSE_AVX3(FUNCTION), \
      HWY_CHOOSE_AVX3_ZEN4(FUNCTION)}[static_cast<size_t>(ISA)])

/// For lambdas in kernels, which must be inlined to keep their vectors in registers.
#define BANDLOOM_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR
