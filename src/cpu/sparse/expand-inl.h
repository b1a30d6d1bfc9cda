// Turns mask bits and packed values into a vector of weights.
#if defined(BANDLOOM_SPARSE_EXPAND_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_SPARSE_EXPAND_INL_H
#undef BANDLOOM_SPARSE_EXPAND_INL_H
#else
#define BANDLOOM_SPARSE_EXPAND_INL_H
#endif

#include <array>
#include <bit>

#include "cpu/simd/finish-inl.h"
#include "cpu/sparse/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

/// Piece `index` of a mask that is cut into pieces of `kBits`.
template <int64_t kBits>
HWY_INLINE uint32_t mask_piece(const uint64_t* mask, int64_t index) {
  const auto* bytes = reinterpret_cast<const std::byte*>(mask);
  if constexpr (kBits == 4) {
    return (bits_at<uint8_t>(bytes + index / 2) >> (index % 2 * 4)) & 15;
  } else {
    return bits_at<hwy::UnsignedFromSize<kBits / 8>>(bytes + index * (kBits / 8));
  }
}

/// Hides that the piece is 16 bits wide: that form of the instruction waits for the last count.
HWY_INLINE int64_t count_bits(uint32_t piece) {
  asm("" : "+r"(piece));
  return std::popcount(piece);
}

/// For each byte of a mask, the places of its set bits, which are `kApart` apart.
template <int64_t kApart>
alignas(kCacheLine) static constexpr auto kPlaces = [] {
  std::array<std::array<uint16_t, 8>, 256> table{};
  for (size_t bits = 0; bits < table.size(); ++bits) {
    for (size_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((bits >> bit & 1) != 0) table[bits][count++] = bit * kApart;
    }
  }
  return table;
}();

/// For each piece of a mask, the byte shuffle that puts values of `kFrom` bytes at the top of the
/// set lanes, of `kTo` bytes, and zeros elsewhere.
template <size_t kCount, size_t kFrom, size_t kTo>
alignas(kCacheLine) static constexpr auto kExpansions = [] {
  std::array<std::array<uint8_t, kCount * kTo>, size_t{1} << kCount> table{};
  for (size_t bits = 0; bits < table.size(); ++bits) {
    table[bits].fill(0x80);
    for (size_t lane = 0, next = 0; lane < kCount; ++lane) {
      for (size_t byte = kTo - kFrom; byte < kTo && (bits >> lane & 1) != 0; ++byte) {
        table[bits][lane * kTo + byte] = next++;
      }
    }
  }
  return table;
}();

template <size_t kFrom, class D>
HWY_INLINE hn::Vec<D> expand_by_table(D d, uint32_t bits, const void* values) {
  const hn::Repartition<uint8_t, D> bytes;
  const auto& table = kExpansions<kLanes<D>, kFrom, sizeof(hn::TFromD<D>)>;
  const auto packed = hn::LoadDup128(bytes, static_cast<const uint8_t*>(values));
  return hn::BitCast(d, hn::TableLookupBytesOr0(packed, hn::Load(bytes, table[bits].data())));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
/// On Zen, a zeroing expansion waits for its destination's old value, unless that is its source.
template <class V>
HWY_INLINE V expand_lanes(V v, uint32_t bits) {
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    asm("vexpandps %0, %0%{%1%}%{z%}" : "+v"(v.raw) : "Yk"(static_cast<__mmask16>(bits)));
  } else if constexpr (sizeof(V) == 32) {
    asm("vpexpandw %0, %0%{%1%}%{z%}" : "+v"(v.raw) : "Yk"(static_cast<__mmask16>(bits)));
  } else {
    asm("vpexpandw %0, %0%{%1%}%{z%}" : "+v"(v.raw) : "Yk"(bits));
  }
  return v;
}
#endif

