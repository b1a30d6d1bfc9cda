// What the emulator's library exports for tests, besides the driver.
#pragma once

#include <cstdint>

struct EmulatorCounts {
  /// Each block fetches each sector that it reads once, and shares none with another block.
  double bytes = 0;
  /// Over the requests of all warps, and what they would be if each were of neighbouring bytes.
  double sectors = 0;
  double least_sectors = 0;
  /// Cycles of shared memory, and what they would be without conflicts.
  double wavefronts = 0;
  double least_wavefronts = 0;
  double launches = 0;
};

#pragma GCC visibility push(default)
extern "C" {
/// Counts from zero, until the next function. Of a launch with more than `most_blocks`, only that
/// many run, and their counts are scaled up.
void bandloom_emulator_start_counting(int most_blocks);
void bandloom_emulator_stop_counting(EmulatorCounts* counts);

/// A stream's kernels and copies run only when something waits for them.
void* bandloom_emulator_new_stream();
uint64_t bandloom_emulator_pending(void* stream);
void bandloom_emulator_synchronize(void* stream);
uint64_t bandloom_emulator_allocated_bytes();

void bandloom_emulator_begin_capture(void* stream);
void* bandloom_emulator_end_capture(void* stream);
void bandloom_emulator_replay(void* graph);
}
#pragma GCC visibility pop
