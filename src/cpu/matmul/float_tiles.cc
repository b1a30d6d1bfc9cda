// Tile kernels that multiply in f32, and widen a 16-bit B as they load it.
#include "cpu/matmul/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/matmul/float_tiles.cc"
#include <hwy/foreach_target.h>

#include "cpu/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <Dot kKind, class Stored>
struct Widening {
  static constexpr Dot kDot = kKind;
  using Sum = float;

  template <class D>
  static HWY_INLINE auto load_a(D d, const std::byte* from) {
    return broadcast(d, from);
  }
  template <class D>
  static HWY_INLINE auto load_b(D d, const std::byte* from) {
    return load(d, reinterpret_cast<const Stored*>(from));
  }
  template <class V>
  static HWY_INLINE V add_product(V a, V b, V sum) {
    return hn::MulAdd(a, b, sum);
  }
};

const TileKernels& choose_float_tiles(Dot dot) {
  if (dot == Dot::f32) return tile_kernels_of<Widening<Dot::f32, float>>();
  if (dot == Dot::f32_by_f16) return tile_kernels_of<Widening<Dot::f32_by_f16, hwy::float16_t>>();
  return tile_kernels_of<Widening<Dot::f32_by_bf16, hwy::bfloat16_t>>();
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

const TileKernels& float_tile_kernels(Isa isa, Dot dot) {
  return BANDLOOM_FOR_ISA(isa, choose_float_tiles)(dot);
}

}  // namespace bandloom::detail
#endif
