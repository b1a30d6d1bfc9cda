// Turns a tile of masks and values into a dense tile, or into lists of indices.
#include <algorithm>

#include "cpu/simd/dispatch.h"
#include "cpu/sparse/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse/mask_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/sparse/expand-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class Weights>
void expand_tile(const MaskTile& given, Matrix to) {
  using Stored = typename Weights::Stored;
  constexpr int64_t kPiece = kLanes<typename Weights::Factors>;
  const MaskTile tile = given;
  const auto* const all = reinterpret_cast<const Stored*>(tile.values);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const uint64_t* const mask = tile.masks + row * tile.mask_stride;
    const Stored* values = all + tile.entries[row];
    std::byte* out = to.from(row, 0).data;
    hwy::Prefetch(mask + tile.rows * tile.mask_stride);
    for (int64_t word = 0; word < tile.words; ++word) {
      HWY_UNROLL(4)
      for (int64_t piece = 0; piece < kWordBits / kPiece; ++piece, out += kVectorBytes) {
        const uint32_t bits = mask_piece<kPiece>(mask + word, piece);
        put(Weights::expand(bits, values), out, false);
        values += count_bits(bits);
      }
    }
    tile.entries[row] = values - all;
  }
}

// Lists the positions of the set bits, and returns the end of the list.
HWY_INLINE uint16_t* list_bits(const uint64_t* mask, int64_t words, int64_t usual, uint16_t* to) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  const hn::Full512<uint8_t> bytes;
  const hn::Full256<uint16_t> d;
  auto first = hn::Zero(d);
  for (int64_t word = 0; word < words; ++word, first = hn::Add(first, hn::Set(d, kWordBits))) {
    auto positions = hn::Iota(bytes, 0).raw;
    asm("vpcompressb %0, %0%{%1%}" : "+v"(positions) : "Yk"(mask[word]));
    const int64_t count = std::popcount(mask[word]);
    for (int64_t at = 0;; positions = _mm512_alignr_epi32(positions, positions, 4)) {
      const hn::Vec128<uint8_t> lowest{_mm512_castsi512_si128(positions)};
      hn::StoreU(hn::Add(hn::PromoteTo(d, lowest), first), d, to + at);
      at += kLanes<decltype(d)>;
      if (at >= std::max(count, usual)) break;
    }
    to += count;
  }
#else
  const hn::Full128<uint16_t> d;
  auto first = hn::Zero(d);
  for (int64_t word = 0; word < words; ++word) {
    if (usual <= 8 && std::popcount(mask[word]) <= 8) {
      uint64_t bits = mask[word];
      HWY_UNROLL(8)
      for (int64_t i = 0; i < 8; ++i, bits &= bits - 1) {
        to[i] = word * kWordBits + std::countr_zero(bits);
      }
      to += std::popcount(mask[word]);
      first = hn::Add(first, hn::Set(d, kWordBits));
      continue;
    }
    HWY_UNROLL(8)
    for (int64_t piece = 0; piece < 8; ++piece, first = hn::Add(first, hn::Set(d, 8))) {
      const uint32_t bits = mask_piece<8>(mask + word, piece);
      hn::StoreU(hn::Add(hn::Load(d, kPlaces<1>[bits].data()), first), d, to);
      to += count_bits(bits);
    }
  }
#endif
  return to;
}

template <class Stored>
int64_t decode_tile(const MaskTile& given, int64_t first_row, int64_t usual,
                    const IndexLists& lists) {
  const Floats d;
  const MaskTile tile = given;
  const IndexLists to = lists;
  int64_t total = 0;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const uint64_t* const mask = tile.masks + row * tile.mask_stride;
    const auto* const values = reinterpret_cast<const Stored*>(tile.values) + tile.entries[row];
    uint16_t* const indices = to.indices + total;
    const int64_t count = list_bits(mask, tile.words, usual, indices) - indices;
    // These are for the tile to the right.
    hwy::Prefetch(mask + tile.words + 7);
    for (int64_t at = 0; at < count; at += 2 * kSumLanes) {
      hwy::Prefetch(reinterpret_cast<const std::byte*>(values + count + at) + kCacheLine);
      hn::StoreU(load(d, values + at), d, to.values + total + at);
      hn::StoreU(load(d, values + at + kSumLanes), d, to.values + total + at + kSumLanes);
    }
    to.segments[row] = {static_cast<uint16_t>(first_row + row), static_cast<uint16_t>(count)};
    tile.entries[row] += count;
    total += count;
  }
  return total;
}

MaskKernels choose_mask_kernels(DType weights, bool pairs) {
  return with_weights(weights, pairs, []<class Weights>(Weights) {
    return MaskKernels{expand_tile<Weights>, decode_tile<typename Weights::Stored>};
  });
}

bool scan_finite(DType dtype, const std::byte* values, int64_t bytes) {
  const hn::ScalableTag<uint16_t> d;
  // A bf16 is the upper half of an f32.
  const uint16_t exponent = dtype == DType::f16 ? 0x7C00 : 0x7F80;
  const uint32_t exponents = uint32_t{exponent} << 16 | (dtype == DType::f32 ? 0 : exponent);
  const auto mask = hn::BitCast(d, hn::Set(hn::ScalableTag<uint32_t>(), exponents));
  auto largest = hn::Zero(d);
  for (int64_t at = 0; at < bytes; at += kVectorBytes) {
    const auto halves = hn::Load(d, reinterpret_cast<const uint16_t*>(values + at));
    largest = hn::Max(largest, hn::And(halves, mask));
  }
  return hn::AllTrue(d, hn::Ne(largest, hn::Set(d, exponent)));
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

MaskKernels mask_kernels(Isa isa, DType weights, bool pairs) {
  return BANDLOOM_FOR_ISA(isa, choose_mask_kernels)(weights, pairs);
}

bool all_finite(Isa isa, DType dtype, const std::byte* values, int64_t bytes) {
  return BANDLOOM_FOR_ISA(isa, scan_finite)(dtype, values, bytes);
}

}  // namespace bandloom::detail
#endif
