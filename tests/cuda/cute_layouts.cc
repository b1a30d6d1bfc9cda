// Compiles only if our layouts of fragments, which the emulator shares, are those of NVIDIA's CuTe.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>

#include "contract/fragments.h"

namespace bandloom::gpu {

// CuTe maps a lane and a value to an index, in which A's rows and B's columns run fastest.
template <class Instruction, int kInWord>
constexpr bool has_cutes_layouts() {
  using Traits = cute::MMA_Traits<Instruction>;
  bool agrees = true;
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < 4 * kInWord; ++value) {
      const Cell a = cell_of_a(lane, value / kInWord);
      const Cell b = cell_of_b(lane, value / kInWord);
      const Cell sum = cell_of_sum(lane, value);
      const int part = value % kInWord;
      agrees &=
          typename Traits::ALayout{}(lane, value) == a.row + kMmaRows * (a.column * kInWord + part);
      agrees &= value >= 2 * kInWord || typename Traits::BLayout{}(lane, value) ==
                                            b.column + kMmaColumns * (b.row * kInWord + part);
      agrees &=
          value >= 4 || typename Traits::CLayout{}(lane, value) == sum.row + kMmaRows * sum.column;
    }
  }
  return agrees;
}

static_assert(has_cutes_layouts<cute::SM80_16x8x16_F32F16F16F32_TN, 2>());
static_assert(has_cutes_layouts<cute::SM80_16x8x16_F32BF16BF16F32_TN, 2>());
static_assert(has_cutes_layouts<cute::SM80_16x8x32_S32U8S8S32_TN, 4>());

// These layouts count bits.
template <class Instruction>
constexpr bool loads_as_cute(bool transposes) {
  using Traits = cute::Copy_Traits<Instruction>;
  bool agrees = true;
  for (int lane = 0; lane < 32; ++lane) {
    for (int half = 0; half < 8; ++half) {
      const Cell from = cell_of_loaded(lane, half % 2, transposes);
      agrees &= typename Traits::DstLayout{}(lane, 16 * half) ==
                typename Traits::SrcLayout{}(half / 2 * 8 + from.row, 16 * from.column);
    }
  }
  return agrees;
}

static_assert(loads_as_cute<cute::SM75_U32x4_LDSM_N>(false));
static_assert(loads_as_cute<cute::SM75_U16x8_LDSM_T>(true));

}  // namespace bandloom::gpu
