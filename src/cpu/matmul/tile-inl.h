// The register-tile kernel. An `Arithmetic` gives its types, its loads and its multiply-add.
#if defined(BANDLOOM_MATMUL_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_MATMUL_TILE_INL_H
#undef BANDLOOM_MATMUL_TILE_INL_H
#else
#define BANDLOOM_MATMUL_TILE_INL_H
#endif

#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/matmul/kernels.h"
#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

/// AVX2 alone has 16 registers.
inline constexpr size_t kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : kMaxTileVectors;

/// A stride may be negative.
template <class Byte>
HWY_INLINE Byte* row_at(Byte* first, size_t row, int64_t stride) {
  return first + static_cast<int64_t>(row) * stride;
}

/// The 4 bytes at `from` in every lane.
template <class D>
HWY_INLINE hn::Vec<D> broadcast(D d, const std::byte* from) {
  hn::TFromD<D> value;
  std::memcpy(&value, from, sizeof(value));
  return hn::Set(d, value);
}

template <class Arithmetic>
constexpr int64_t kVectorOfUnits = kSumLanes * format_of(Arithmetic::kDot).unit_bytes();

/// Holds a row of B in registers, and passes each value of A by it.
template <class Arithmetic, bool kFetches = true, class V, size_t kRows, size_t kVectors>
HWY_INLINE void step_in_panel(const std::byte* a, int64_t a_stride, const std::byte* b,
                              const std::byte* ahead, V (&sums)[kRows][kVectors]) {
  const hn::DFromV<V> d;
  decltype(Arithmetic::load_b(d, b)) units[kVectors];
  HWY_UNROLL(4)
  for (size_t v = 0; v < kVectors; ++v) {
    const int64_t at = v * kVectorOfUnits<Arithmetic>;
    units[v] = Arithmetic::load_b(d, b + at);
    if (kFetches && at % kCacheLine == 0) hwy::Prefetch(ahead + at);
  }
  HWY_UNROLL(12)
  for (size_t r = 0; r < kRows; ++r) {
    const auto value = Arithmetic::load_a(d, row_at(a, r, a_stride));
    HWY_UNROLL(4)
    for (size_t v = 0; v < kVectors; ++v) {
      sums[r][v] = Arithmetic::add_product(value, units[v], sums[r][v]);
    }
  }
}

/// The other way round.
template <class Arithmetic, class V, size_t kRows, size_t kVectors>
HWY_INLINE void step_across_panels(const std::byte* a, int64_t a_stride, const std::byte* b,
                                   int64_t panel_stride, V (&sums)[kRows][kVectors]) {
  const hn::DFromV<V> d;
  decltype(Arithmetic::load_a(d, a)) values[kRows];
  HWY_UNROLL(4)
  for (size_t r = 0; r < kRows; ++r) values[r] = Arithmetic::load_a(d, row_at(a, r, a_stride));
  HWY_UNROLL(16)
  for (size_t v = 0; v < kVectors; ++v) {
    const auto units = Arithmetic::load_b(
        d, b + v / kTileVectors * panel_stride + v % kTileVectors * kVectorOfUnits<Arithmetic>);
    HWY_UNROLL(4)
    for (size_t r = 0; r < kRows; ++r) {
      sums[r][v] = Arithmetic::add_product(values[r], units, sums[r][v]);
    }
  }
}

/// Of finished sums, which are the bits of floats that count in output levels.
HWY_INLINE IntegerVector level_of(IntegerVector sum, int32_t zero_point) {
  const Floats d;
  return hn::Add(nearest_capped(d, hn::BitCast(d, sum)), hn::Set(Integers(), zero_point));
}

template <size_t kVectors>
HWY_INLINE void store_levels(const IntegerVector (&sums)[kVectors], int32_t zero_point,
                             std::byte* out) {
  const auto level = [&](size_t v) BANDLOOM_INLINE_LAMBDA { return level_of(sums[v], zero_point); };
  const auto two = [&](size_t v) BANDLOOM_INLINE_LAMBDA {
    return hn::OrderedDemote2To(hn::ScalableTag<int16_t>(), level(v), level(v + 1));
  };
  constexpr size_t kInFours = kVectors / 4 * 4;
  HWY_UNROLL(4)
  for (size_t v = 0; v < kInFours; v += 4) {
    put(hn::OrderedDemote2To(hn::ScalableTag<uint8_t>(), two(v), two(v + 2)), out + v * kSumLanes,
        false);
  }
  if constexpr (kVectors % 4 >= 2) {
    put(hn::DemoteTo(hn::Rebind<uint8_t, hn::ScalableTag<int16_t>>(), two(kInFours)),
        out + kInFours * kSumLanes, false);
  }
  if constexpr (kVectors % 2 == 1) {
    put(hn::DemoteTo(hn::Rebind<uint8_t, Floats>(), level(kVectors - 1)),
        out + (kVectors - 1) * kSumLanes, false);
  }
}

