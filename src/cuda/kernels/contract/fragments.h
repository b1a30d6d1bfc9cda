// Which lane holds which part of the operands of `mma.sync`. One product takes 32 bytes of depth,
// of any type, so depth is counted in words of four bytes.
#pragma once

namespace bandloom::gpu {

inline constexpr int kMmaRows = 16;
inline constexpr int kMmaColumns = 8;
inline constexpr int kMmaBytes = 32;

struct Cell {
  int row;
  int column;
};

/// The row, and the word of depth, of one of a lane's four registers of A.
constexpr Cell cell_of_a(int lane, int word) {
  return {lane / 4 + word % 2 * 8, lane % 4 + word / 2 * 4};
}

/// The word of depth, and the column, of one of its registers of B.
constexpr Cell cell_of_b(int lane, int word) {
  return {lane % 4 + word * 4, lane / 4};
}

/// Of one of its four sums.
constexpr Cell cell_of_sum(int lane, int sum) {
  return {lane / 4 + sum / 2 * 8, lane % 4 * 2 + sum % 2};
}

/// A 2:4 product is twice as deep. A word of its A holds the two values of four neighbours, and
/// four bits of metadata give their places there, the first in the lower two. This is the word of A
/// that one of the eight nibbles describes, in the first two lanes of every four.
constexpr Cell cell_of_metadata(int lane, int nibble) {
  return {lane / 4 + nibble / 4 * 8, lane % 2 * 4 + nibble % 4};
}

/// Of the 16 that a fragment's metadata takes.
constexpr int metadata_word(int lane) {
  return lane / 4 * 2 + lane % 2;
}

/// Of the 8 by 8 values of 16 bits that `ldmatrix` loads, the one in this half of a lane's
/// register.
constexpr Cell cell_of_loaded(int lane, int half, bool transposes) {
  const Cell cell{lane / 4, lane % 4 * 2 + half};
  return transposes ? Cell{cell.column, cell.row} : cell;
}

}  // namespace bandloom::gpu
