// Runs the threads of a block as fibers of one host thread. A warp runs as far as it can before
// another starts, in a random order, so that a missing barrier shows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>

namespace emulator {

inline constexpr int kLanes = 32;

struct Launch {
  std::function<void()> thread;
  int blocks;
  int slices;
  int threads;
  size_t shared_bytes;
};

void run(const Launch& launch);

/// Prints the fault and where it happened, and aborts.
[[noreturn]] void report(const char* fault);

int thread_index();
int thread_count();
int block_index();
int block_count();
int slice_index();
/// It starts out as NaNs.
std::byte* shared_memory();
void sync_block();

enum class Access : uint8_t { global_load, global_store, shared };

/// Checks that it is aligned, and for shared memory within bounds, and counts it.
void note(Access kind, const void* address, size_t size, const std::source_location& site);

struct Copy {
  void* to;
  const void* from;
  int size;
};

void queue_copy(const Copy& copy);
void commit_copies();
/// Takes the oldest copy of this thread, unless it is in the last `pending` groups or in none.
bool next_copy(int pending, Copy& copy);

struct alignas(16) Words {
  uint32_t at[4];
};

enum class Collective : uint8_t {
  from_lane,
  load_matrices,
  load_transposed,
  multiply_halves,
  multiply_bfloats,
  multiply_bytes,
  multiply_sparse_halves,
  multiply_sparse_bfloats
};

/// The registers of one lane.
struct Operands {
  const uint32_t* a;
  const uint32_t* b;
  void* result;
  uint32_t metadata = 0;
};

/// Waits for the other lanes, which must do the same. It orders no memory.
void with_warp(Collective kind, const Operands& own);
void perform(Collective kind, const Operands (&lanes)[kLanes]);

/// Whether BANDLOOM_EMULATOR_BREAKS asks for a wrong result from something whose name holds its
/// value.
bool is_broken(const char* name);

}  // namespace emulator