template <class Arithmetic, class V, size_t kRows, size_t kVectors>
HWY_INLINE void sum_tile(const TileJob& job, int64_t tile, V (&sums)[kRows][kVectors]) {
  for_tile<kRows, kVectors>([&](size_t r, size_t v)
                                BANDLOOM_INLINE_LAMBDA { sums[r][v] = hn::Zero(hn::DFromV<V>()); });
  const std::byte* b = job.b + tile * job.next.b;
  const std::byte* ahead = job.ahead + tile * job.next.ahead;
  const int64_t a_offset = job.a_offset + tile * job.next.a_offset;
  const int64_t a_stride = job.a_stride;
  const int64_t b_stride = job.b_stride;
  const int64_t ahead_stride = job.ahead_stride;
  const int64_t a_bytes = 4 * job.steps;
  for (int64_t tap = 0; tap < job.taps; ++tap) {
    const std::byte* const a = job.a[tap] + a_offset;
    int64_t k = 0;
    if constexpr (kVectors == 1 && kRows > 4) {
      // So few multiply-adds cannot hide the counting of each step.
      for (const std::byte* at = a; k + 16 <= a_bytes;
           k += 16, at += 16, b += 4 * b_stride, ahead += 4 * ahead_stride) {
        step_in_panel<Arithmetic>(at, a_stride, b, ahead, sums);
        step_in_panel<Arithmetic, false>(at + 4, a_stride, b + b_stride, ahead, sums);
        step_in_panel<Arithmetic>(at + 8, a_stride, b + 2 * b_stride, ahead + 2 * ahead_stride,
                                  sums);
        step_in_panel<Arithmetic, false>(at + 12, a_stride, b + 3 * b_stride, ahead, sums);
      }
    }
    for (; k < a_bytes; k += 4, b += b_stride, ahead += ahead_stride) {
      if constexpr (kVectors > kTileVectors) {
        step_across_panels<Arithmetic>(a + k, a_stride, b, job.panel_stride, sums);
      } else {
        step_in_panel<Arithmetic>(a + k, a_stride, b, ahead, sums);
      }
    }
  }
}

/// A vector at a time, and of the last only `job.last_lanes`.
template <class V, size_t kRows, size_t kVectors, class Narrow>
HWY_INLINE void store_ragged(const TileJob& job, std::byte* out, const V (&sums)[kRows][kVectors],
                             const Narrow& narrowed) {
  const int64_t out_stride = job.out_stride;
  const int64_t last_lanes = job.last_lanes;
  for_tile<kVectors, kRows>([&](size_t v, size_t r) BANDLOOM_INLINE_LAMBDA {
    const auto stored = narrowed(sums[r][v]);
    std::byte* const to =
        row_at(out, r, out_stride) + v * kSumLanes * sizeof(hn::TFromV<decltype(stored)>);
    v + 1 < kVectors ? put(stored, to, false) : put_first(stored, to, last_lanes);
  });
}

