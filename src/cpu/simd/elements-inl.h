// Loads and stores that convert between a stored element type and the type of the sums.
#if defined(BANDLOOM_SIMD_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_SIMD_ELEMENTS_INL_H
#undef BANDLOOM_SIMD_ELEMENTS_INL_H
#else
#define BANDLOOM_SIMD_ELEMENTS_INL_H
#endif

#include "cpu/simd/dispatch.h"

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Every target that we build has vectors of a fixed size, so they may be kept in arrays.
template <class D>
constexpr int64_t kLanes = HWY_MAX_LANES_D(D);
inline constexpr int64_t kVectorBytes = kLanes<hn::ScalableTag<uint8_t>>;

/// The widest vector whose bytes one instruction can permute freely.
#if HWY_TARGET == HWY_AVX3_ZEN4
using PermutableBytes = hn::ScalableTag<uint8_t>;
#else
using PermutableBytes = hn::Full128<uint8_t>;
#endif

/// a * b + c with one rounding, which matching torch needs where a sum cancels.
template <class V>
HWY_INLINE V mul_add(V a, V b, V c) {
#if HWY_TARGET == HWY_SSE2
  if constexpr (hwy::IsSame<hn::TFromV<V>, float>()) {
    // The product of two f32 is exact in f64.
    const auto lower = [](__m128 x, __m128 y, __m128 z) {
      return _mm_cvtpd_ps(_mm_cvtps_pd(x) * _mm_cvtps_pd(y) + _mm_cvtps_pd(z));
    };
    const auto upper = [](V v) { return _mm_movehl_ps(v.raw, v.raw); };
    return V{_mm_movelh_ps(lower(a.raw, b.raw, c.raw), lower(upper(a), upper(b), upper(c)))};
  }
#endif
  return hn::MulAdd(a, b, c);
}

template <class D, class V>
HWY_INLINE hn::Vec<D> widen(D d, V stored) {
  using Stored = hn::TFromV<V>;
  if constexpr (hwy::IsSame<Stored, hn::TFromD<D>>()) {
    return stored;
  } else if constexpr (hwy::IsUnsigned<Stored>()) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored));
#if HWY_TARGET == HWY_SSE2
  } else if constexpr (hwy::IsSame<Stored, hwy::float16_t>()) {
    // Highway's emulated promotion makes infinities and NaNs finite, from 2^16 up.
    const auto wide = hn::PromoteTo(d, stored);
    const auto is_special = hn::Ge(hn::Abs(wide), hn::Set(d, 0x1p16F));
    return hn::Or(wide, hn::IfThenElseZero(is_special, hn::Inf(d)));
#endif
  } else {
    return hn::PromoteTo(d, stored);
  }
}

/// Right for a saturating store of up to 16 bits, which makes a NaN 0.
template <class D>
HWY_INLINE auto nearest_capped(D d, hn::Vec<D> v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // x86's minimum passes on a NaN in its second operand, which then converts to the least integer.
  const auto capped = hn::Min(hn::Set(d, 0x1p16F), v).raw;
#if HWY_TARGET == HWY_AVX2
  return hn::Vec<hn::RebindToSigned<D>>{_mm256_cvtps_epi32(capped)};
#else
  return hn::Vec<hn::RebindToSigned<D>>{_mm512_cvtps_epi32(capped)};
#endif
#else
  return hn::NearestInt(hn::IfThenElse(hn::Gt(v, hn::Set(d, -0x1p16F)),
                                       hn::Min(v, hn::Set(d, 0x1p16F)), hn::Set(d, -0x1p16F)));
#endif
}

/// Rounds to nearest even; integers saturate.
template <class Stored, class D>
HWY_INLINE auto narrow(D d, hn::Vec<D> v) {
  const hn::Rebind<Stored, D> stored;
  if constexpr (hwy::IsSame<Stored, hn::TFromD<D>>()) {
    return v;
  } else if constexpr (hwy::IsUnsigned<Stored>()) {
    return hn::DemoteTo(stored, nearest_capped(d, v));
  } else {
    return hn::DemoteTo(stored, v);
  }
}

