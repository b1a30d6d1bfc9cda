// One axis whose outputs are few and have many taps. A team of threads shares each sum, and adds
// its parts in an order that the plan fixes.
#include "families.h"
#include "taps.h"

namespace bandloom::gpu {
namespace {

// A longer sum would drift, so it is made of sums of this many.
constexpr int kTermsInRun = 256;

template <class In, class Sum>
BANDLOOM_KERNEL(kThreads, 4)
void resize_long_taps(BANDLOOM_JOB LongTapsJob job) {
  const Filtering& filter = job.filter;
  const Quotient lane = job.lanes.divide(thread_index());
  const Quotient part = job.parts.divide(lane.whole);
  const Quotient group = job.channel_groups.divide(block_index() * job.teams_in_block + part.whole);
  const Quotient output = job.outputs.divide(group.whole);
  const int channel = group.rest * job.lanes.value() + lane.rest;
  const bool exists = part.whole < job.teams_in_block && output.whole < job.planes.count &&
                      channel < filter.channels;
  const Offsets offsets = job.planes.offsets_of(output.whole);
  const int parts = job.parts.value();

  Sum sum = 0;
  if (exists) {
    const In* const input = element_at<In>(job.at.in, offsets.in + channel * filter.in.channel);
    const AnyTapsOf<Sum> taps(filter.x, job.at.tables, output.rest);
    for (int first = part.rest; first < taps.span.count; first += parts * kTermsInRun) {
      const int end = first + std::min(parts * kTermsInRun, taps.span.count - first);
      Sum run = 0;
      BANDLOOM_UNROLL(4)
      for (int tap = first; tap < end; tap += parts) {
        const int x = taps.input(tap);
        const Sum term = x < 0 ? static_cast<Sum>(filter.fill)
                               : as_term<Sum>(load_global(input + x * filter.in.x));
        run = add_tap(run, taps.weight(tap), term);
      }
      sum += run;
    }
  }

  Sum* const own = reinterpret_cast<Sum*>(shared_memory()) + thread_index();
  for (int half = parts / 2; half > 0; half /= 2) {
    if (part.rest >= half && part.rest < 2 * half) store_shared(own, sum);
    sync_block();
    if (exists && part.rest < half) sum += load_shared(own + half * job.lanes.value());
  }
  if (!exists || part.rest != 0) return;
  store_one(filter.to, job.at.out,
            offsets.out + channel * filter.out.channel + output.rest * filter.out.x,
            finished(sum + kEmptySum<Sum>, affine_of(filter, job.at.tables, channel)));
}

}  // namespace

Kernel<LongTapsJob> kernel_for(const LongTapsJob& job) {
  return with_input_and_sum(
      job.filter, []<class In, class Sum>(In, Sum) { return &resize_long_taps<In, Sum>; });
}

}  // namespace bandloom::gpu
