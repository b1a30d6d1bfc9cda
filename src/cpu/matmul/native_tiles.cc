// Tile kernels that multiply pairs or quads of narrow elements at once.
#include "cpu/matmul/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/matmul/native_tiles.cc"
#include <hwy/foreach_target.h>

#include "cpu/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// A holds `Element`, and B `Stored`.
template <class Element, class Stored>
struct Loads {
  template <class D>
  static HWY_INLINE auto load_a(D /*sums*/, const std::byte* from) {
    return hn::BitCast(hn::Repartition<Element, D>(), broadcast(hn::RebindToSigned<D>(), from));
  }
  template <class D>
  static HWY_INLINE auto load_b(D /*sums*/, const std::byte* from) {
    return hn::LoadU(hn::Rebind<Stored, hn::Repartition<Element, D>>(),
                     reinterpret_cast<const Stored*>(from));
  }
};

struct Bf16Pairs : Loads<hwy::bfloat16_t, hwy::bfloat16_t> {
  [[maybe_unused]] static constexpr Dot kDot = Dot::bf16_pairs;
  using Sum = float;

  template <class V, class S>
  static HWY_INLINE S add_product(V a, V b, S sum) {
    return add_bf16_pairs(a, b, sum);
  }
};

struct ByteQuads : Loads<uint8_t, int8_t> {
  [[maybe_unused]] static constexpr Dot kDot = Dot::byte_quads;
  using Sum = int32_t;

  template <class A, class B, class S>
  static HWY_INLINE S add_product(A a, B b, S sum) {
    return add_byte_quads(a, b, sum);
  }
};

struct WordPairs : Loads<int16_t, int8_t> {
  [[maybe_unused]] static constexpr Dot kDot = Dot::word_pairs;
  using Sum = int32_t;

  template <class D>
  static HWY_INLINE auto load_b(D d, const std::byte* from) {
    return hn::PromoteTo(hn::Repartition<int16_t, D>(), Loads::load_b(d, from));
  }
  template <class V, class S>
  static HWY_INLINE S add_product(V a, V b, S sum) {
    return hn::Add(sum, hn::WidenMulPairwiseAdd(hn::DFromV<S>(), a, b));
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
