// Sums each output straight from the input, x inside y. It suits few taps that few outputs share,
// and takes any band and any strides.
#include "families.h"
#include "spread.h"
#include "taps.h"

namespace bandloom::gpu {
namespace {

template <class In>
constexpr int kChannels = gathered_channels(sizeof(In) == 4 ? DType::f32 : DType::f16);

// The first `count` channels of one input row, filtered.
template <class In, class Sum, bool kPacks>
BANDLOOM_DEVICE void filter_row(const Filtering& filter, const AnyTapsOf<Sum>& taps, const In* row,
                                int count, Sum (&sums)[kChannels<In>]) {
  BANDLOOM_UNROLL(2)
  for (int tap = taps.span.count - 1; tap >= 0; --tap) {
    const Sum weight = taps.weight(tap);
    const int x = taps.input(tap);
    const In* const pixel = row + x * filter.in.x;
    Pack<In, kChannels<In>> pack{};
    if (kPacks) pack = load_pack<kChannels<In>>(pixel);
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kChannels<In>; ++i) {
      if (!kPacks && x >= 0 && i < count) pack.at[i] = load_global(pixel + i * filter.in.channel);
      const Sum term = kPacks || x >= 0 ? as_term<Sum>(pack.at[i]) : static_cast<Sum>(filter.fill);
      sums[i] = add_tap(sums[i], weight, term);
    }
  }
}

template <class In, class Sum>
BANDLOOM_KERNEL(kThreads, 3)
void resize_by_gathering(BANDLOOM_JOB GatherJob job) {
  constexpr int kCount = kChannels<In>;
  const Filtering& filter = job.filter;
  const Share share(job.spread, filter.y.outputs);
  if (!share.exists) return;
  const int channel = share.group * kCount;
  const int count = std::min(+kCount, filter.channels - channel);
  const In* const input = element_at<In>(job.at.in, share.offsets.in + channel * filter.in.channel);
  const int64_t output =
      share.offsets.out + channel * filter.out.channel + share.column * filter.out.x;
  const bool packs_reads = job.packs_reads && is_aligned(input, kCount * sizeof(In));
  const bool packs_writes = job.packs_writes && is_aligned(filter.to, job.at.out, output, kCount);
  const AnyTapsOf<Sum> along(filter.x, job.at.tables, share.column);

  for (int y = share.first_row; y < share.end_row; ++y) {
    const AnyTapsOf<Sum> down(filter.y, job.at.tables, y);
    Sum sums[kCount];
    BANDLOOM_UNROLL(8)
    for (Sum& sum : sums) sum = kEmptySum<Sum>;
    for (int tap = down.span.count - 1; tap >= 0; --tap) {
      const Sum weight = down.weight(tap);
      const int row = down.input(tap);
      Sum terms[kCount];
      BANDLOOM_UNROLL(8)
      for (Sum& term : terms) term = row < 0 ? static_cast<Sum>(filter.fill) : kEmptySum<Sum>;
      if (row >= 0) {
        const In* const from = input + row * filter.in.y;
        packs_reads ? filter_row<In, Sum, true>(filter, along, from, count, terms)
                    : filter_row<In, Sum, false>(filter, along, from, count, terms);
      }
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < kCount; ++i) sums[i] = add_tap(sums[i], weight, settled(terms[i]));
    }

    float values[kCount];
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kCount; ++i) {
      values[i] =
          finished(sums[i], affine_of(filter, job.at.tables, channel + std::min(i, count - 1)));
    }
    with_type(filter.to, [&]<class Out>(Out) {
      Out* const to = element_at<Out>(job.at.out, output + y * filter.out.y);
      if (packs_writes) return store_pack<kCount>(to, values);
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < kCount; ++i) {
        if (i < count) store_global(to + i * filter.out.channel, narrow<Out>(values[i]));
      }
    });
  }
}

}  // namespace

Kernel<GatherJob> kernel_for(const GatherJob& job) {
  return with_input_and_sum(
      job.filter, []<class In, class Sum>(In, Sum) { return &resize_by_gathering<In, Sum>; });
}

}  // namespace bandloom::gpu
