// The instructions that a warp runs together. Sums are rounded to nearest, where tensor cores cut
// off.
#include <bit>
#include <type_traits>

#include "block.h"
#include "contract/fragments.h"

namespace emulator {
namespace {

using bandloom::gpu::Cell;
using bandloom::gpu::kMmaColumns;
using bandloom::gpu::kMmaRows;

constexpr int kDepthWords = bandloom::gpu::kMmaBytes / 4;

float from_half(uint32_t word, int part) {
  return static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(word >> 16 * part)));
}
float from_bfloat(uint32_t word, int part) {
  return std::bit_cast<float>(word >> 16 * part << 16);
}
int from_unsigned(uint32_t word, int part) {
  return static_cast<uint8_t>(word >> 8 * part);
}
int from_signed(uint32_t word, int part) {
  return (from_unsigned(word, part) ^ 128) - 128;
}

template <int kParts, auto kFromA, auto kFromB, bool kIsSparse = false>
void multiply(const Operands (&lanes)[kLanes]) {
  using Sum = decltype(kFromA(0, 0));
  constexpr int kDepth = kDepthWords * kParts * (kIsSparse ? 2 : 1);
  uint32_t places[kMmaRows][kDepthWords];
  for (int i = 0; i < kLanes * 8 && kIsSparse; ++i) {
    if (i / 8 % 4 >= 2) continue;
    const Cell cell = bandloom::gpu::cell_of_metadata(i / 8, i % 8);
    const uint32_t nibble = places[cell.row][cell.column] =
        lanes[i / 8].metadata >> 4 * (i % 8) & 15;
    if (nibble % 4 >= nibble / 4) report("metadata that is out of order");
  }
  Sum a[kDepth][kMmaRows] = {};
  Sum b[kDepth][kMmaColumns];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int word = 0; word < 4; ++word) {
      const Cell of_a = bandloom::gpu::cell_of_a(lane, word);
      const Cell of_b = bandloom::gpu::cell_of_b(lane, word);
      for (int part = 0; part < kParts; ++part) {
        const int deep = kIsSparse
                             ? 4 * of_a.column + (places[of_a.row][of_a.column] >> 2 * part & 3)
                             : of_a.column * kParts + part;
        a[deep][of_a.row] = kFromA(lanes[lane].a[word], part);
        if (kIsSparse || word < 2)
          b[of_b.row * kParts + part][of_b.column] = kFromB(lanes[lane].b[word], part);
      }
    }
  }
  Sum products[kMmaColumns][kMmaRows];
  const Sum start = is_broken("mma") ? 1 : 0;
  for (int column = 0; column < kMmaColumns; ++column) {
    for (Sum& sum : products[column]) sum = start;
    for (int k = 0; k < kDepth; ++k) {
      for (int row = 0; row < kMmaRows; ++row) products[column][row] += a[k][row] * b[k][column];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const Cell cell = bandloom::gpu::cell_of_sum(lane, i);
      static_cast<Sum*>(lanes[lane].result)[i] += products[cell.column][cell.row];
    }
  }
}

void load_matrices(const Operands (&lanes)[kLanes], bool transposes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto half = [&](int which) {
        const Cell cell = bandloom::gpu::cell_of_loaded(lane, which, transposes);
        return lanes[8 * matrix + cell.row].a[cell.column / 2] >> 16 * (cell.column % 2) & 0xFFFF;
      };
      static_cast<uint32_t*>(lanes[lane].result)[matrix] = half(0) | half(1) << 16;
    }
  }
}

}  // namespace

void perform(Collective kind, const Operands (&lanes)[kLanes]) {
  switch (kind) {
    case Collective::from_lane:
      for (const Operands& lane : lanes)
        *static_cast<uint32_t*>(lane.result) = *lanes[*lane.b % kLanes].a;
      return;
    case Collective::load_matrices:
    case Collective::load_transposed:
      return load_matrices(lanes, kind == Collective::load_transposed);
    case Collective::multiply_sparse_halves:
      return multiply<2, from_half, from_half, true>(lanes);
    case Collective::multiply_sparse_bfloats:
      return multiply<2, from_bfloat, from_bfloat, true>(lanes);
    case Collective::multiply_halves:
      return multiply<2, from_half, from_half>(lanes);
    case Collective::multiply_bfloats:
      return multiply<2, from_bfloat, from_bfloat>(lanes);
    case Collective::multiply_bytes:
      return multiply<4, from_unsigned, from_signed>(lanes);
  }
}

}  // namespace emulator
