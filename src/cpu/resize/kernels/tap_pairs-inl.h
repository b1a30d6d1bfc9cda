// What the u8 kernels share. They take taps in pairs, so that one instruction multiplies two
// samples by two weights and adds the products.
#if defined(BANDLOOM_RESIZE_TAP_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_RESIZE_TAP_PAIRS_INL_H
#undef BANDLOOM_RESIZE_TAP_PAIRS_INL_H
#else
#define BANDLOOM_RESIZE_TAP_PAIRS_INL_H
#endif

#include "cpu/resize/kernels/kernels.h"
#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

using Bytes = hn::ScalableTag<uint8_t>;
using Shorts = hn::ScalableTag<int16_t>;
using Ints = hn::ScalableTag<int32_t>;
using ByteVector = hn::Vec<Bytes>;
using ShortVector = hn::Vec<Shorts>;
using IntVector = hn::Vec<Ints>;

/// `= {}` would not do: on NEON, a vector's constructor leaves it undefined.
template <size_t kCount>
HWY_INLINE void set_to_zero(IntVector (&sums)[kCount]) {
  HWY_UNROLL(16)
  for (size_t i = 0; i < kCount; ++i) sums[i] = hn::Zero(Ints());
}

HWY_INLINE IntVector add_pairs(ShortVector samples, ShortVector weights, IntVector sums) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  return IntVector{_mm512_dpwssd_epi32(sums.raw, samples.raw, weights.raw)};
#else
  return hn::Add(sums, hn::WidenMulPairwiseAdd(Ints(), samples, weights));
#endif
}

/// The sums of pairs of bytes times the two 8-bit weights in each lane of `weights`.
HWY_INLINE ShortVector weigh_byte_pairs(ByteVector pairs, ShortVector weights) {
  return hn::SatWidenMulPairwiseAdd(Shorts(), pairs,
                                    hn::BitCast(hn::ScalableTag<int8_t>(), weights));
}

HWY_INLINE ShortVector broadcast_pair(const int16_t* weights) {
  int32_t pair = 0;
  hwy::CopyBytes<sizeof(pair)>(weights, &pair);
  return hn::BitCast(Shorts(), hn::Set(Ints(), pair));
}

/// Saturates and packs each 128-bit block of `a` and then of `b` into that block of the result.
template <class D, class V>
HWY_INLINE hn::Vec<D> pack_in_blocks(D d, V a, V b) {
  if constexpr (kVectorBytes == 16) {
    return hn::OrderedDemote2To(d, a, b);
  } else {
    return hn::ReorderDemote2To(d, a, b);
  }
}

/// The bytes of two taps side by side. In every 128-bit block, part i of 2 or 4 holds that part of
/// the block's bytes.
struct TapPair {
  ByteVector halves[2];

  HWY_INLINE TapPair(ByteVector a, ByteVector b)
      : halves{hn::InterleaveLower(Bytes(), a, b), hn::InterleaveUpper(Bytes(), a, b)} {}

  HWY_INLINE ShortVector quarter(int i) const {
    const Bytes d;
    return hn::BitCast(Shorts(), i % 2 == 0 ? hn::InterleaveLower(d, halves[i / 2], hn::Zero(d))
                                            : hn::InterleaveUpper(d, halves[i / 2], hn::Zero(d)));
  }
};

/// Calls `take(tap, next)` for each two taps. An odd last one is its own next, with a zero weight.
template <class Take>
HWY_INLINE void for_tap_pairs(int64_t count, const Take& take) {
  int64_t tap = 0;
  for (; tap + 1 < count; tap += 2) take(tap, tap + 1);
  if (tap < count) take(tap, tap);
}

/// Calls `step<n>(at, count, load_row)` for each n vectors of bytes in a row, `kMost` if it can. A
/// ragged end is covered by a vector that overlaps the one before, unless the row is shorter.
template <int kMost, class Step>
HWY_INLINE void for_byte_vectors(int64_t length, const Step& step) {
  if (length < kVectorBytes) {
    step.template operator()<1>(0, length, [&](const void* row, int64_t) HWY_ATTR {
      return load_first(Bytes(), static_cast<const uint8_t*>(row), length);
    });
    return;
  }
  const auto load_row = [](const void* row, int64_t from) BANDLOOM_INLINE_LAMBDA {
    return hn::LoadU(Bytes(), static_cast<const uint8_t*>(row) + from);
  };
  int64_t at = 0;
  for (; kMost > 1 && at + kMost * kVectorBytes <= length; at += kMost * kVectorBytes) {
    step.template operator()<kMost>(at, kMost * kVectorBytes, load_row);
  }
  for (; at < length; at += kVectorBytes) {
    step.template operator()<1>(std::min(at, length - kVectorBytes), kVectorBytes, load_row);
  }
}

/// One output of a band with 16-bit weights, and the rows that it reads.
struct ShortTaps {
  const void* const* rows;
  int64_t count;
  int64_t offset;

  HWY_INLINE ShortTaps(const RowJob& job, int64_t row) {
    const Taps& taps = job.y->taps[job.first_row + row];
    rows = job.src + (taps.first - job.first_position);
    count = taps.count;
    offset = taps.offset + job.first_row + row;
  }
};

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
