#include "block.h"

#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>

#include <algorithm>
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "counters.h"

// This file is never instrumented, and tells whichever sanitizer the process has about its fibers.
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __tsan_acquire
#pragma weak __tsan_release
#pragma weak __tsan_create_fiber
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_switch_to_fiber

namespace emulator {
namespace {

namespace context = boost::context::detail;

constexpr int kMaxThreads = 1024;
constexpr size_t kStackBytes = 128 << 10;
constexpr size_t kMostCopies = 512;

bool has_asan() {
  return &__sanitizer_start_switch_fiber != nullptr;
}
bool has_tsan() {
  return &__tsan_switch_to_fiber != nullptr;
}

// What this fiber has done happens before what follows a later `acquire` of the same clock.
void release(void* clock) {
  if (has_tsan()) __tsan_release(clock);
}
void acquire(void* clock) {
  if (has_tsan()) __tsan_acquire(clock);
}

struct Fiber {
  context::fcontext_t context = nullptr;
  const void* stack = nullptr;
  size_t stack_bytes = kStackBytes;
  void* tsan = nullptr;
};

struct Gate {
  int waiting = 0;
  uint64_t round = 0;
  std::array<char, 2> clocks{};
};

struct Thread {
  Fiber fiber;
  bool is_done = false;
  const Gate* gate = nullptr;  // at which it waits for the end of `round`
  uint64_t round = 0;
  std::array<std::pair<Copy, int>, kMostCopies> copies;  // a ring, each with its group
  size_t queued = 0;
  size_t landed = 0;
  int groups = 0;
};

struct Warp {
  Gate gate;
  Collective kind{};
  Operands lanes[kLanes] = {};
};

struct Block {
  const Launch* launch = nullptr;
  int index = 0;
  int slice = 0;
  int current = 0;
  std::byte* shared = nullptr;
  Gate gate;
  Fiber scheduler;
  std::array<char, 2> start_and_end{};  // TSan's clocks
  std::array<Warp, kMaxThreads / kLanes> warps;
  std::array<Thread, kMaxThreads> threads;
};

Block& block = *new Block;

void switch_to(Fiber& next, bool comes_back = true) {
  void* fake_stack = nullptr;
  if (has_asan())
    __sanitizer_start_switch_fiber(comes_back ? &fake_stack : nullptr, next.stack,
                                   next.stack_bytes);
  if (has_tsan()) __tsan_switch_to_fiber(next.tsan, __tsan_switch_to_fiber_no_sync);
  next.context = context::jump_fcontext(next.context, nullptr).fctx;
  if (has_asan()) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void start_thread(context::transfer_t from) {
  Fiber& scheduler = block.scheduler;
  scheduler.context = from.fctx;
  if (has_asan())
    __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);
  acquire(&block.start_and_end[0]);
  block.launch->thread();
  release(&block.start_and_end[1]);
  block.threads[block.current].is_done = true;
  switch_to(scheduler, false);
}

// Returns true to the last of `count` threads, which does not wait.
bool meet(Gate& gate, int count) {
  if (++gate.waiting == count) {
    gate.waiting = 0;
    ++gate.round;
    return true;
  }
  Thread& thread = block.threads[block.current];
  thread.gate = &gate;
  thread.round = gate.round;
  switch_to(block.scheduler);
  return false;
}

bool resume(int index) {
  Thread& thread = block.threads[index];
  if (thread.is_done || (thread.gate != nullptr && thread.gate->round == thread.round))
    return false;
  thread.gate = nullptr;
  block.current = index;
  switch_to(thread.fiber);
  return true;
}

void prepare(Thread& thread) {
  Fiber& fiber = thread.fiber;
  if (fiber.stack == nullptr) fiber.stack = std::malloc(kStackBytes);
  if (has_tsan() && fiber.tsan == nullptr) fiber.tsan = __tsan_create_fiber(0);
  // Its last thread never unwound.
  if (has_asan()) __asan_unpoison_memory_region(fiber.stack, kStackBytes);
  fiber.context = context::make_fcontext(
      static_cast<char*>(const_cast<void*>(fiber.stack)) + kStackBytes, kStackBytes, start_thread);
  thread.is_done = false;
  thread.gate = nullptr;
  thread.queued = thread.landed = thread.groups = 0;
}

void run_block() {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  static std::minstd_rand random(1);
  const int count = block.launch->threads;
  std::memset(block.shared, 0xFF, block.launch->shared_bytes);
  std::for_each_n(block.threads.begin(), count, prepare);
  std::vector<int> warps(count / kLanes);
  std::iota(warps.begin(), warps.end(), 0);
  release(&block.start_and_end[0]);
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    std::ranges::shuffle(warps, random);
    for (const int warp : warps) {
      for (bool again = true; again; has_moved |= again) {
        again = false;
        const auto flip = static_cast<int>(random() % kLanes);
        for (int lane = 0; lane < kLanes; ++lane) again |= resume(warp * kLanes + (lane ^ flip));
      }
    }
  }
  acquire(&block.start_and_end[1]);
  for (block.current = 0; block.current < count; ++block.current) {
    if (!block.threads[block.current].is_done) report("a barrier that not all threads reach");
  }
  end_block();
}

}  // namespace

