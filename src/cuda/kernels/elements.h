// The types that tensors hold, their conversions, and accesses of several at once.
#pragma once

#include <intrinsics.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "bandloom/tensor.h"

namespace bandloom::gpu {

struct Half {
  uint16_t bits;
};
struct BFloat {
  uint16_t bits;
};

/// One access, so at most 16 bytes.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T at[kCount];
};

template <int kCount, class T>
BANDLOOM_DEVICE Pack<T, kCount> load_pack(const T* from) {
  return load_global(reinterpret_cast<const Pack<T, kCount>*>(from));
}

BANDLOOM_DEVICE bool is_aligned(const void* address, size_t bytes) {
  return (reinterpret_cast<uintptr_t>(address) & (std::min<size_t>(bytes, 16) - 1)) == 0;
}

BANDLOOM_DEVICE float widen(float value) {
  return value;
}
BANDLOOM_DEVICE float widen(Half value) {
  return widen_half(value.bits);
}
BANDLOOM_DEVICE float widen(BFloat value) {
  return bits_as<float>(uint32_t{value.bits} << 16);
}
/// As the low bits of 2^23, since a conversion runs at an eighth of the rate of an addition.
BANDLOOM_DEVICE float widen(uint16_t level) {
  return bits_as<float>(0x4B000000U | level) - 0x1p23F;
}
BANDLOOM_DEVICE float widen(uint8_t level) {
  return widen(uint16_t{level});
}

BANDLOOM_DEVICE float widen(int8_t level) {
  return widen(static_cast<uint8_t>(level ^ 0x80)) - 128;
}

template <class T>
inline constexpr bool kIsHalfWide = std::is_same_v<T, Half> || std::is_same_v<T, BFloat>;

template <class T>
BANDLOOM_DEVICE uint32_t narrow_pair(float low, float high) {
  return std::is_same_v<T, Half> ? narrow_halves(low, high) : narrow_bfloats(low, high);
}

template <class T>
BANDLOOM_DEVICE T narrow(float value) {
  if constexpr (kIsHalfWide<T>) {
    return {static_cast<uint16_t>(narrow_pair<T>(value, 0))};
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return static_cast<T>(narrow<uint8_t>(rintf(value) + 128) ^ 0x80);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(std::min<uint32_t>(round_to_level(value), static_cast<T>(-1)));
  } else {
    return value;
  }
}

/// Rounds `kCount` values, an even number, and stores them side by side. `to` is aligned to them.
template <int kCount, class T>
BANDLOOM_DEVICE void store_pack(T* to, const float* values) {
  if constexpr (sizeof(T) * kCount > 16) {
    store_pack<kCount / 2>(to, values);
    store_pack<kCount / 2>(to + kCount / 2, values + kCount / 2);
  } else if constexpr (kIsHalfWide<T>) {
    Pack<uint32_t, kCount / 2> pairs;
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kCount / 2; ++i) {
      pairs.at[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
    }
    store_global(reinterpret_cast<decltype(pairs)*>(to), pairs);
  } else {
    Pack<T, kCount> pack;
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kCount; ++i) pack.at[i] = narrow<T>(values[i]);
    store_global(reinterpret_cast<decltype(pack)*>(to), pack);
  }
}

/// Calls `visit` with a value of the type that `dtype` names. All threads take the same branch, so
/// one kernel can serve every type of output.
template <class Visit>
constexpr auto with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::f16:
      return visit(Half{});
    case DType::bf16:
      return visit(BFloat{});
    case DType::u8:
      return visit(uint8_t{});
    case DType::u16:
      return visit(uint16_t{});
    default:
      return visit(float{});
  }
}

template <class T>
BANDLOOM_DEVICE T* element_at(void* first, int64_t offset) {
  return static_cast<T*>(first) + offset;
}

template <class T>
BANDLOOM_DEVICE const T* element_at(const void* first, int64_t offset) {
  return static_cast<const T*>(first) + offset;
}

}  // namespace bandloom::gpu
