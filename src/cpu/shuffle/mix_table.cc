#include "cpu/shuffle/mix_table.h"

#include <algorithm>
#include <span>

#include "core/arithmetic.h"

namespace bandloom::detail {
namespace {

// One byte's move, and where the run of input bytes that holds it ends.
struct Move {
  int64_t in = 0;
  int64_t out = 0;
  int64_t in_run_end = 0;
};

void add_vector(Tile& tile, std::span<const Move> bytes) {
  const int64_t width = std::ssize(bytes);
  std::vector<Move> by_input(bytes.begin(), bytes.end());
  std::ranges::sort(by_input, {}, &Move::in);
  MixedVector& vector = tile.vectors.emplace_back(MixedVector{.out = bytes.front().out});
  for (const Move& move : by_input) {
    if (vector.windows == 0 || move.in >= tile.window_offsets.back() + width) {
      ++vector.windows;
      tile.window_offsets.push_back(std::min(move.in, move.in_run_end - width));
      tile.window_indices.insert(tile.window_indices.end(), width, kUnusedByte);
    }
    tile.window_indices.end()[move.out - vector.out - width] =
        static_cast<uint8_t>(move.in - tile.window_offsets.back());
  }
}

}  // namespace

bool pack_mix_table(Tile& tile, int64_t width) {
  const Loop along = tile.along;
  tile.group = ceil_div(width, std::min(along.in_stride, along.out_stride));
  if (tile.group > along.size) return false;

  std::vector<Move> moves;
  for (int64_t step = 0; step < tile.group; ++step) {
    for (const Offsets offsets : tile.offsets) {
      for (int64_t byte = 0; byte < tile.unit; ++byte) {
        moves.push_back({offsets.in + step * along.in_stride + byte,
                         offsets.out + step * along.out_stride + byte});
      }
    }
  }
  std::ranges::sort(moves, std::greater{}, &Move::in);
  for (size_t i = 0; i < moves.size(); ++i) {
    const bool continues = i > 0 && moves[i - 1].in <= moves[i].in + 1;
    moves[i].in_run_end = continues ? moves[i - 1].in_run_end : moves[i].in + 1;
  }
  std::ranges::sort(moves, {}, &Move::out);
  const int64_t run = tile.group * along.out_stride;
  for (int64_t first = 0; first < std::ssize(moves); first += run) {
    for (int64_t at = 0; at < run; at += width) {
      add_vector(tile, std::span(moves).subspan(first + std::min(at, run - width), width));
    }
  }
  return true;
}

}  // namespace bandloom::detail
