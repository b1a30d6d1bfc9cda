// All the PTX, and every built-in that the kernels use. The emulator has a header of this name too.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#define BANDLOOM_DEVICE __device__ __forceinline__
#define BANDLOOM_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks)
/// A kernel's argument, which it may index and refer to without a copy.
#define BANDLOOM_JOB const __grid_constant__
#define BANDLOOM_PRAGMA(text) _Pragma(#text)
#define BANDLOOM_UNROLL(count) BANDLOOM_PRAGMA(unroll count)

namespace bandloom::gpu {

BANDLOOM_DEVICE int thread_index() {
  return static_cast<int>(threadIdx.x);
}
BANDLOOM_DEVICE int thread_count() {
  return static_cast<int>(blockDim.x);
}
BANDLOOM_DEVICE int block_index() {
  return static_cast<int>(blockIdx.x);
}
BANDLOOM_DEVICE int block_count() {
  return static_cast<int>(gridDim.x);
}
BANDLOOM_DEVICE int slice_index() {
  return static_cast<int>(blockIdx.y);
}

BANDLOOM_DEVICE void sync_block() {
  __syncthreads();
}

BANDLOOM_DEVICE std::byte* shared_memory() {
  extern __shared__ __align__(128) std::byte bytes[];
  return bytes;
}

/// `from` must be a value in registers: nvcc would copy from memory in pieces, as if it were
/// unaligned.
template <class To, class From>
BANDLOOM_DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

/// The built-in type that moves a `T` in one instruction.
template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t,
                       std::conditional_t<sizeof(T) == 4, uint32_t,
                                          std::conditional_t<sizeof(T) == 8, uint2, uint4>>>>;

/// `pointer + count` in one instruction. The compiler would work out the whole address again.
template <class T>
BANDLOOM_DEVICE T* moved(T* pointer, int count) {
  T* result;
  asm("mad.wide.s32 %0, %1, %2, %3;"
      : "=l"(result)
      : "r"(count), "n"(static_cast<int>(sizeof(T))), "l"(pointer));
  return result;
}

/// Of memory that this launch does not write.
template <class T>
BANDLOOM_DEVICE T load_global(const T* from) {
  return bits_as<T>(__ldg(reinterpret_cast<const BitsOf<T>*>(from)));
}

/// Of memory that this thread may write afterwards.
template <class T>
BANDLOOM_DEVICE T load_written(const T* from) {
  __builtin_assume(__isGlobal(from));
  const BitsOf<T> bits = *reinterpret_cast<const BitsOf<T>*>(from);
  return bits_as<T>(bits);
}

template <class T>
BANDLOOM_DEVICE void store_global(T* to, const T& value) {
  __builtin_assume(__isGlobal(to));
  *reinterpret_cast<BitsOf<T>*>(to) = bits_as<BitsOf<T>>(value);
}

template <class T>
BANDLOOM_DEVICE T load_shared(const T* from) {
  const BitsOf<T> bits = *reinterpret_cast<const BitsOf<T>*>(from);
  return bits_as<T>(bits);
}

template <class T>
BANDLOOM_DEVICE void store_shared(T* to, const T& value) {
  *reinterpret_cast<BitsOf<T>*>(to) = bits_as<BitsOf<T>>(value);
}

BANDLOOM_DEVICE float widen_half(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

BANDLOOM_DEVICE uint32_t narrow_halves(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

BANDLOOM_DEVICE uint32_t narrow_bfloats(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

/// To nearest even. It saturates, and NaN becomes 0.
BANDLOOM_DEVICE uint32_t round_to_level(float value) {
  return __float2uint_rn(value);
}

BANDLOOM_DEVICE int count_ones(uint32_t bits) {
  return __popc(bits);
}

/// The word that lane `lane` modulo 32 gives. The whole warp takes part.
BANDLOOM_DEVICE uint32_t from_lane(uint32_t word, int lane) {
  return __shfl_sync(0xFFFFFFFF, word, lane);
}

BANDLOOM_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy `size` bytes, and to zero the rest of 16. Both addresses are aligned to 16.
BANDLOOM_DEVICE void copy_async(void* to_shared, const void* from, int size) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to_shared)), "l"(from), "r"(size)
               : "memory");
}

/// Closes a group of this thread's copies.
BANDLOOM_DEVICE void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Until all but its last `kPending` groups have landed.
template <int kPending>
BANDLOOM_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}

#define BANDLOOM_LDMATRIX(form)                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])           \
               : "r"(shared_address(row))                                                 \
               : "memory")

/// Four matrices of 8 rows by 16 bytes. Lane l gives the address of row l % 8 of matrix l / 8, and
/// gets its `cell_of_loaded` of each.
template <bool kTransposes>
BANDLOOM_DEVICE void load_matrices(uint32_t (&words)[4], const void* row) {
  if constexpr (kTransposes) {
    BANDLOOM_LDMATRIX(".trans");
  } else {
    BANDLOOM_LDMATRIX("");
  }
}

#define BANDLOOM_MMA(form, sum)                                                   \
  asm volatile("mma.sync.aligned." form                                           \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/// These add a warp's product to its sums, in the layouts of contract/fragments.h.
BANDLOOM_DEVICE void multiply_halves(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                     uint32_t b1) {
  BANDLOOM_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
}

BANDLOOM_DEVICE void multiply_bfloats(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                      uint32_t b1) {
  BANDLOOM_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
}

/// A is unsigned, and B signed.
BANDLOOM_DEVICE void multiply_bytes(int (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                    uint32_t b1) {
  BANDLOOM_MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r");
}

#define BANDLOOM_SPARSE_MMA(type)                                                               \
  asm volatile(                                                                                 \
      "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32." type "." type               \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0;"  \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                              \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), \
        "r"(metadata))

/// Twice as deep, of an A that has two values in every four.
BANDLOOM_DEVICE void multiply_sparse_halves(float (&sums)[4], const uint32_t (&a)[4],
                                            const uint32_t (&b)[4], uint32_t metadata) {
  BANDLOOM_SPARSE_MMA("f16");
}

BANDLOOM_DEVICE void multiply_sparse_bfloats(float (&sums)[4], const uint32_t (&a)[4],
                                             const uint32_t (&b)[4], uint32_t metadata) {
  BANDLOOM_SPARSE_MMA("bf16");
}

#undef BANDLOOM_LDMATRIX
#undef BANDLOOM_SPARSE_MMA
#undef BANDLOOM_MMA

}  // namespace bandloom::gpu