/// Four values as f32, in each block of 16 bytes. It may read 16 bytes.
template <class D, class Stored>
HWY_INLINE hn::Vec<D> four_in_each_block(D d, const Stored* values) {
  if constexpr (sizeof(Stored) == 4) {
    return hn::LoadDup128(d, values);
  } else if constexpr (hwy::IsSame<Stored, hwy::bfloat16_t>()) {
    const hn::Repartition<uint16_t, D> words;
    const auto eight = hn::LoadDup128(words, reinterpret_cast<const uint16_t*>(values));
    return hn::BitCast(d, hn::InterleaveLower(words, hn::Zero(words), eight));
  } else {
    const hn::Rebind<Stored, D> halves;
    const auto four = bits_at<uint64_t>(reinterpret_cast<const std::byte*>(values));
    return widen(d,
                 hn::BitCast(halves, hn::Set(hn::Repartition<uint64_t, decltype(halves)>(), four)));
  }
}

/// Weights as f32. `expand` may read a whole vector of values.
template <class Value>
struct Widened {
  using Stored = Value;
  using Factors = Floats;

  static HWY_INLINE FloatVector expand(uint32_t bits, const Stored* values) {
    const Floats d;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    if constexpr (HWY_TARGET == HWY_AVX3_ZEN4 && sizeof(Stored) == 2) {
      const hn::Rebind<Stored, Floats> halves;
      const hn::RebindToUnsigned<decltype(halves)> words;
      const auto packed = hn::LoadU(words, reinterpret_cast<const uint16_t*>(values));
      return widen(d, hn::BitCast(halves, expand_lanes(packed, bits)));
    } else {
      return expand_lanes(load(d, values), bits);
    }
#else
    if constexpr (hwy::IsSame<Stored, hwy::float16_t>()) {
      return widen(d, expand_by_table<2>(hn::Rebind<Stored, Floats>(), bits, values));
#if HWY_TARGET == HWY_AVX2
    } else if constexpr (sizeof(Stored) == 4) {
      // Eight floats need a permute across blocks. Its indices are the table's top bytes.
      const auto* entry = reinterpret_cast<const int32_t*>(kExpansions<8, 1, 4>[bits].data());
      const auto lanes = hn::ShiftRight<24>(hn::Load(Integers(), entry));
      const FloatVector moved{_mm256_permutevar8x32_ps(load(d, values).raw, lanes.raw)};
      return hn::AndNot(hn::BitCast(d, hn::BroadcastSignBit(lanes)), moved);
#endif
    } else {
      return expand_by_table<sizeof(Stored)>(d, bits, values);
    }
#endif
  }

  static HWY_INLINE FloatVector add_product(FloatVector a, FloatVector b, FloatVector sum) {
    return hn::MulAdd(a, b, sum);
  }
};

#if HWY_TARGET == HWY_AVX3_ZEN4
/// Weights as bf16, for the dot product of pairs.
struct Paired {
  using Stored = hwy::bfloat16_t;
  using Factors = hn::ScalableTag<Stored>;

  static HWY_INLINE hn::Vec<Factors> expand(uint32_t bits, const Stored* values) {
    const hn::RebindToUnsigned<Factors> words;
    const auto packed = hn::LoadU(words, reinterpret_cast<const uint16_t*>(values));
    return hn::BitCast(Factors(), expand_lanes(packed, bits));
  }

  static HWY_INLINE FloatVector add_product(hn::Vec<Factors> a, hn::Vec<Factors> b,
                                            FloatVector sum) {
    return add_bf16_pairs(a, b, sum);
  }
};
#endif

/// Calls `visit` with the one of those two that suits. Only `has_bf16_pairs` targets get `pairs`.
template <class Visit>
auto with_weights(DType dtype, [[maybe_unused]] bool pairs, const Visit& visit) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  if (pairs) return visit(Paired());
#endif
  if (dtype == DType::f32) return visit(Widened<float>());
  return dtype == DType::f16 ? visit(Widened<hwy::float16_t>()) : visit(Widened<hwy::bfloat16_t>());
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
