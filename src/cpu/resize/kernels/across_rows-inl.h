// Many taps along a row, as a blocked product with the band. A block of rows is transposed so that
// each lane holds one row; a tap is then one multiply-add of whole vectors, and the band's zeros
// are never visited.
#if defined(BANDLOOM_RESIZE_ACROSS_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_RESIZE_ACROSS_ROWS_INL_H
#undef BANDLOOM_RESIZE_ACROSS_ROWS_INL_H
#else
#define BANDLOOM_RESIZE_ACROSS_ROWS_INL_H
#endif

#include "cpu/resize/kernels/row_blocks.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

/// `filter(src, first_position, dst, outputs)` works on transposed pixels, which are
/// `job.channels` vectors each. The row is cut into pieces that fit `job.transposed.data`.
template <class T, class Filter>
HWY_INLINE void filter_across_rows(const RowJob& job, const Filter& filter) {
  constexpr int kRows = kLanes<hn::ScalableTag<T>>;
  const int64_t channels = job.channels;
  const int64_t pixel = channels * kRows;
  const Range* const reach = job.x->reach;
  T* const inputs = reinterpret_cast<T*>(job.transposed.data);
  T* const outputs = inputs + job.transposed.pixels * pixel + kBlockLanes<T> * kRows;
  for (int64_t first_row = 0; first_row < job.rows; first_row += kRows) {
    const RowBlock<T, T, kRows> rows(job, first_row);
    // In elements from the start of the row: what `inputs` holds.
    Range held;
    for (Range piece{0, job.out.begin}; piece.end < job.out.end;) {
      piece = next_piece(job, piece);
      const int64_t first = reach[piece.begin].begin;
      const int64_t begin = (first - job.in.begin) * channels;
      const int64_t end = (reach[piece.end - 1].end - job.in.begin) * channels;
      const int64_t kept = std::max<int64_t>(held.end - begin, 0);
      if (kept > 0) {
        std::memmove(inputs, inputs + (begin - held.begin) * kRows, kept * kVectorBytes);
      }
      // Whole blocks where the row has them; the surplus is kept for the next piece.
      const int64_t missing = std::max<int64_t>(end - begin - kept, 0);
      const int64_t blocks = (missing + kBlockLanes<T> - 1) / kBlockLanes<T>;
      held = {begin, std::min(begin + kept + blocks * kBlockLanes<T>, job.readable)};
      rows_to_lanes(rows.src.data(), begin + kept, held.end, inputs + kept * kRows);

      filter(inputs, first, outputs, piece);
      lanes_to_rows(outputs, (piece.begin - job.out.begin) * channels,
                    (piece.end - job.out.begin) * channels, rows.dst.data());
    }
  }
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
