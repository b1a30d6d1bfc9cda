// Transposes between rows and lanes. A vector is loaded in 128-bit blocks from several rows, so
// only shuffles inside a block remain, which are cheap on every instruction set.
#if defined(BANDLOOM_SIMD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_SIMD_TRANSPOSE_INL_H
#undef BANDLOOM_SIMD_TRANSPOSE_INL_H
#else
#define BANDLOOM_SIMD_TRANSPOSE_INL_H
#endif

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

template <class T>
constexpr int64_t kBlockLanes = 16 / sizeof(T);

/// The vector whose 128-bit block b is `block(b)`.
template <class D, class Block>
HWY_INLINE hn::Vec<D> join_blocks(D d, const Block& block) {
  auto v = hn::ResizeBitCast(d, block(0));
  if constexpr (kVectorBytes >= 32) v = hn::InsertBlock<1>(v, block(1));
  if constexpr (kVectorBytes >= 64)
    v = hn::InsertBlock<3>(hn::InsertBlock<2>(v, block(2)), block(3));
  return v;
}

/// Calls `take(b, block)` for each 128-bit block of `v`.
template <class V, class Take>
HWY_INLINE void split_blocks(V v, const Take& take) {
  take(0, hn::ExtractBlock<0>(v));
  if constexpr (sizeof(V) >= 32) take(1, hn::ExtractBlock<1>(v));
  if constexpr (sizeof(V) >= 64) {
    take(2, hn::ExtractBlock<2>(v));
    take(3, hn::ExtractBlock<3>(v));
  }
}

/// Transposes the square that each block position forms across the vectors.
template <class D, size_t kSide>
HWY_INLINE void transpose_in_blocks(D d, hn::Vec<D> (&v)[kSide]) {
  HWY_UNROLL(4)
  for (size_t round = 1; round < kSide; round *= 2) {
    hn::Vec<D> next[kSide];
    HWY_UNROLL(8)
    for (size_t i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(d, v[i], v[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (size_t i = 0; i < kSide; ++i) v[i] = next[i];
  }
}

/// Lane i is the total of vector i. Every lane adds in the same order.
template <class D>
HWY_INLINE auto totals(D d, hn::Vec<D> (&v)[4]) {
  transpose_in_blocks(d, v);
  auto total = hn::Zero(hn::Full128<hn::TFromD<D>>());
  split_blocks(hn::Add(hn::Add(v[0], v[1]), hn::Add(v[2], v[3])),
               [&](int64_t, auto block) BANDLOOM_INLINE_LAMBDA { total = hn::Add(total, block); });
  return total;
}

/// Column `begin + j` of as many rows as a vector has lanes becomes vector j of `columns`. Reads
/// nothing from `end` on, and writes up to a block's worth of vectors too many.
template <class T>
HWY_INLINE void rows_to_lanes(const T* const* rows, int64_t begin, int64_t end, T* columns) {
  const hn::ScalableTag<T> d;
  const hn::Full128<T> block;
  constexpr int64_t kSide = kBlockLanes<T>;
  const auto square = [&](const auto& load_block) BANDLOOM_INLINE_LAMBDA {
    hn::Vec<decltype(d)> v[kSide];
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) {
      v[i] = join_blocks(
          d, [&](int64_t b) BANDLOOM_INLINE_LAMBDA { return load_block(rows[b * kSide + i]); });
    }
    transpose_in_blocks(d, v);
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) hn::Store(v[i], d, columns + i * kLanes<decltype(d)>);
    columns += kSide * kLanes<decltype(d)>;
  };
  int64_t at = begin;
  for (; at + kSide <= end; at += kSide) {
    square([&](const T* row) BANDLOOM_INLINE_LAMBDA { return hn::LoadU(block, row + at); });
  }
  if (at < end) {
    square([&](const T* row) HWY_ATTR { return load_first(block, row + at, end - at); });
  }
}

/// The inverse. Writes up to a block's worth of elements past `end`.
template <class T>
HWY_INLINE void lanes_to_rows(const T* columns, int64_t begin, int64_t end, T* const* rows) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kSide = kBlockLanes<T>;
  for (int64_t at = begin; at < end; at += kSide, columns += kSide * kLanes<decltype(d)>) {
    hn::Vec<decltype(d)> v[kSide];
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) v[i] = hn::Load(d, columns + i * kLanes<decltype(d)>);
    transpose_in_blocks(d, v);
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide; ++i) {
      split_blocks(v[i], [&](int64_t b, auto block) BANDLOOM_INLINE_LAMBDA {
        hn::StoreU(block, hn::Full128<T>(), rows[b * kSide + i] + at);
      });
    }
  }
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
