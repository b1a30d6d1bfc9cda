// Pruning works on the bits of the values, so the ones that stay are unchanged.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "bandloom/sparse.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/interruption.h"
#include "ops/sparse/csr.h"

namespace bandloom {
namespace {

using detail::bits_at;
using detail::magnitude_of;

// Along the last axis.
struct Line {
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
  int64_t length;

  template <class Bits>
  Bits read(int64_t i) const {
    return bits_at<Bits>(from + i * from_stride);
  }
  template <class Bits>
  void write(int64_t i, Bits bits, bool keeps) const {
    bits &= -static_cast<Bits>(keeps);
    std::memcpy(to + i * to_stride, &bits, sizeof(bits));
  }
};

template <class Visit>
void for_each_line(const ConstView& dense, const View& out, const Visit& visit) {
  const Dims& shape = dense.layout.shape;
  const int64_t count = dense.layout.element_count();
  // Whole groups of four.
  constexpr int64_t kPiece = 1 << 20;
  detail::InterruptionCounter counter;
  for (int64_t i = 0; i * shape.back() < count; ++i) {
    Line line{static_cast<const std::byte*>(dense.data), dense.layout.byte_strides.back(),
              static_cast<std::byte*>(out.data), out.layout.byte_strides.back(), shape.back()};
    int64_t rest = i;
    for (int axis = dense.layout.rank() - 2; axis >= 0; rest /= shape[axis--]) {
      line.from += rest % shape[axis] * dense.layout.byte_strides[axis];
      line.to += rest % shape[axis] * out.layout.byte_strides[axis];
    }
    for (int64_t first = 0; first < line.length; first += kPiece) {
      const int64_t length = std::min(kPiece, line.length - first);
      counter.add(length);
      visit({line.from + first * line.from_stride, line.from_stride,
             line.to + first * line.to_stride, line.to_stride, length});
    }
  }
}

void check_arguments(const ConstView& dense, const View& out) {
  const Layout& layout = dense.layout;
  detail::check_layout(layout, "a");
  if (detail::is_integer(layout.dtype)) {
    detail::fail<TypeError>("a has type ", layout.dtype, "; it must have a floating-point type");
  }
  if (layout.rank() == 0) detail::fail("a is a scalar; it must have an axis");
  detail::check_matches(out.layout, layout.dtype, layout.shape, "out");
  if (dense.data != out.data || layout != out.layout) detail::check_disjoint(dense, out, "a");
}

template <class Bits>
void drop_smallest(const ConstView& dense, const View& out, int64_t count) {
  // Finds the threshold 16 bits at a time. What is left of `count` are the ties that go too.
  uint64_t threshold = 0;
  for (int shift = 8 * sizeof(Bits) - 16; shift >= 0; shift -= 16) {
    std::vector<int64_t> histogram(1 << 16);
    for_each_line(dense, out, [&](const Line& line) {
      for (int64_t i = 0; i < line.length; ++i) {
        const uint64_t head = magnitude_of(line.read<Bits>(i)) >> shift;
        if (head >> 16 == threshold) ++histogram[head & 0xFFFF];
      }
    });
    uint64_t digit = 0;
    while (histogram[digit] < count) count -= histogram[digit++];
    threshold = threshold << 16 | digit;
  }
  for_each_line(dense, out, [&](const Line& line) {
    for (int64_t i = 0; i < line.length; ++i) {
      const Bits bits = line.read<Bits>(i);
      const Bits magnitude = magnitude_of(bits);
      line.write(i, bits, magnitude == threshold ? count-- <= 0 : magnitude > threshold);
    }
  });
}

template <class Bits>
void keep_two_of_four(const Line& line) {
  for (int64_t first = 0; first < line.length; first += 4) {
    const int64_t count = std::min<int64_t>(4, line.length - first);
    std::array<Bits, 4> group{};
    for (int64_t i = 0; i < count; ++i) group[i] = line.read<Bits>(first + i);
    for (int64_t i = 0; i < count; ++i) {
      int larger = 0;
      for (int64_t other = 0; other < 4; ++other) {
        larger += magnitude_of(group[other]) + (other > i ? 1U : 0U) > magnitude_of(group[i]);
      }
      line.write(first + i, group[i], larger < 2);
    }
  }
}

}  // namespace

void prune(const ConstView& dense, const View& out, double sparsity) {
  check_arguments(dense, out);
  if (!(sparsity >= 0 && sparsity <= 1)) {
    detail::fail("sparsity is ", sparsity, "; it must be a fraction from 0 to 1");
  }
  const int64_t count = std::llrint(sparsity * static_cast<double>(dense.layout.element_count()));
  detail::with_bits_of(dense.layout.dtype,
                       [&]<class Bits>(Bits) { drop_smallest<Bits>(dense, out, count); });
}

void prune_two_of_four(const ConstView& dense, const View& out) {
  check_arguments(dense, out);
  detail::with_bits_of(dense.layout.dtype, [&]<class Bits>(Bits) {
    for_each_line(dense, out, keep_two_of_four<Bits>);
  });
}

}  // namespace bandloom
