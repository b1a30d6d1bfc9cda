// A Vector core's buffer, as blocks of floats, and the ways into it and out of it.
#pragma once

#include "core.h"

namespace bandloom::ascend {

constexpr int kBlockBytes = kBlock * 4;
constexpr int kInletAt = 0;
constexpr int kOutletAt = 2 * kBlockBytes;
constexpr int kSumsAt = 4 * kBlockBytes;
constexpr int kTablesAt = 5 * kBlockBytes;
/// Four blocks for the kernel itself. The last 16 KiB of the buffer stay free for PTO.
constexpr int kOwnAt = 7 * kBlockBytes;

template <class T, int kSize = kBlock>
struct Flat : pto::Tile<pto::TileType::Vec, T, 1, kSize, pto::BLayout::RowMajor, 1, DYNAMIC> {
  using Tile = pto::Tile<pto::TileType::Vec, T, 1, kSize, pto::BLayout::RowMajor, 1, DYNAMIC>;

  BANDLOOM_CORE Flat(int at, int count) : Tile(count) { place(tile(), at); }
  BANDLOOM_CORE Tile& tile() { return *this; }
};

/// The Vector pipe overlaps its instructions, unless it is told not to.
BANDLOOM_CORE void settle() {
  drain<PIPE_V>();
}

BANDLOOM_CORE Box rows_of(int rows, int run, int64_t stride, int pitch) {
  return {run, {1, 1, 1, rows}, {0, 0, 0, rows > 1 ? static_cast<int>(stride) : run}, pitch};
}

// A tile's pitch is part of its type.
template <bool kLoads, class T, int kPitch = kLeastPitch>
BANDLOOM_CORE void move_box(int at, Address address, const Box& box) {
  if constexpr (kPitch < kBlock) {
    if (box.pitch > kPitch) return move_box<kLoads, T, 2 * kPitch>(at, address, box);
  }
  using Sizes = pto::Shape<DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC>;
  using Strides = pto::Stride<DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC, 1>;
  pto::GlobalTensor<T, Sizes, Strides> outside(
      global<T>(address), Sizes(box.size[0], box.size[1], box.size[2], box.size[3], box.run),
      Strides(box.stride[0], box.stride[1], box.stride[2], box.stride[3]));
  pto::Tile<pto::TileType::Vec, T, kBlock / kPitch, kPitch, pto::BLayout::RowMajor, DYNAMIC,
            DYNAMIC>
      inside(box.size[0] * box.size[1] * box.size[2] * box.size[3], box.run);
  place(inside, at);
  if constexpr (kLoads) {
    TLOAD(inside, outside);
  } else {
    TSTORE(outside, inside);
  }
}

template <bool kLoads>
BANDLOOM_CORE void move_box(int at, Address address, const Box& box, int unit) {
  unit == 2 ? move_box<kLoads, uint16_t>(at, address, box)
            : move_box<kLoads, uint32_t>(at, address, box);
}

/// Replaces a table of 32-bit values, once the instructions that read it are done.
BANDLOOM_CORE void load_table(int at, Address address, int count) {
  order<PIPE_V, PIPE_MTE2>();
  drain<PIPE_MTE2>();
  move_box<true, uint32_t>(at, address, rows_of(1, count, count, kBlock));
  order<PIPE_MTE2, PIPE_V>();
}

template <class To, class From>
BANDLOOM_CORE void convert(int to, int from, int count) {
  Flat<To> result(to, count);
  Flat<From> source(from, count);
  TCVT(result.tile(), source.tile(),
       sizeof(To) < sizeof(From) ? pto::RoundMode::CAST_RINT : pto::RoundMode::CAST_NONE);
}

BANDLOOM_CORE void multiply(int to, int from, float factor, int count) {
  Flat<float> result(to, count);
  Flat<float> source(from, count);
  TMULS(result.tile(), source.tile(), factor);
}

BANDLOOM_CORE void add(int to, int other, int count) {
  Flat<float> sums(to, count);
  Flat<float> terms(other, count);
  TADD(sums.tile(), sums.tile(), terms.tile());
  settle();
}

BANDLOOM_CORE void set_to_zero(int at, int count) {
  Flat<float> zeros(at, count);
  TEXPANDS(zeros.tile(), 0.0F);
  settle();
}

/// `to[i] = from[order[i]]`, where `from` may have a zero after its block.
template <class T>
BANDLOOM_CORE void gather(int to, int from, int order_at, int count) {
  constexpr int kReach = kBlock + kLeastPitch;
  Flat<T> result(to, count);
  Flat<T, kReach> source(from, kReach);
  Flat<int32_t> places(order_at, count);
  Flat<int32_t> spare(kOwnAt + 3 * kBlockBytes, count);
  TGATHER(result.tile(), source.tile(), places.tile(), spare.tile());
}

class Inlet : public Turns<PIPE_MTE2, PIPE_V> {
 public:
  /// Returns where the box lies until `emptied`.
  BANDLOOM_CORE int load(Address address, const Box& box, int unit) {
    const int at = kInletAt + begin() * kBlockBytes;
    move_box<true>(at, address, box, unit);
    filled();
    return at;
  }

  /// `scale` is for f32 alone.
  BANDLOOM_CORE void load_floats(int to, Address address, const Box& box, Type type,
                                 float scale = 1) {
    const int from = load(address, box, bytes_of(type));
    const int count = box.size[3] * box.pitch;
    if (type == Type::f16) convert<float, half>(to, from, count);
    if (type == Type::bf16) convert<float, bfloat16_t>(to, from, count);
    if (type == Type::f32) multiply(to, from, scale, count);
    emptied();
    settle();
  }
};

class Outlet : public Turns<PIPE_V, PIPE_MTE3> {
 public:
  /// Returns where the box is to be made.
  BANDLOOM_CORE int open() { return at_ = kOutletAt + begin() * kBlockBytes; }
  BANDLOOM_CORE void store(Address address, const Box& box, int unit) {
    filled();
    move_box<false>(at_, address, box, unit);
    emptied();
    settle();
  }

  /// Stores the block at `kSumsAt`, which has its bias already.
  BANDLOOM_CORE void store_sums(Address address, const Box& box, const Ending& ending) {
    const int count = box.size[3] * box.pitch;
    if (ending.curve != Curve::none) {
      Flat<float> sums(kSumsAt, count);
      if (ending.curve == Curve::relu) TRELU(sums.tile(), sums.tile());
      if (ending.curve == Curve::leaky_relu) TLRELU(sums.tile(), sums.tile(), ending.slope);
      settle();
    }
    const int to = open();
    if (ending.type == Type::f16) convert<half, float>(to, kSumsAt, count);
    if (ending.type == Type::bf16) convert<bfloat16_t, float>(to, kSumsAt, count);
    if (ending.type == Type::f32) multiply(to, kSumsAt, 1, count);
    store(address, box, bytes_of(ending.type));
  }

 private:
  int at_ = 0;
};

}  // namespace bandloom::ascend
