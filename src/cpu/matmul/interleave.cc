// Interleaves rows of B into units.
#include "cpu/matmul/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/matmul/interleave.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class Element, class Unit>
void interleave(ConstMatrix from, int64_t rows, int64_t columns, std::byte* to, int64_t to_stride) {
  constexpr int64_t kDepth = sizeof(Unit) / sizeof(Element);
  const hn::ScalableTag<Unit> d;
  const hn::Rebind<Element, decltype(d)> narrow_tag;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  for (int64_t row = 0; row < rows; row += kDepth, to += to_stride) {
    for (int64_t at = 0; at < columns; at += kStep) {
      const bool whole = at + kStep <= columns;
      auto units = hn::Zero(d);
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kDepth; ++i) {
        if (row + i >= rows) break;
        const auto* line = reinterpret_cast<const Element*>(from.from(row + i, at).data);
        const auto part =
            whole ? hn::LoadU(narrow_tag, line) : load_first(narrow_tag, line, columns - at);
        const auto shift = static_cast<int>(8 * sizeof(Element) * i);
        units = hn::Or(units, hn::ShiftLeftSame(hn::PromoteTo(d, part), shift));
      }
      Unit* const result = reinterpret_cast<Unit*>(to) + at;
      whole ? put(units, result, false) : put_first(units, result, columns - at);
    }
  }
}

InterleaveKernel choose_interleave(Dot dot) {
  if (dot == Dot::bf16_pairs) return interleave<uint16_t, uint32_t>;
  return dot == Dot::word_pairs ? interleave<uint8_t, uint16_t> : interleave<uint8_t, uint32_t>;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

InterleaveKernel interleave_kernel(Isa isa, Dot dot) {
  return BANDLOOM_FOR_ISA(isa, choose_interleave)(dot);
}

}  // namespace bandloom::detail
#endif
