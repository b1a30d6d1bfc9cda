#include "image/video/colour_kernels.h"

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/video/colour_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bandloom::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D, class V>
HWY_INLINE V mix(D d, const std::array<float, 4>& row, V a, V b, V c) {
  return hn::MulAdd(
      a, hn::Set(d, row[0]),
      hn::MulAdd(b, hn::Set(d, row[1]), hn::MulAdd(c, hn::Set(d, row[2]), hn::Set(d, row[3]))));
}

template <class Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) visit(d, at);
  for (; at < count; ++at) visit(hn::CappedTag<float, 1>(), at);
}

// The copies tell the compiler that no store changes the map.
void to_pixels(const ColourMap& given, const Planes& from, int64_t count, float* to) {
  const ColourMap map = given;
  for_each_vector(count, [&](auto d, int64_t at) BANDLOOM_INLINE_LAMBDA {
    const auto a = hn::LoadU(d, from[0] + at);
    const auto b = hn::LoadU(d, from[1] + at);
    const auto c = hn::LoadU(d, from[2] + at);
    hn::StoreInterleaved3(mix(d, map[0], a, b, c), mix(d, map[1], a, b, c), mix(d, map[2], a, b, c),
                          d, to + 3 * at);
  });
}

void to_planes(const ColourMap& given, const float* from, int64_t count, const Planes& to) {
  const ColourMap map = given;
  for_each_vector(count, [&](auto d, int64_t at) BANDLOOM_INLINE_LAMBDA {
    hn::Vec<decltype(d)> a;
    hn::Vec<decltype(d)> b;
    hn::Vec<decltype(d)> c;
    hn::LoadInterleaved3(d, from + 3 * at, a, b, c);
    for (size_t i = 0; i < to.size(); ++i) hn::StoreU(mix(d, map[i], a, b, c), d, to[i] + at);
  });
}

ColourKernels choose_kernels() {
  return {to_pixels, to_planes};
}

}  // namespace
}  // namespace bandloom::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::image {

ColourKernels colour_kernels(Isa isa) {
  return BANDLOOM_FOR_ISA(isa, choose_kernels)();
}

}  // namespace bandloom::image
#endif
