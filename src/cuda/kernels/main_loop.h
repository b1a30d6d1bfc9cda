// The one loop of products on tensor cores. While a step of 64 is multiplied, the next ones are
// copied to shared memory. B is always dense; A may be dense, a convolution's patch, or sparse.
//
// An operand has `fetch(step, stage)`, which starts its copies, and `load(step, stage, half, to)`,
// which gives a warp its fragments for 32 of the depth.
#pragma once

#include "contract/fragments.h"
#include "contract/matmul_jobs.h"
#include "elements.h"

namespace bandloom::gpu {

inline constexpr int kHalfDepth = kStepDepth / 2;

BANDLOOM_DEVICE int lane_index() {
  return thread_index() % kWarp;
}
BANDLOOM_DEVICE int warp_index() {
  return thread_index() / kWarp;
}

/// `kTiles` times 16 rows of A or columns of B, by two depths of 16.
template <int kTiles>
struct DenseFragments {
  static constexpr int kCount = kTiles;

  /// Adds tile `tile` of this A, times one half of a tile of B.
  template <class T>
  BANDLOOM_DEVICE void multiply(float (&sums)[4], int tile, const uint32_t (&b)[2][4],
                                int side) const {
    BANDLOOM_UNROLL(2)
    for (int deep = 0; deep < 2; ++deep) {
      if constexpr (std::is_same_v<T, Half>) {
        multiply_halves(sums, words[tile][deep], b[deep][side], b[deep][side + 2]);
      } else {
        multiply_bfloats(sums, words[tile][deep], b[deep][side], b[deep][side + 2]);
      }
    }
  }

  uint32_t words[kTiles][2][4];
};

/// `kSize` rows or columns from `first`, of which a warp takes `kTiles` times 16 from `own`.
///
/// A stage has lines of 128 bytes, which are gapless in the matrix. Piece p of line l lies at
/// `p ^ (l % 8)`, so eight lines' pieces are on different banks.
template <int kSize, int kTiles>
class DenseOperand {
 public:
  using Fragments = DenseFragments<kTiles>;

  BANDLOOM_DEVICE DenseOperand(const Matrix& matrix, const void* data, int first, int own,
                               std::byte* stages)
      : matrix_(matrix), data_(static_cast<const uint16_t*>(data)), first_(first), stages_(stages) {
    const int lane = lane_index();
    if (matrix.is_transposed) {
      const int line = own / kStepDepth * kStepDepth + lane % 8 + lane / 16 * 8;
      own_ = place_of(line, own % kStepDepth / 8 + lane / 8 % 2);
    } else {
      own_ = place_of(own + lane % 16, lane / 16);
    }
  }

  BANDLOOM_DEVICE int bytes() const { return stage_bytes(kSize, matrix_.is_transposed); }

  BANDLOOM_DEVICE void fetch(int step, int stage) const {
    matrix_.is_transposed ? fetch_lines<true>(step, stage) : fetch_lines<false>(step, stage);
  }