/// With `kHalf`, the one vector is summed as half of one.
template <class Arithmetic, size_t kRows, size_t kVectors, bool kHalf = false>
void multiply_tiles(const TileJob& given) {
  // A copy, which no store can change.
  const TileJob job = given;
  using Sum = typename Arithmetic::Sum;
  const hn::ScalableTag<Sum> d;
  using V = hn::Vec<decltype(d)>;
  for (int64_t tile = 0; tile < job.tiles; ++tile) {
    V sums[kRows][kVectors];
    if constexpr (kHalf) {
      hn::Vec<hn::Half<decltype(d)>> halves[kRows][1];
      sum_tile<Arithmetic>(job, tile, halves);
      for_tile<kRows, 1>([&](size_t r, size_t) BANDLOOM_INLINE_LAMBDA {
        sums[r][0] = hn::ZeroExtendVector(d, halves[r][0]);
      });
    } else {
      sum_tile<Arithmetic>(job, tile, sums);
    }
    if (job.partial != nullptr) {
      const std::byte* const partial = job.partial + tile * job.next.partial;
      for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
        const auto* row = reinterpret_cast<const Sum*>(partial + r * job.partial_stride);
        sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, row + v * kSumLanes));
      });
    }
    if (job.finish != nullptr) {
      const int64_t column = job.column + tile * job.next.column;
      if constexpr (hwy::IsFloat<Sum>()) {
        finish_tile(*job.finish, column, sums);
      } else {
        finish_tile(*job.finish, column, sums, job.row_sums);
      }
    }
    std::byte* const out = job.out + tile * job.next.out;
    const int64_t out_stride = job.out_stride;
    const bool is_ragged = kVectors <= kTileVectors && job.last_lanes != 0;
    if constexpr (Arithmetic::kDot == Dot::bf16_pairs) {
      if (job.narrows && is_ragged) {
        store_ragged(job, out, sums,
                     [&](V v) BANDLOOM_INLINE_LAMBDA { return narrow<hwy::bfloat16_t>(d, v); });
        continue;
      }
      if (job.narrows) {
        for_tile<1, kRows>([&](size_t, size_t r) BANDLOOM_INLINE_LAMBDA {
          store(d, sums[r], reinterpret_cast<hwy::bfloat16_t*>(row_at(out, r, out_stride)), false);
        });
        continue;
      }
    } else if constexpr (Arithmetic::kDot == Dot::byte_quads) {
      if (job.narrows) {
        const int32_t zero_point = job.finish->out_zero_point;
        if (is_ragged) {
          store_ragged(job, out, sums, [&](V v) BANDLOOM_INLINE_LAMBDA {
            return hn::DemoteTo(hn::Rebind<uint8_t, Floats>(), level_of(v, zero_point));
          });
          continue;
        }
        for_tile<1, kRows>([&](size_t, size_t r) BANDLOOM_INLINE_LAMBDA {
          store_levels(sums[r], zero_point, row_at(out, r, out_stride));
        });
        continue;
      }
    }
    if (is_ragged) {
      store_ragged(job, out, sums, [](V v) BANDLOOM_INLINE_LAMBDA { return v; });
      continue;
    }
    for_tile<kVectors, kRows>([&](size_t v, size_t r) BANDLOOM_INLINE_LAMBDA {
      put(sums[r][v], row_at(out, r, out_stride) + v * kVectorBytes, false);
    });
  }
}

template <class Arithmetic, size_t... kShapes>
TileKernels collect_shapes(std::index_sequence<kShapes...> /*shapes*/) {
  TileKernels kernels{.lanes = kSumLanes, .vectors = kTileVectors};
  if (Arithmetic::kDot == Dot::bf16_pairs) kernels.narrow_type = DType::bf16;
  if (Arithmetic::kDot == Dot::byte_quads) kernels.narrow_type = DType::u8;
  const auto add = [&]<size_t kRows, size_t kVectors>() {
    if constexpr (kRows <= kTileRows || kVectors == 1) {
      kernels.by_shape[kVectors - 1][kRows - 1] = multiply_tiles<Arithmetic, kRows, kVectors>;
    }
    // Fewer rows wait for their sums either way.
    if constexpr (kVectors == 1 && kVectorBytes == 64 && kRows > 4) {
      kernels.by_half[kRows - 1] = multiply_tiles<Arithmetic, kRows, 1, true>;
    }
  };
  (add.template operator()<kShapes % kMostTileRows + 1, kShapes / kMostTileRows + 1>(), ...);
  kernels.across_panels = {multiply_tiles<Arithmetic, 1, kPanelsOfShortTile[0] * kTileVectors>,
                           multiply_tiles<Arithmetic, 2, kPanelsOfShortTile[1] * kTileVectors>,
                           multiply_tiles<Arithmetic, 3, kPanelsOfShortTile[2] * kTileVectors>};
  return kernels;
}

template <class Arithmetic>
const TileKernels& tile_kernels_of() {
  static const TileKernels kernels =
      collect_shapes<Arithmetic>(std::make_index_sequence<kMostTileRows * kTileVectors>());
  return kernels;
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
