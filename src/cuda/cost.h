// The one cost model of the GPU's planners. Its constants are NVIDIA's published rates and typical
// latencies, and the planners count instructions in the disassembly; none was fitted to a timing.
#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/kernels/contract/driver.h"

namespace bandloom::gpu {

/// In cycles, from a load that misses L1 to its use, and likewise from one that hits.
inline constexpr double kMissLatency = 500;
inline constexpr double kHitLatency = 40;

/// Of one block.
struct BlockWork {
  double instructions = 0;  ///< of all its threads, idle lanes included
  double wavefronts = 0;    ///< cycles of L1 and shared memory
  double bytes = 0;         ///< to and from the GPU's memory
  double latency = 0;       ///< what it would take with the GPU to itself
  double threads = kThreads;
  double shared_bytes = 0;
  double most_resident = kStripBlocks;  ///< blocks on a multiprocessor, as its registers allow
};

inline double cycles_of(const DeviceFacts& gpu, double blocks, const BlockWork& work) {
  constexpr double kLaunch = 4000;
  // Of the 128 that a multiprocessor can issue.
  constexpr double kInstructionsPerCycle = 100;
  const double resident = std::clamp(std::floor(gpu.shared_bytes / (work.shared_bytes + 1024)), 1.0,
                                     work.most_resident);
  const double turns = std::ceil(blocks / gpu.multiprocessors);
  const double issuing =
      turns * std::max(work.instructions / kInstructionsPerCycle, work.wavefronts);
  const double moving = blocks * work.bytes / gpu.bytes_per_cycle;
  // These overlap only in part, since a block does one after the other.
  const double busy = std::max(issuing, moving) + std::min(issuing, moving) / 2;
  // Waiting overlaps the work of other blocks, but never wholly.
  return kLaunch + std::hypot(busy, std::max(turns / resident, 1.0) * work.latency);
}

/// The lines that a warp's access touches, if its lanes lie `stride` bytes apart.
inline double wavefronts_of(double stride) {
  return std::clamp(std::abs(stride) * kWarp / 128, 1.0, double{kWarp});
}

/// Memory moves in sectors of 32 bytes, and is at its best from two of them on.
inline double bytes_of_run(double bytes, bool may_be_ragged) {
  return std::max(bytes + (may_be_ragged ? 28 : 0), 48.0);
}

}  // namespace bandloom::gpu