void run(const Launch& launch) {
  void* shared = nullptr;
  if (posix_memalign(&shared, 128, std::max<size_t>(launch.shared_bytes, 1)) != 0)
    report("no memory");
  const std::unique_ptr<void, decltype(&std::free)> owned(shared, std::free);
  block.shared = static_cast<std::byte*>(shared);
  block.launch = &launch;
  if (has_tsan()) block.scheduler.tsan = __tsan_get_current_fiber();
  const int64_t all = int64_t{launch.blocks} * launch.slices;
  const int64_t count = sampled_blocks > 0 ? std::min<int64_t>(sampled_blocks, all) : all;
  // A prime step meets each place in a row of blocks about equally often.
  const int64_t step = count < all ? 1000003 : 1;
  block_weight = static_cast<double>(all) / static_cast<double>(count);
  ++counts.launches;
  for (int64_t i = 0; i < count; ++i) {
    block.slice = static_cast<int>(i * step % all / launch.blocks);
    block.index = static_cast<int>(i * step % launch.blocks);
    run_block();
  }
}

void report(const char* fault) {
  std::fprintf(stderr, "emulator: %s, in thread %d of block %d\n", fault, block.current,
               block.index);
  std::abort();
}

int thread_index() {
  return block.current;
}
int thread_count() {
  return block.launch->threads;
}
int block_index() {
  return block.index;
}
int block_count() {
  return block.launch->blocks;
}
int slice_index() {
  return block.slice;
}
std::byte* shared_memory() {
  return block.shared;
}

void sync_block() {
  // Two clocks, since a fast thread reaches the next barrier before a slow one has left this.
  void* const clock = &block.gate.clocks[block.gate.round % 2];
  release(clock);
  if (meet(block.gate, thread_count())) end_phase();
  acquire(clock);
}

void note(Access kind, const void* address, size_t size, const std::source_location& site) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const uintptr_t in_shared = at - reinterpret_cast<uintptr_t>(block.shared);
  if ((at & (size - 1)) != 0) report("a misaligned access");
  const size_t limit = block.launch->shared_bytes;
  if ((kind == Access::shared) != (in_shared < limit && in_shared + size <= limit)) {
    report("an access outside its space of memory");
  }
  if (sampled_blocks > 0) count_access(block.current, kind, at, size, site);
}

void queue_copy(const Copy& copy) {
  Thread& thread = block.threads[block.current];
  if (thread.queued - thread.landed == kMostCopies) report("too many copies in flight");
  thread.copies[thread.queued++ % kMostCopies] = {copy, thread.groups};
}

void commit_copies() {
  ++block.threads[block.current].groups;
}

bool next_copy(int pending, Copy& copy) {
  Thread& thread = block.threads[block.current];
  const auto& [oldest, group] = thread.copies[thread.landed % kMostCopies];
  if (thread.landed == thread.queued || group >= thread.groups - pending) return false;
  copy = oldest;
  ++thread.landed;
  return true;
}

void with_warp(Collective kind, const Operands& own) {
  Warp& warp = block.warps[block.current / kLanes];
  if (warp.gate.waiting > 0 && warp.kind != kind)
    report("lanes in different instructions of a warp");
  warp.kind = kind;
  warp.lanes[block.current % kLanes] = own;
  if (meet(warp.gate, kLanes)) perform(kind, warp.lanes);
}

bool is_broken(const char* name) {
  static const char* const broken = std::getenv("BANDLOOM_EMULATOR_BREAKS");
  return broken != nullptr && std::strstr(name, broken) != nullptr;
}

}  // namespace emulator
