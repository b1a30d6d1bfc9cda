// Filters input rows along x into a ring in shared memory, and blends the ring's rows into the
// output. No input row is filtered twice for one strip, however tall the band is.
#pragma once

#include "strip.h"

namespace bandloom::gpu {

template <class Sum>
class Ring {
 public:
  BANDLOOM_DEVICE Ring(const Strip& of, std::byte* shared)
      : strip_(of),
        slots_(reinterpret_cast<Sum*>(shared)),
        top_(of.first_read(of.filter.y, of.rows.first)),
        height_(of.end_of_reads(of.filter.y, of.rows.first + of.rows.count) - top_) {}

  /// The first input row of the strip, from which the ring counts rows, and how many it reads.
  BANDLOOM_DEVICE int top() const { return top_; }
  BANDLOOM_DEVICE int height() const { return height_; }

  BANDLOOM_DEVICE Sum* row(int number) const {
    return slots_ + (number & strip_.strips.ring_mask) * strip_.strips.pitch;
  }

  BANDLOOM_DEVICE int slot_of(Pixel pixel) const {
    const Strips& strips = strip_.strips;
    return strips.writes.has_channels_inside ? pixel.x * strips.inner_pitch + pixel.channel
                                             : pixel.channel * strips.inner_pitch + pixel.x;
  }

  /// `fill(made, needed)` filters the rows between those, or a few more, and returns how many
  /// there now are.
  template <class Fill>
  BANDLOOM_DEVICE void walk_down(const Fill& fill) const {
    const bool packs = strip_.strips.writes.packs &&
                       is_aligned(strip_.filter.to, strip_.at.out, strip_.offsets.out, kQuad);
    int made = 0;
    strip_.for_each_batch([&](int begin, int end) {
      made = fill(made, strip_.end_of_reads(strip_.filter.y, end) - top_);
      sync_block();
      packs ? blend<true>(begin, end) : blend<false>(begin, end);
      sync_block();
    });
  }

 private:
  // A thread keeps to four elements of the row: neighbours if they are one store, and else a
  // quarter of the row apart, so that each store of a warp is of neighbours.
  template <bool kPacks>
  BANDLOOM_DEVICE void blend(int begin, int end) const {
    const Strips& strips = strip_.strips;
    const Filtering& filter = strip_.filter;
    const Quotient place = strips.quads.divide(thread_index());
    const int rows_at_once = strips.quads.divide(thread_count()).whole;
    if (place.whole >= rows_at_once) return;

    int slots[kQuad];
    int offsets[kQuad];
    bool is_inside[kQuad];
    Affine affine[kQuad];
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kQuad; ++i) {
      Pixel pixel = strips.writes.pixel_of(kPacks ? kQuad * place.rest + i
                                                  : place.rest + i * strips.quads.value());
      is_inside[i] = strip_.holds(pixel);
      if (kPacks && i == 0 && !is_inside[0]) return;
      if (!is_inside[i]) pixel = {};
      slots[i] = slot_of(pixel);
      offsets[i] = strip_.offset_in_output(pixel);
      affine[i] = affine_of(filter, strip_.at.tables, strip_.channels.first + pixel.channel);
    }

    const int64_t row_bytes = filter.out.y * size_of(filter.to);
    auto* to = static_cast<std::byte*>(strip_.at.out) + (begin + place.whole) * row_bytes +
               (strip_.offsets.out + (kPacks ? offsets[0] : 0)) * size_of(filter.to);
    BANDLOOM_UNROLL(1)
    for (int y = begin + place.whole; y < end; y += rows_at_once, to += rows_at_once * row_bytes) {
      const TapsOf<Sum> taps(filter.y, strip_.at.tables, y);
      Sum sums[kQuad] = {kEmptySum<Sum>, kEmptySum<Sum>, kEmptySum<Sum>, kEmptySum<Sum>};
      int number = taps.end() - top_;
      taps.template for_each<2>(1, [&](Sum weight) {
        const Sum* const from = row(--number);
        Pack<Sum, kQuad> terms{};
        if (kPacks) terms = load_shared(reinterpret_cast<const Pack<Sum, kQuad>*>(from + slots[0]));
        BANDLOOM_UNROLL(4)
        for (int i = 0; i < kQuad; ++i) {
          if (!kPacks) terms.at[i] = load_shared(from + slots[i]);
          sums[i] = add_tap(sums[i], weight, terms.at[i]);
        }
      });
      float values[kQuad];
      BANDLOOM_UNROLL(4)
      for (int i = 0; i < kQuad; ++i) values[i] = finished(sums[i], affine[i]);
      with_type(filter.to, [&]<class Out>(Out) {
        if constexpr (kPacks) {
          store_pack<kQuad>(reinterpret_cast<Out*>(to), values);
        } else {
          BANDLOOM_UNROLL(4)
          for (int i = 0; i < kQuad; ++i) {
            if (is_inside[i])
              store_global(moved(reinterpret_cast<Out*>(to), offsets[i]), narrow<Out>(values[i]));
          }
        }
      });
    }
  }

  const Strip& strip_;
  Sum* slots_;
  int top_;
  int height_;
};

/// A thread filters one element of eight rows, which share its weights.
template <class In, class Sum>
BANDLOOM_DEVICE void resize_columns_first(const Strip& strip, std::byte* shared) {
  const Strips& strips = strip.strips;
  const Filtering& filter = strip.filter;
  const Ring<Sum> ring(strip, shared);
  const In* const input = element_at<In>(strip.at.in, strip.offsets.in + ring.top() * filter.in.y);
  const auto row_stride = static_cast<int>(filter.in.y);

  ring.walk_down([&](int made, int needed) {
    const int groups = std::max(needed - made + kFirstRows - 1, 0) / kFirstRows;
    BANDLOOM_UNROLL(1)
    for (int item = thread_index(); item < groups * strips.elements.value(); item += kThreads) {
      const Quotient place = strips.elements.divide(item);
      const Pixel pixel = strips.reads.pixel_of(place.rest);
      if (!strip.holds(pixel)) continue;
      const int first_row = made + place.whole * kFirstRows;
      const TapsOf<Sum> taps(filter.x, strip.at.tables, strip.columns.first + pixel.x);
      const In* column = input + first_row * filter.in.y + pixel.channel * filter.in.channel +
                         taps.end() * filter.in.x;

      int offsets[kFirstRows];
      Sum sums[kFirstRows];
      const int last = ring.height() - 1 - first_row;
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < kFirstRows; ++i) {
        offsets[i] = std::min(i, last) * row_stride;
        sums[i] = kEmptySum<Sum>;
      }
      taps.template for_each<2>(filter.x.tap_step, [&](Sum weight) {
        column -= filter.in.x;
        BANDLOOM_UNROLL(8)
        for (int i = 0; i < kFirstRows; ++i) {
          sums[i] = add_tap(sums[i], weight, as_term<Sum>(load_global(moved(column, offsets[i]))));
        }
      });
      Sum* const to = ring.row(first_row) + ring.slot_of(pixel);
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < kFirstRows; ++i) store_shared(to + i * strips.pitch, settled(sums[i]));
    }
    return made + groups * kFirstRows;
  });
}

}  // namespace bandloom::gpu
