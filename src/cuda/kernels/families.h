// The kernel that runs each job.
#pragma once

#include "contract/driver.h"

namespace bandloom::gpu {

template <class Job>
using Kernel = void (*)(Job);

Kernel<ProbeJob> kernel_for(const ProbeJob& job);
Kernel<StripJob> kernel_for(const StripJob& job);
Kernel<BlockJob> kernel_for(const BlockJob& job);
Kernel<BatchJob> kernel_for(const BatchJob& job);
Kernel<GatherJob> kernel_for(const GatherJob& job);
Kernel<LongTapsJob> kernel_for(const LongTapsJob& job);
Kernel<PickJob> kernel_for(const PickJob& job);
Kernel<PixelJob> kernel_for(const PixelJob& job);
Kernel<ShuffleJob> kernel_for(const ShuffleJob& job);

}  // namespace bandloom::gpu
