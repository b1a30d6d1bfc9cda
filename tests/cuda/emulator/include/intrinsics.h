// What src/cuda/kernels/nvidia/intrinsics.h means, for a host compiler. Every access of memory is
// made here, in the code that the sanitizers instrument.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <source_location>

#include "../block.h"

#define BANDLOOM_DEVICE inline
#define BANDLOOM_KERNEL(threads, blocks)
#define BANDLOOM_JOB const
#define BANDLOOM_UNROLL(count)

namespace bandloom::gpu {

using Site = std::source_location;
using emulator::block_count;
using emulator::block_index;
using emulator::shared_memory;
using emulator::slice_index;
using emulator::sync_block;
using emulator::thread_count;
using emulator::thread_index;

template <class To, class From>
To bits_as(const From& from) {
  return std::bit_cast<To>(from);
}

template <class T>
T* moved(T* pointer, int count) {
  return pointer + count;
}

template <class T>
T load_global(const T* from, Site site = Site::current()) {
  emulator::note(emulator::Access::global_load, from, sizeof(T), site);
  return *from;
}

template <class T>
T load_written(const T* from, Site site = Site::current()) {
  return load_global(from, site);
}

template <class T>
void store_global(T* to, const T& value, Site site = Site::current()) {
  emulator::note(emulator::Access::global_store, to, sizeof(T), site);
  *to = value;
}

template <class T>
T load_shared(const T* from, Site site = Site::current()) {
  emulator::note(emulator::Access::shared, from, sizeof(T), site);
  return *from;
}

template <class T>
void store_shared(T* to, const T& value, Site site = Site::current()) {
  emulator::note(emulator::Access::shared, to, sizeof(T), site);
  *to = value;
}

inline float widen_half(uint16_t bits) {
  return static_cast<float>(std::bit_cast<_Float16>(bits));
}

inline uint32_t narrow_halves(float low, float high) {
  const auto narrow = [](float value) {
    return uint32_t{std::bit_cast<uint16_t>(static_cast<_Float16>(value))};
  };
  return narrow(low) | narrow(high) << 16;
}

inline uint32_t narrow_bfloats(float low, float high) {
  const auto narrow = [](float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  };
  return narrow(low) | narrow(high) << 16;
}

inline uint32_t round_to_level(float value) {
  return value > 0 ? static_cast<uint32_t>(std::min<double>(std::nearbyint(value), UINT32_MAX)) : 0;
}

/// The target holds NaNs from now until the wait that covers it.
inline void copy_async(void* to_shared, const void* from, int size, Site site = Site::current()) {
  emulator::note(emulator::Access::shared, to_shared, 16, site);
  if (size > 0) emulator::note(emulator::Access::global_load, from, 16, site);
  std::memset(to_shared, 0xFF, 16);
  emulator::queue_copy({to_shared, from, size});
}

using emulator::commit_copies;

template <int kPending>
void wait_for_copies() {
  for (emulator::Copy copy; emulator::next_copy(kPending, copy);) {
    std::memset(copy.to, 0, 16);
    std::memcpy(copy.to, copy.from, copy.size);
  }
}

inline int count_ones(uint32_t bits) {
  return std::popcount(bits);
}

inline uint32_t from_lane(uint32_t word, int lane) {
  const auto source = static_cast<uint32_t>(lane);
  uint32_t result = 0;
  emulator::with_warp(emulator::Collective::from_lane, {&word, &source, &result});
  return result;
}

template <bool kTransposes>
void load_matrices(uint32_t (&words)[4], const void* row, Site site = Site::current()) {
  using enum emulator::Collective;
  const auto own = load_shared(static_cast<const emulator::Words*>(row), site);
  emulator::with_warp(kTransposes ? load_transposed : load_matrices, {own.at, nullptr, words});
}

inline void multiply_sparse_halves(float (&sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[4],
                                   uint32_t metadata) {
  emulator::with_warp(emulator::Collective::multiply_sparse_halves, {a, b, sums, metadata});
}

inline void multiply_sparse_bfloats(float (&sums)[4], const uint32_t (&a)[4],
                                    const uint32_t (&b)[4], uint32_t metadata) {
  emulator::with_warp(emulator::Collective::multiply_sparse_bfloats, {a, b, sums, metadata});
}

template <class Sum>
void multiply_as(emulator::Collective kind, Sum (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                 uint32_t b1) {
  const uint32_t b[2] = {b0, b1};
  emulator::with_warp(kind, {a, b, sums});
}

inline void multiply_halves(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  multiply_as(emulator::Collective::multiply_halves, sums, a, b0, b1);
}

inline void multiply_bfloats(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  multiply_as(emulator::Collective::multiply_bfloats, sums, a, b0, b1);
}

inline void multiply_bytes(int (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  multiply_as(emulator::Collective::multiply_bytes, sums, a, b0, b1);
}

}  // namespace bandloom::gpu