/// Rounds to nearest even. A NaN must be quiet; with `kShortNans`, its lower half must be zeros
/// too, as in sums of bf16.
template <bool kShortNans = false, class D, class V>
HWY_INLINE hn::Vec<D> narrow_two_to_bf16(D d, V first, V second) {
#if HWY_TARGET == HWY_AVX2
  // Rounding the upper halves by the lower ones, 16 at a time, takes a third fewer instructions.
  const hn::RebindToUnsigned<D> du;
  const hn::RebindToSigned<D> di;
  const hn::Repartition<uint64_t, D> quads;
  const auto halves_apart = [&](V v) BANDLOOM_INLINE_LAMBDA {
    const hn::Repartition<uint8_t, D> bytes;
    const auto order =
        hn::Dup128VecFromValues(bytes, 0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    return hn::BitCast(quads, hn::TableLookupBytes(hn::BitCast(bytes, v), order));
  };
  const auto a = halves_apart(first);
  const auto b = halves_apart(second);
  const auto lower = hn::BitCast(du, hn::InterleaveLower(quads, a, b));
  const auto upper = hn::BitCast(du, hn::InterleaveUpper(quads, a, b));
  const auto even_breaks_tie = hn::SaturatedSub(lower, hn::AndNot(upper, hn::Set(du, 1)));
  const auto carry = hn::BitCast(di, hn::ShiftRight<15>(even_breaks_tie));
  // Saturation and the maximum keep a NaN of either sign from wrapping around.
  auto rounded = hn::BitCast(du, hn::SaturatedAdd(hn::BitCast(di, upper), carry));
  if (!kShortNans) rounded = hn::Max(rounded, upper);
  return hn::BitCast(d, hn::Per4LaneBlockShuffle<3, 1, 2, 0>(hn::BitCast(quads, rounded)));
#else
  return hn::OrderedDemote2To(d, first, second);
#endif
}

template <class D, class Stored>
HWY_INLINE hn::Vec<D> load(D d, const Stored* from) {
  return widen(d, hn::LoadU(hn::Rebind<Stored, D>(), from));
}

/// Reads `count` elements, at most a vector's; the other lanes are 0.
template <class D, class Stored>
HWY_INLINE hn::Vec<D> load_first(D d, const Stored* from, int64_t count) {
  const hn::Rebind<Stored, D> stored;
  const hn::RebindToUnsigned<decltype(stored)> bits;
  const auto* raw = reinterpret_cast<const hn::TFromD<decltype(bits)>*>(from);
  return widen(d, hn::BitCast(stored, hn::LoadN(bits, raw, static_cast<size_t>(count))));
}

template <class D, class Stored>
HWY_NOINLINE hn::Vec<D> load_before_start(D d, const Stored* row, int64_t at, int64_t size) {
  HWY_ALIGN Stored lanes[kLanes<D>] = {};
  const int64_t count = HWY_MIN(size, at + kLanes<D>);
  if (count > 0) hwy::CopyBytes(row, lanes - at, static_cast<size_t>(count) * sizeof(Stored));
  return load(d, lanes);
}

/// The vector at `row + at`, with 0 in the lanes outside [0, size), which are not read.
template <class D, class Stored>
HWY_INLINE hn::Vec<D> load_clipped(D d, const Stored* row, int64_t at, int64_t size) {
  if (HWY_UNLIKELY(at < 0)) return load_before_start(d, row, at, size);
  return load_first(d, row + HWY_MIN(at, size), HWY_MAX(size - at, 0));
}

/// Stores a vector as it is. With `stream`, past the cache, and `to` must be aligned.
template <class V, class Stored>
HWY_INLINE void put(V v, Stored* to, bool stream) {
  const hn::Repartition<uint8_t, hn::DFromV<V>> bytes;
  auto* raw = reinterpret_cast<uint8_t*>(to);
#if HWY_ARCH_X86
  if constexpr (kLanes<decltype(bytes)> >= 16) {
    if (stream) return hn::Stream(hn::BitCast(bytes, v), bytes, raw);
  }
#else
  (void)stream;
#endif
  hn::StoreU(hn::BitCast(bytes, v), bytes, raw);
}

template <class V, class Stored>
HWY_INLINE void put_first(V v, Stored* to, int64_t count) {
  const hn::RebindToUnsigned<hn::DFromV<V>> bits;
  hn::StoreN(hn::BitCast(bits, v), bits, reinterpret_cast<hn::TFromD<decltype(bits)>*>(to),
             static_cast<size_t>(count));
}

/// Narrows and stores `kCount` consecutive vectors, in stores as wide as they fill.
template <class D, class Stored, size_t kCount>
HWY_INLINE void store(D d, const hn::Vec<D> (&v)[kCount], Stored* to, bool stream) {
  const hn::Repartition<Stored, D> full;
  if constexpr (sizeof(Stored) == 1 && kCount == 4) {
    const hn::Repartition<int16_t, D> half;
    const auto pack = [&](size_t i) BANDLOOM_INLINE_LAMBDA {
      return hn::OrderedDemote2To(half, nearest_capped(d, v[i]), nearest_capped(d, v[i + 1]));
    };
    put(hn::OrderedDemote2To(full, pack(0), pack(2)), to, stream);
  } else if constexpr (sizeof(Stored) == 2 && kCount % 2 == 0) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCount; i += 2) {
      Stored* const pair = to + i * kLanes<D>;
      if constexpr (hwy::IsSame<Stored, hwy::bfloat16_t>()) {
        put(narrow_two_to_bf16(full, v[i], v[i + 1]), pair, stream);
      } else {
        put(hn::Combine(full, narrow<Stored>(d, v[i + 1]), narrow<Stored>(d, v[i])), pair, stream);
      }
    }
  } else {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCount; ++i) put(narrow<Stored>(d, v[i]), to + i * kLanes<D>, stream);
  }
}

/// The elements of a row that fill whole cache lines, and so may be streamed; empty if none.
struct WholeLines {
  int64_t begin = 0;
  int64_t end = 0;

  template <class Stored>
  static HWY_INLINE WholeLines of(const Stored* row, int64_t size) {
    constexpr auto kPerLine = static_cast<int64_t>(64 / sizeof(Stored));
    const auto address = reinterpret_cast<uintptr_t>(row);
    const auto begin = static_cast<int64_t>(-address % 64 / sizeof(Stored));
    if (address % sizeof(Stored) != 0 || size < begin + kPerLine) return {};
    return {begin, begin + (size - begin) / kPerLine * kPerLine};
  }
};

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
