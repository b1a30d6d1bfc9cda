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
Kernel<MatmulJob> kernel_for(const MatmulJob& job);
Kernel<FloatMatmulJob> kernel_for(const FloatMatmulJob& job);
Kernel<FinishJob> kernel_for(const FinishJob& job);
Kernel<SparseJob> kernel_for(const SparseJob& job);
Kernel<TwoOfFourJob> kernel_for(const TwoOfFourJob& job);
Kernel<SparseRowsJob> kernel_for(const SparseRowsJob& job);
Kernel<ConvJob> kernel_for(const ConvJob& job);
Kernel<PackJob> kernel_for(const PackJob& job);
Kernel<VectorConvJob> kernel_for(const VectorConvJob& job);
Kernel<PointwiseJob> kernel_for(const PointwiseJob& job);
Kernel<PoolJob> kernel_for(const PoolJob& job);

}  // namespace bandloom::gpu
