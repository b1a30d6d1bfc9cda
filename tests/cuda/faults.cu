// A small product with one planted fault, named by the argument. It prints what the emulator
// counted, and fails if the result is wrong.
#include <cstdio>
#include <string_view>
#include <vector>

#include "contract/fragments.h"
#include "elements.h"
#include "emulator/controls.h"

namespace bandloom::gpu {
namespace {

constexpr int kRows = 64;
constexpr int kChunks = 8;  // of 16 bytes, in a row of a tile
constexpr int kSteps = 3;
constexpr int kRowBytes = kSteps * kChunks * 16;
constexpr int kTileBytes = kRows * kChunks * 16;

std::string_view planted;

int place_of(int row, int chunk) {
  return (row * kChunks + (planted == "no-swizzle" ? chunk : chunk ^ (row % 8))) * 16;
}

void copy_tile(const uint8_t* bytes, int step) {
  for (int i = thread_index(); i < kRows * kChunks && step < kSteps + (planted == "past-the-end");
       i += thread_count()) {
    const int row = planted == "uncoalesced" ? i % kRows : i / kChunks;
    const int chunk = planted == "uncoalesced" ? i / kRows : i % kChunks;
    copy_async(
        shared_memory() + step % 2 * kTileBytes + place_of(row, chunk),
        bytes + row * kRowBytes + (step * kChunks + chunk) * 16 + (planted == "misaligned" ? 4 : 0),
        16);
  }
  commit_copies();
}

// Sums each row, as its product with ones.
void sum_rows(const uint8_t* bytes, int* totals) {
  const int lane = thread_index() % emulator::kLanes;
  const int first_row = thread_index() / emulator::kLanes * kMmaRows;
  int sums[4] = {};
  copy_tile(bytes, 0);
  for (int step = 0; step < kSteps; ++step) {
    copy_tile(bytes, step + 1);
    planted == "early-wait" ? wait_for_copies<2>() : wait_for_copies<1>();
    if (planted != "no-barrier") sync_block();
    for (int chunk = 0; chunk < kChunks; chunk += 2) {
      uint32_t words[4];
      load_matrices<false>(words, shared_memory() + step % 2 * kTileBytes +
                                      place_of(first_row + lane % 16, chunk + lane / 16));
      multiply_bytes(sums, words, 0x01010101, 0x01010101);
    }
    if (planted != "divergent-barrier" || first_row != kMmaRows) sync_block();
  }
  wait_for_copies<0>();
  for (int i = 0; i < 4 && lane % 4 == 0; i += 2)
    store_global(totals + first_row + cell_of_sum(lane, i).row, sums[i]);
}

bool is_right() {
  std::vector<Pack<uint8_t, 16>> storage(kRows * kRowBytes / 16);
  auto* const bytes = reinterpret_cast<uint8_t*>(storage.data());
  std::vector<int> expected(kRows);
  for (int i = 0; i < kRows * kRowBytes; ++i) expected[i / kRowBytes] += bytes[i] = i * i % 251;
  std::vector<int> totals(kRows);
  emulator::run({[&] { sum_rows(bytes, totals.data()); }, 1, 1, 2 * kRows, 2 * kTileBytes});
  return totals == expected;
}

}  // namespace
}  // namespace bandloom::gpu

int main(int count, char** arguments) {
  bandloom::gpu::planted = count > 1 ? arguments[1] : "";
  if (count > 2) bandloom_emulator_start_counting(1);
  const bool is_right = bandloom::gpu::is_right();
  EmulatorCounts counts;
  bandloom_emulator_stop_counting(&counts);
  std::printf("%s %g %g %g %g\n", is_right ? "right" : "wrong", counts.sectors,
              counts.least_sectors, counts.wavefronts, counts.least_wavefronts);
  return is_right ? 0 : 1;
}
