// Both passes of a resize in one launch, on the vector units.
#include "columns_first.h"
#include "families.h"
#include "rows_first.h"

namespace bandloom::gpu {
namespace {

template <class In, class Sum, bool kColumnsFirst>
BANDLOOM_KERNEL(kThreads, sizeof(In) == 1 && kColumnsFirst ? kStripBlocks - 1 : kStripBlocks)
void resize_strips(BANDLOOM_JOB StripJob job) {
  Strip strip(job.strips, job.at, block_index());
  strip.move_by(job.planes.offsets_of(strip.plane));
  if constexpr (kColumnsFirst) {
    resize_columns_first<In, Sum>(strip, shared_memory());
  } else {
    RowsFirst<In, Sum>(strip, shared_memory()).walk_down();
  }
}

}  // namespace

Kernel<StripJob> kernel_for(const StripJob& job) {
  return with_input_and_sum(job.strips.filter, [&]<class In, class Sum>(In, Sum) {
    return job.strips.columns_first ? &resize_strips<In, Sum, true>
                                    : &resize_strips<In, Sum, false>;
  });
}

}  // namespace bandloom::gpu
