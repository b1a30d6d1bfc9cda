// Tile kernels that multiply pairs or quads of narrow elements at once.
#include "matmul/kernels.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matmul/native_tiles.cc"
#include <hwy/foreach_target.h>

#include "matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// A holds `Element`, and B `Stored`.
template <class Element, class Stored>
struct Loads {
  static HWY_INLINE auto load_a(const std::byte* from) {
    return hn::BitCast(hn::ScalableTag<Element>(), broadcast(Integers(), from));
  }
  static HWY_INLINE auto load_b(const std::byte* from) {
    return hn::LoadU(hn::Rebind<Stored, hn::ScalableTag<Element>>(),
                     reinterpret_cast<const Stored*>(from));
  }
};

struct Bf16Pairs : Loads<hwy::bfloat16_t, hwy::bfloat16_t> {
  static constexpr Dot kDot = Dot::bf16_pairs;
  using Sum = float;

  template <class V>
  static HWY_INLINE FloatVector add_product(V a, V b, FloatVector sum) {
    return add_bf16_pairs(a, b, sum);
  }
};

struct ByteQuads : Loads<uint8_t, int8_t> {
  static constexpr Dot kDot = Dot::byte_quads;
  using Sum = int32_t;

  template <class A, class B>
  static HWY_INLINE IntegerVector add_product(A a, B b, IntegerVector sum) {
    return add_byte_quads(a, b, sum);
  }
};

struct WordPairs : Loads<int16_t, int8_t> {
  static constexpr Dot kDot = Dot::word_pairs;
  using Sum = int32_t;

  static HWY_INLINE auto load_b(const std::byte* from) {
    return hn::PromoteTo(hn::ScalableTag<int16_t>(), Loads::load_b(from));
  }
  template <class V>
  static HWY_INLINE IntegerVector add_product(V a, V b, IntegerVector sum) {
    return hn::Add(sum, hn::WidenMulPairwiseAdd(Integers(), a, b));
  }
};

// Each target builds only those that `dot_for` can choose on it.
const TileKernels& choose_native_tiles([[maybe_unused]] Dot dot) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  return dot == Dot::bf16_pairs ? tile_kernels_of<Bf16Pairs>() : tile_kernels_of<ByteQuads>();
#elif HWY_TARGET == HWY_AVX3
  return dot == Dot::word_pairs ? tile_kernels_of<WordPairs>() : tile_kernels_of<ByteQuads>();
#else
  return tile_kernels_of<WordPairs>();
#endif
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

const TileKernels& native_tile_kernels(Isa isa, Dot dot) {
  return BANDLOOM_FOR_ISA(isa, choose_native_tiles)(dot);
}

}  // namespace bandloom::detail
#endif
