// Blends input rows into a batch of rows in shared memory, and filters those along x. The pass over
// the large input then has wide loads and one weight for a whole warp, which suits shrinking.
#pragma once

#include "strip.h"

namespace bandloom::gpu {

template <class In, class Sum>
class RowsFirst {
 public:
  BANDLOOM_DEVICE RowsFirst(const Strip& of, std::byte* shared)
      : strip_(of),
        strips_(of.strips),
        filter_(of.filter),
        rows_(reinterpret_cast<Sum*>(shared)),
        left_(of.first_read(filter_.x, of.columns.first) & -strips_.x_alignment),
        width_(of.end_of_reads(filter_.x, of.columns.first + of.columns.count) - left_),
        input_(element_at<In>(of.at.in, of.offsets.in + left_ * filter_.in.x)) {}

  BANDLOOM_DEVICE void walk_down() const {
    const bool packs = strips_.reads.packs && is_aligned(input_, kQuad * sizeof(In));
    strip_.for_each_batch([&](int begin, int end) {
      packs ? blend<true>(begin, end) : blend<false>(begin, end);
      sync_block();
      filter_columns(begin, end);
      sync_block();
    });
  }

 private:
  BANDLOOM_DEVICE int slot_of(int element) const {
    return element ^ (element >> 5 & strips_.swizzle);
  }

  template <bool kPacks>
  BANDLOOM_DEVICE void blend(int begin, int end) const {
    const int quads = strips_.quads.value();
    for (int item = thread_index(); item < (end - begin) * quads; item += kThreads) {
      const Quotient place = strips_.quads.divide(item);
      constexpr int kAccesses = kPacks ? 1 : kQuad;
      int offsets[kAccesses];
      bool is_inside[kAccesses];
      BANDLOOM_UNROLL(4)
      for (int i = 0; i < kAccesses; ++i) {
        const Pixel pixel =
            strips_.reads.pixel_of(kPacks ? kQuad * place.rest : place.rest + i * quads);
        is_inside[i] = pixel.x < width_ && pixel.channel < strip_.channels.count;
        offsets[i] = !is_inside[i] ? 0
                                   : pixel.x * static_cast<int>(filter_.in.x) +
                                         pixel.channel * static_cast<int>(filter_.in.channel);
      }
      if (width_ == 0 || (kPacks && !is_inside[0])) continue;

      const TapsOf<Sum> taps(filter_.y, strip_.at.tables, begin + place.whole);
      Sum sums[kQuad] = {kEmptySum<Sum>, kEmptySum<Sum>, kEmptySum<Sum>, kEmptySum<Sum>};
      const In* from = input_ + taps.end() * filter_.in.y + (kPacks ? offsets[0] : 0);
      taps.template for_each<kPacks ? 4 : 2>(1, [&](Sum weight) {
        from -= filter_.in.y;
        Pack<In, kQuad> terms{};
        if constexpr (kPacks) terms = load_pack<kQuad>(from);
        BANDLOOM_UNROLL(4)
        for (int i = 0; i < kQuad; ++i) {
          if constexpr (!kPacks) terms.at[i] = load_global(moved(from, offsets[i]));
          sums[i] = add_tap(sums[i], weight, as_term<Sum>(terms.at[i]));
        }
      });

      Sum* const row = rows_ + place.whole * strips_.pitch;
      if constexpr (kPacks) {
        store_quad(row, kQuad * place.rest, sums);
      } else {
        BANDLOOM_UNROLL(4)
        for (int i = 0; i < kQuad; ++i) {
          store_shared(row + slot_of(place.rest + i * quads), settled(sums[i]));
        }
      }
    }
  }

  // The swizzle keeps a quad together, and only swaps its elements.
  BANDLOOM_DEVICE void store_quad(Sum* row, int element, const Sum (&sums)[kQuad]) const {
    const int slot = slot_of(element);
    Sum pairs[kQuad];
    Pack<Sum, kQuad> quad;
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kQuad; ++i) pairs[i] = settled((slot & 1) != 0 ? sums[i ^ 1] : sums[i]);
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kQuad; ++i) quad.at[i] = (slot & 2) != 0 ? pairs[i ^ 2] : pairs[i];
    store_shared(reinterpret_cast<Pack<Sum, kQuad>*>(row + (slot & -kQuad)), quad);
  }

  BANDLOOM_DEVICE void filter_columns(int begin, int end) const {
    const int groups = (end - begin + kSecondRows - 1) / kSecondRows;
    const bool is_interleaved = strips_.reads.has_channels_inside;
    const int x_step = is_interleaved ? strips_.inner_pitch : 1;
    const int channel_step = is_interleaved ? 1 : strips_.inner_pitch;
    for (int item = thread_index(); item < groups * strips_.elements.value(); item += kThreads) {
      const Quotient place = strips_.elements.divide(item);
      const Pixel pixel = strips_.writes.pixel_of(place.rest);
      if (!strip_.holds(pixel)) continue;
      const int y = begin + place.whole * kSecondRows;
      const TapsOf<Sum> taps(filter_.x, strip_.at.tables, strip_.columns.first + pixel.x);
      int element = (taps.end() - left_) * x_step + pixel.channel * channel_step;

      const Sum* rows[kSecondRows];
      Sum sums[kSecondRows];
      BANDLOOM_UNROLL(4)
      for (int i = 0; i < kSecondRows; ++i) {
        rows[i] = rows_ + (std::min(y + i, end - 1) - begin) * strips_.pitch;
        sums[i] = kEmptySum<Sum>;
      }
      taps.template for_each<2>(filter_.x.tap_step, [&](Sum weight) {
        const int slot = slot_of(element -= x_step);
        BANDLOOM_UNROLL(4)
        for (int i = 0; i < kSecondRows; ++i)
          sums[i] = add_tap(sums[i], weight, load_shared(rows[i] + slot));
      });

      const Affine affine =
          affine_of(filter_, strip_.at.tables, strip_.channels.first + pixel.channel);
      const int64_t offset =
          strip_.offsets.out + y * filter_.out.y + strip_.offset_in_output(pixel);
      with_type(filter_.to, [&]<class Out>(Out) {
        BANDLOOM_UNROLL(4)
        for (int i = 0; i < kSecondRows; ++i) {
          if (y + i >= end) continue;
          store_global(element_at<Out>(strip_.at.out, offset + i * filter_.out.y),
                       narrow<Out>(finished(sums[i], affine)));
        }
      });
    }
  }

  const Strip& strip_;
  const Strips& strips_;
  const Filtering& filter_;
  Sum* rows_;
  int left_;  // the first input column of the strip, and how many it reads
  int width_;
  const In* input_;
};

}  // namespace bandloom::gpu
