// How a thread finds its elements. The headers of this folder are all that the planners and the
// library of kernels share, so they hold plain structs. Strides count elements.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace bandloom::gpu {

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;

struct Quotient {
  int whole;
  int rest;
};

/// Divides numbers below 2^31 by a multiplication, where a GPU takes twenty instructions.
class Divisor {
 public:
  constexpr Divisor() = default;
  constexpr explicit Divisor(int64_t value)
      : value_(static_cast<int>(value)),
        shift_(std::bit_width(static_cast<uint64_t>(value - 1))),
        factor_(static_cast<uint32_t>((((uint64_t{1} << shift_) - value) << 32) / value + 1)) {}

  constexpr int value() const { return value_; }
  constexpr Quotient divide(uint32_t number) const {
    const auto high = static_cast<uint32_t>((uint64_t{number} * factor_) >> 32);
    const auto whole = static_cast<int>((high + number) >> shift_);
    return {whole, static_cast<int>(number) - whole * value_};
  }

 private:
  int value_ = 1;
  int shift_ = 0;
  uint32_t factor_ = 1;
};

struct alignas(8) Span {
  int first;
  int count;
};

struct Offsets {
  int64_t in = 0;
  int64_t out = 0;
};

inline constexpr int kMaxPlaneAxes = 10;

/// The axes that a kernel only repeats its work along, innermost first.
struct Planes {
  struct Axis {
    Divisor size;
    Offsets stride;
  };
  int count = 1;
  int rank = 0;
  Axis axes[kMaxPlaneAxes];

  constexpr Offsets offsets_of(int plane) const {
    Offsets offsets;
    for (int axis = 0; axis < rank && plane > 0; ++axis) {
      const Quotient index = axes[axis].size.divide(plane);
      offsets.in += index.rest * axes[axis].stride.in;
      offsets.out += index.rest * axes[axis].stride.out;
      plane = index.whole;
    }
    return offsets;
  }
};

/// The addresses of one launch. A job holds offsets into `tables`, so it is made before they exist.
struct Operands {
  const void* in = nullptr;
  void* out = nullptr;
  const std::byte* tables = nullptr;
};

/// An array at an offset from `Operands::tables`. Nothing lies at offset 0.
template <class T>
struct Table {
  uint32_t offset = 0;

  constexpr bool exists() const { return offset != 0; }
  constexpr const T* in(const std::byte* tables) const {
    // NOLINTNEXTLINE(bugprone-casting-through-void): only constexpr functions reach the device.
    return static_cast<const T*>(static_cast<const void*>(tables + offset));
  }
};

struct Grid {
  uint32_t blocks = 1;
  uint32_t slices = 1;  ///< the grid's second axis
  uint32_t threads = kThreads;
  uint32_t shared_bytes = 0;
};

}  // namespace bandloom::gpu