  BANDLOOM_DEVICE void load(int /*step*/, int stage, int half, Fragments& to) const {
    const std::byte* const lines = stages_ + stage * bytes();
    // 16 lines, and two pieces. Their bits lie apart from the rest of a place, or are its
    // swizzle's.
    constexpr int kAcross = 16 * kLineBytes;
    constexpr int kAlong = 32;
    if (matrix_.is_transposed) {
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < 2 * kTiles; ++i) {
        load_matrices<true>(to.words[i / 2][i % 2],
                            lines + (own_ ^ i / 2 * kAlong) + (2 * half + i % 2) * kAcross);
      }
    } else {
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < 2 * kTiles; ++i) {
        load_matrices<false>(to.words[i / 2][i % 2],
                             lines + (own_ ^ (2 * half + i % 2) * kAlong) + i / 2 * kAcross);
      }
    }
  }

 private:
  static constexpr int kLinesAtOnce = kProductThreads / 8;

  static BANDLOOM_DEVICE int place_of(int line, int piece) {
    return line * kLineBytes + (piece ^ line % 8) * 16;
  }

  // Beyond the matrix there are zeros.
  template <bool kIsTransposed>
  BANDLOOM_DEVICE void fetch_lines(int step, int stage) const {
    constexpr int kTurns = stage_bytes(kSize, kIsTransposed) / kLineBytes / kLinesAtOnce;
    constexpr int kTurnsInBlock = kIsTransposed ? kStepDepth / kLinesAtOnce : kTurns;
    const int piece = thread_index() % 8;
    if (kIsTransposed && piece * 8 >= kSize) return;
    std::byte* const own = stages_ + stage * bytes() + place_of(thread_index() / 8, piece);
    const int first_line = (kIsTransposed ? step * kStepDepth : first_) + thread_index() / 8;
    const int first_along = (kIsTransposed ? first_ : step * kStepDepth) + piece * 8;
    const int64_t line_stride = kIsTransposed ? matrix_.depth_stride : matrix_.stride;
    const int64_t along_stride = kIsTransposed ? matrix_.stride : matrix_.depth_stride;
    const uint16_t* const corner = data_ + first_line * line_stride + first_along * along_stride;

    const auto visit = [&](int turn, const auto& copy) {
      const int down = turn % kTurnsInBlock * kLinesAtOnce;
      const int along = turn / kTurnsInBlock * kStepDepth;
      const bool exists = first_line + down < (kIsTransposed ? matrix_.depth : matrix_.size);
      const int left = (kIsTransposed ? matrix_.size : matrix_.depth) - first_along - along;
      copy(own + turn * kLinesAtOnce * kLineBytes,
           corner + down * line_stride + along * along_stride,
           exists ? std::min(std::max(left, 0), 8) : 0);
    };
    if (matrix_.copies_async) {
      BANDLOOM_UNROLL(8)
      for (int turn = 0; turn < kTurns; ++turn) {
        visit(turn, [&](std::byte* to, const uint16_t* from, int count) {
          copy_async(to, count > 0 ? from : data_, 2 * count);
        });
      }
      return;
    }
    BANDLOOM_UNROLL(1)
    for (int turn = 0; turn < kTurns; ++turn) {
      visit(turn, [&](std::byte* to, const uint16_t* from, int count) {
        Pack<uint16_t, 8> values{};
        BANDLOOM_UNROLL(8)
        for (int i = 0; i < 8; ++i) {
          if (i < count) values.at[i] = load_global(from + i * along_stride);
        }
        store_shared(reinterpret_cast<Pack<uint16_t, 8>*>(to), values);
      });
    }
  }

  const Matrix& matrix_;
  const uint16_t* data_;
  int first_;
  std::byte* stages_;
  int own_;  // the place of this lane's row of the first fragment
};

template <class A, class B>
using Sums = float[A::Fragments::kCount][2 * B::Fragments::kCount][4];

/// Adds the steps from `first` to `end`, of a product that is `depth` deep in all. Afterwards no
/// thread uses the stages.
template <class T, int kStages, class A, class B>
BANDLOOM_DEVICE void multiply_steps(A& a, const B& b, int first, int end, int depth,
                                    Sums<A, B>& sums) {
  int stage = 0;
  BANDLOOM_UNROLL(1)
  for (int step = first - (kStages - 1); step < end; ++step) {
    const int fetched = stage;
    stage = stage + 1 == kStages ? 0 : stage + 1;
    if (step >= first) {
      wait_for_copies<kStages - 2>();
      sync_block();
    }
    if (step + kStages - 1 < end) {
      a.fetch(step + kStages - 1, fetched);
      b.fetch(step + kStages - 1, fetched);
    }
    commit_copies();
    if (step < first) continue;

    BANDLOOM_UNROLL(2)
    for (int half = 0; half < 2; ++half) {
      if (half == 1 && step * kStepDepth + kHalfDepth >= depth) continue;
      typename A::Fragments of_a;
      typename B::Fragments of_b;
      b.load(step, stage, half, of_b);
      a.load(step, stage, half, of_a);
      BANDLOOM_UNROLL(4)
      for (int down = 0; down < A::Fragments::kCount; ++down) {
        BANDLOOM_UNROLL(8)
        for (int across = 0; across < 2 * B::Fragments::kCount; ++across) {
          of_a.template multiply<T>(sums[down][across], down, of_b.words[across / 2], across % 2);
        }
      }
    }
  }
  sync_block();
}

}  // namespace bandloom::gpu
