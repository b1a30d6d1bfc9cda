// Counts what the accesses of kernels would cost a GPU.
#pragma once

#include "block.h"
#include "controls.h"

namespace emulator {

/// 0 while nothing is counted.
extern int sampled_blocks;
/// How many blocks the running one stands for.
extern double block_weight;
extern EmulatorCounts counts;

void count_access(int thread, Access kind, uintptr_t address, size_t size,
                  const std::source_location& site);
/// At a barrier of the block.
void end_phase();
void end_block();

}  // namespace emulator
