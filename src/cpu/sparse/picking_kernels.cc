// For masks with few bits: picks the x that a word's values need, instead of expanding the values.
// That takes byte compression and a permute of 64 halves, so it is for one target.
#include <algorithm>
#include <array>
#include <bit>

#include "cpu/simd/dispatch.h"
#include "cpu/sparse/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse/picking_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3_ZEN4
// A vector takes this many values of each of two rows.
constexpr int64_t kPicked = 16;
constexpr int64_t kValuesAhead = 256;

using Halves = hn::Full512<uint16_t>;

HWY_INLINE __m128i first_positions(uint64_t mask) {
  auto positions = hn::Iota(hn::Full512<uint8_t>(), 0).raw;
  asm("vpcompressb %0, %0%{%1%}" : "+v"(positions) : "Yk"(mask));
  return _mm512_castsi512_si128(positions);
}

template <bool kPairs, size_t kColumns>
struct TwoRows {
  const uint64_t* masks[2];
  const uint16_t* values[2];
  // With pairs, each row has half of the first.
  FloatVector sums[kColumns][2];

  HWY_INLINE void add_picked(const __m512i (&x)[kColumns][2], uint64_t first, uint64_t second,
                             int64_t first_count, int64_t second_count) {
    const __m512i positions =
        _mm512_cvtepu8_epi16(_mm256_set_m128i(first_positions(second), first_positions(first)));
    const uint32_t used = _bzhi_u32(~0U, first_count) | _bzhi_u32(~0U, second_count) << kPicked;
    const hn::Full256<uint16_t> half;
    const auto both = hn::Combine(Halves(), hn::LoadU(half, values[1]), hn::LoadU(half, values[0]));
    const hn::Vec<Halves> weights{_mm512_maskz_mov_epi16(used, both.raw)};
    values[0] += first_count;
    values[1] += second_count;
    HWY_UNROLL(4)
    for (size_t c = 0; c < kColumns; ++c) {
      const hn::Vec<Halves> picked{_mm512_permutex2var_epi16(x[c][0], positions, x[c][1])};
      if constexpr (kPairs) {
        const hn::Full512<hwy::bfloat16_t> d;
        sums[c][0] = add_bf16_pairs(hn::BitCast(d, weights), hn::BitCast(d, picked), sums[c][0]);
      } else {
        const hn::Full512<hwy::float16_t> d;
        const auto a = hn::BitCast(d, weights);
        const auto b = hn::BitCast(d, picked);
        const Floats wide;
        sums[c][0] =
            hn::MulAdd(hn::PromoteLowerTo(wide, a), hn::PromoteLowerTo(wide, b), sums[c][0]);
        sums[c][1] =
            hn::MulAdd(hn::PromoteUpperTo(wide, a), hn::PromoteUpperTo(wide, b), sums[c][1]);
      }
    }
  }

  HWY_INLINE void add_word(const __m512i (&x)[kColumns][2], int64_t word) {
    uint64_t first = masks[0][word];
    uint64_t second = masks[1][word];
    while (HWY_UNLIKELY(std::popcount(first) > kPicked || std::popcount(second) > kPicked)) {
      add_picked(x, first, second, std::min<int64_t>(std::popcount(first), kPicked),
                 std::min<int64_t>(std::popcount(second), kPicked));
      first = _pdep_u64(~uint64_t{0} << kPicked, first);
      second = _pdep_u64(~uint64_t{0} << kPicked, second);
    }
    add_picked(x, first, second, std::popcount(first), std::popcount(second));
  }

  HWY_INLINE float total(size_t column, int64_t row) const {
    if constexpr (!kPairs) return hn::ReduceSum(Floats(), sums[column][row]);
    const hn::Half<Floats> half;
    return hn::ReduceSum(half, row == 0 ? hn::LowerHalf(half, sums[column][0])
                                        : hn::UpperHalf(half, sums[column][0]));
  }
};

template <bool kPairs, size_t kColumns>
void multiply_picked(const RegisterJob& job) {
  const SparseStorage& storage = *job.storage;
  const int64_t words = storage.words_per_row();
  const ConstMatrix x = job.x;
  for (int64_t step = 0; step < job.length; ++step) {
    TwoRows<kPairs, kColumns> pairs[kStreams / 2];
    int64_t rows[kStreams];
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kStreams; ++i) {
      rows[i] = std::min(job.row + i * job.spacing + step, job.end - 1);
      pairs[i / 2].masks[i % 2] = storage.mask_of(rows[i]);
      pairs[i / 2].values[i % 2] =
          reinterpret_cast<const uint16_t*>(storage.values.data()) + storage.offsets[rows[i]];
    }
    for_tile<kColumns, kStreams>([&](size_t c, size_t i) BANDLOOM_INLINE_LAMBDA {
      pairs[i / 2].sums[c][i % 2] = hn::Zero(Floats());
    });
    for (int64_t word = 0; word < words; ++word) {
      __m512i factors[kColumns][2];
      for_tile<kColumns, 2>([&](size_t c, size_t i) BANDLOOM_INLINE_LAMBDA {
        factors[c][i] =
            _mm512_load_si512(x.data + c * x.row_stride + (2 * word + i) * kVectorBytes);
      });
      HWY_UNROLL(2)
      for (auto& pair : pairs) {
        for (const uint16_t* next : pair.values) hwy::Prefetch(next + kValuesAhead);
        pair.add_word(factors, word);
      }
    }
    for_tile<kColumns, kStreams>([&](size_t c, size_t i) BANDLOOM_INLINE_LAMBDA {
      reinterpret_cast<float*>(job.sums.from(c, 0).data)[rows[i] - job.row] =
          pairs[i / 2].total(c, i % 2);
    });
  }
}

template <bool kPairs>
RegisterKernels collect_picking() {
  return {4,
          {multiply_picked<kPairs, 1>, multiply_picked<kPairs, 2>, multiply_picked<kPairs, 3>,
           multiply_picked<kPairs, 4>}};
}
#endif

RegisterKernels choose_picking([[maybe_unused]] DType dtype) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  return dtype == DType::bf16 ? collect_picking<true>() : collect_picking<false>();
#else
  return {};
#endif
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

RegisterKernels picking_kernels(Isa isa, DType dtype) {
  return BANDLOOM_FOR_ISA(isa, choose_picking)(dtype);
}

}  // namespace bandloom::detail
#endif
