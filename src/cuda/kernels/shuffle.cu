// Pixel shuffle, as a transposition of tiles in shared memory. A thread reads its part of the
// tables once, for all the tiles of its block.
#include "elements.h"
#include "families.h"

namespace bandloom::gpu {
namespace {

BANDLOOM_DEVICE Offsets offsets_of_tile(const ShuffleJob& job, int tile) {
  Offsets offsets;
  for (int i = 0; i < job.rank; ++i) {
    const ShuffleJob::Axis& axis = job.axes[i];
    const Quotient index = axis.tiles.divide(tile);
    const int first = std::min(index.rest * axis.extent, axis.last);
    offsets = {offsets.in + first * axis.stride.in, offsets.out + first * axis.stride.out};
    tile = index.whole;
  }
  return offsets;
}

template <class Unit, bool kIsWide>
BANDLOOM_KERNEL(kThreads, kIsWide ? 3 : 2)
void shuffle_tiles(BANDLOOM_JOB ShuffleJob job) {
  constexpr int kAccesses = shuffle_accesses(kIsWide);
  constexpr int kUnits = kIsWide ? kWideBytes / sizeof(Unit) : 1;
  using Access = Pack<Unit, kUnits>;
  // The skew keeps only words together.
  using Word = std::conditional_t<kIsWide, uint32_t, Unit>;
  using Words = Pack<Word, sizeof(Access) / sizeof(Word)>;
  using Slots = Pack<uint16_t, std::min(kUnits, 8)>;
  constexpr int kSlotPacks = kUnits * sizeof(uint16_t) / sizeof(Slots);

  const auto access_of = [](int turn) { return turn * kThreads + thread_index(); };
  int reads[kAccesses];
  int writes[kAccesses];
  Slots slots[kAccesses][kSlotPacks];
  BANDLOOM_UNROLL(8)
  for (int turn = 0; turn < kAccesses; ++turn) {
    const int access = std::min(access_of(turn), job.accesses - 1);
    reads[turn] = load_global(job.reads.in(job.at.tables) + access);
    writes[turn] = load_global(job.writes.in(job.at.tables) + access);
    const auto* const own = reinterpret_cast<const Slots*>(job.slots.in(job.at.tables));
    BANDLOOM_UNROLL(2)
    for (int i = 0; i < kSlotPacks; ++i)
      slots[turn][i] = load_global(own + access * kSlotPacks + i);
  }

  const int first = block_index() * job.tiles_in_block;
  const int end = first + std::min(job.tiles_in_block, job.tiles - first);
  for (int tile = first; tile < end; ++tile) {
    const Offsets offsets = offsets_of_tile(job, tile);
    const Unit* const from = element_at<Unit>(job.at.in, offsets.in);
    Unit* const to = element_at<Unit>(job.at.out, offsets.out);
    Words loaded[kAccesses];
    BANDLOOM_UNROLL(8)
    for (int turn = 0; turn < kAccesses; ++turn) {
      if (access_of(turn) >= job.accesses) break;
      loaded[turn] = load_global(reinterpret_cast<const Words*>(from + reads[turn]));
    }
    sync_block();
    BANDLOOM_UNROLL(8)
    for (int turn = 0; turn < kAccesses; ++turn) {
      if (access_of(turn) >= job.accesses) break;
      auto* const words =
          reinterpret_cast<Word*>(shared_memory() + skewed(access_of(turn) * sizeof(Access)));
      BANDLOOM_UNROLL(4)
      for (size_t i = 0; i < sizeof(Words) / sizeof(Word); ++i)
        store_shared(words + i, loaded[turn].at[i]);
    }
    sync_block();
    BANDLOOM_UNROLL(8)
    for (int turn = 0; turn < kAccesses; ++turn) {
      if (access_of(turn) >= job.accesses) break;
      Access units;
      BANDLOOM_UNROLL(16)
      for (int i = 0; i < kUnits; ++i) {
        const std::byte* const slot = shared_memory() + slots[turn][i / 8].at[i % 8];
        units.at[i] = load_shared(reinterpret_cast<const Unit*>(slot));
      }
      store_global(reinterpret_cast<Access*>(to + writes[turn]), units);
    }
  }
}

template <class Unit>
Kernel<ShuffleJob> of_unit(bool is_wide) {
  return is_wide ? &shuffle_tiles<Unit, true> : &shuffle_tiles<Unit, false>;
}

}  // namespace

Kernel<ShuffleJob> kernel_for(const ShuffleJob& job) {
  if (job.unit == 1) return of_unit<uint8_t>(job.is_wide);
  return job.unit == 2 ? of_unit<uint16_t>(job.is_wide) : of_unit<uint32_t>(job.is_wide);
}

}  // namespace bandloom::gpu
