#include "image/codecs/png_filters.h"

#include <algorithm>

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codecs/png_filters.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bandloom::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<uint8_t>;
using Vector = hn::Vec<Tag>;

constexpr int kFilters = 5;

// All in bytes: a sum that saturates is still no less than either of its terms.
HWY_INLINE Vector paeth(Vector left, Vector up, Vector corner) {
  const Vector to_left = hn::AbsDiff(up, corner);
  const Vector to_up = hn::AbsDiff(left, corner);
  const Vector to_corner =
      hn::IfThenElse(hn::Xor(hn::Lt(up, corner), hn::Lt(left, corner)), hn::AbsDiff(to_left, to_up),
                     hn::SaturatedAdd(to_left, to_up));
  return hn::IfThenElse(hn::Gt(to_left, hn::Min(to_up, to_corner)),
                        hn::IfThenElse(hn::Gt(to_up, to_corner), corner, up), left);
}

HWY_INLINE Vector prediction(int filter, Vector left, Vector up, Vector corner) {
  switch (filter) {
    case 0:
      return hn::Zero(Tag());
    case 1:
      return left;
    case 2:
      return up;
    case 3:
      return hn::Add(hn::And(left, up), hn::ShiftRight<1>(hn::Xor(left, up)));
    default:
      return paeth(left, up, corner);
  }
}

// Calls `visit(at, count, own, left, up, corner)`. Lanes beyond `count` are zero.
template <class Visit>
HWY_INLINE void for_each_vector(const uint8_t* row, const uint8_t* above, int64_t bytes,
                                int64_t pixel_bytes, const Visit& visit) {
  const Tag d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  visit(0, pixel_bytes, hn::LoadN(d, row, pixel_bytes), hn::Zero(d),
        hn::LoadN(d, above, pixel_bytes), hn::Zero(d));
  int64_t at = pixel_bytes;
  for (; at + lanes <= bytes; at += lanes) {
    visit(at, lanes, hn::LoadU(d, row + at), hn::LoadU(d, row + at - pixel_bytes),
          hn::LoadU(d, above + at), hn::LoadU(d, above + at - pixel_bytes));
  }
  const int64_t rest = bytes - at;
  visit(at, rest, hn::LoadN(d, row + at, rest), hn::LoadN(d, row + at - pixel_bytes, rest),
        hn::LoadN(d, above + at, rest), hn::LoadN(d, above + at - pixel_bytes, rest));
}

void filter_row(const uint8_t* row, const uint8_t* above, int64_t bytes, int64_t pixel_bytes,
                uint8_t* out) {
  const Tag d;
  const hn::ScalableTag<uint64_t> wide;
  hn::Vec<decltype(wide)> sums[kFilters];
  for (auto& sum : sums) sum = hn::Zero(wide);
  for_each_vector(row, above, bytes, pixel_bytes,
                  [&](int64_t, int64_t, Vector own, Vector left, Vector up, Vector corner)
                      BANDLOOM_INLINE_LAMBDA {
#pragma GCC unroll 5
                        for (int filter = 0; filter < kFilters; ++filter) {
                          const Vector guess = prediction(filter, left, up, corner);
                          const Vector miss = hn::Min(hn::Sub(own, guess), hn::Sub(guess, own));
                          sums[filter] = hn::Add(sums[filter], hn::SumsOf8(miss));
                        }
                      });
  uint64_t totals[kFilters];
  for (int filter = 0; filter < kFilters; ++filter)
    totals[filter] = hn::ReduceSum(wide, sums[filter]);
  const auto best = static_cast<uint8_t>(std::ranges::min_element(totals) - totals);
  out[0] = best;
  for_each_vector(row, above, bytes, pixel_bytes,
                  [&](int64_t at, int64_t count, Vector own, Vector left, Vector up, Vector corner)
                      BANDLOOM_INLINE_LAMBDA {
                        hn::StoreN(hn::Sub(own, prediction(best, left, up, corner)), d,
                                   out + 1 + at, count);
                      });
}

}  // namespace
}  // namespace bandloom::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::image {

PngFilterKernel png_filter_kernel(Isa isa) {
  return BANDLOOM_FOR_ISA(isa, filter_row);
}

}  // namespace bandloom::image
#endif
