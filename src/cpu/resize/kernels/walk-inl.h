// Both axes at once. One pass filters the input rows that are new to an output row, and blends them
// in registers with the earlier ones from a ring; a next output of the same rows comes along. So
// the arithmetic runs while memory is busy.
//
// `across(rows, blocks, ahead, take)` filters rows that point to position 0. It calls
// `take(block, sums)` for each block in turn, and fetches the input `ahead` bytes on. `Down` has
// the arithmetic of the blend.
#if defined(BANDLOOM_RESIZE_WALK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_RESIZE_WALK_INL_H
#undef BANDLOOM_RESIZE_WALK_INL_H
#else
#define BANDLOOM_RESIZE_WALK_INL_H
#endif

#include <algorithm>

#include "cpu/resize/kernels/block_writer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

/// The last `kTaps` filtered rows.
template <class D, int kTaps>
class WalkRing {
 public:
  using Sum = hn::TFromD<D>;
  static constexpr int64_t kBlock = kBlockVectors * kLanes<D>;

  HWY_INLINE explicit WalkRing(const RowJob& job)
      : first_(reinterpret_cast<Sum*>(job.spare.rows) -
               job.out.begin * job.channels / kBlock * kBlock),
        stride_(job.spare.stride / static_cast<int64_t>(sizeof(Sum))) {}

  HWY_INLINE Sum* row(int64_t position) const {
    return first_ + (position & (kTaps - 1)) * stride_;
  }

  static HWY_INLINE void keep(const hn::Vec<D> (&sums)[kBlockVectors], Sum* row, int64_t block) {
    hn::Store(sums[0], D(), row + block * kBlock);
    hn::Store(sums[1], D(), row + block * kBlock + kLanes<D>);
  }

 private:
  Sum* first_;
  int64_t stride_;
};

/// Writes `kOutputs` rows of the same `kCount` taps, of which the last `kFresh` are not in the
/// ring.
template <class Down, int kTaps, int kCount, int kFresh, size_t kOutputs>
class WalkPass {
  using D = typename Down::D;
  using V = hn::Vec<D>;
  using Ring = WalkRing<D, kTaps>;

 public:
  HWY_INLINE WalkPass(const RowJob& job, int64_t row, RaggedBlocks& ragged)
      : writer(job, row, ragged),
        ring_(job),
        taps_(job.y->taps),
        all_weights_(job.y->weights),
        first_row_(job.first_row),
        keeps_(kOld > 0 || job.y->overlaps) {}

  HWY_INLINE void begin(int64_t row) {
    writer.begin(row);
    const int64_t index = first_row_ + row;
    HWY_UNROLL(4)
    for (int tap = 0; tap < kCount; ++tap) {
      kept_[tap] = ring_.row(taps_[index].first + tap);
      HWY_UNROLL(2)
      for (size_t i = 0; i < kOutputs; ++i) {
        weights_[i][tap] = Down::weight(all_weights_, index + i, taps_[index + i].offset + tap);
      }
    }
  }

  HWY_INLINE void operator()(int64_t block, const V (*fresh)[kBlockVectors]) const {
    V sums[kOutputs][kBlockVectors];
    HWY_UNROLL(2)
    for (int v = 0; v < kBlockVectors; ++v) {
      HWY_UNROLL(4)
      for (int tap = kCount - 1; tap >= 0; --tap) {
        const V value = tap < kOld
                            ? hn::Load(D(), kept_[tap] + block * Ring::kBlock + v * kLanes<D>)
                            : fresh[HWY_MAX(tap - kOld, 0)][v];
        HWY_UNROLL(2)
        for (size_t i = 0; i < kOutputs; ++i) {
          sums[i][v] = tap == kCount - 1 ? Down::times(value, weights_[i][tap])
                                         : Down::add(value, weights_[i][tap], sums[i][v]);
        }
      }
    }
    if (kFresh > 0 && keeps_) {
      HWY_UNROLL(2)
      for (int tap = kOld; tap < kCount; ++tap) Ring::keep(fresh[tap - kOld], kept_[tap], block);
    }
    writer(block, sums);
  }

  BlockWriter<Down, kOutputs> writer;

 private:
  static constexpr int kOld = kCount - kFresh;

  Ring ring_;
  const Taps* taps_;
  const void* all_weights_;
  int64_t first_row_;
  bool keeps_;
  hn::TFromD<D>* kept_[kCount] = {};
  V weights_[kOutputs][kCount] = {};
};

template <class Down, int kTaps, int kCount, size_t kOutputs>
HWY_NOINLINE void write_from_ring(const RowJob& job, int64_t row) {
  RaggedBlocks ragged;
  WalkPass<Down, kTaps, kCount, 0, kOutputs> pass(job, row, ragged);
  pass.begin(row);
  const Range blocks = pass.writer.blocks();
  for (int64_t block = blocks.begin; block < blocks.end; ++block) pass(block, nullptr);
  pass.writer.finish();
}

template <class Out>
HWY_NOINLINE void write_zeros(const RowJob& job, int64_t row) {
  std::memset(job.dst[row], 0, job.length * sizeof(Out));
}

template <class Across, class Down, int kTaps>
class Walk {
 public:
  static void run(const RowJob& job) {
    // By the number of taps.
    static constexpr std::array kFromRing{
        write_zeros<typename Down::Out>, write_from_ring<Down, kTaps, 1, 1>,
        write_from_ring<Down, kTaps, 2, 1>, write_from_ring<Down, kTaps, HWY_MIN(kTaps, 3), 1>,
        write_from_ring<Down, kTaps, kTaps, 1>};
    const Across across(job);
    const Taps* const taps = job.y->taps + job.first_row;
    const Range* const reach = job.y->reach + job.first_row;
    int64_t filtered = job.spare.resumes ? reach[-1].end : 0;
    for (int64_t row = 0; row < job.rows; filtered = reach[row - 1].end) {
      const int64_t end = reach[row].end;
      filtered = std::max(filtered, reach[row].begin);
      const bool is_whole = taps[row].count == kTaps;
      const bool is_pair = is_whole && has_twin(taps + row, job.rows - row);
      const int64_t fresh = is_whole ? std::min<int64_t>(end - filtered, is_pair ? 1 : 2) : 0;
      for (; filtered < end - fresh; ++filtered) filter(job, across, filtered);
      if (fresh > 0) {
        row = (is_pair ? write<1, 2> : fresh == 1 ? write<1, 1> : write<2, 1>)(job, across, row);
      } else {
        (is_pair ? write_from_ring<Down, kTaps, kTaps, 2> : kFromRing[taps[row].count])(job, row);
        row += is_pair ? 2 : 1;
      }
    }
  }

 private:
  using In = typename Across::In;
  using Ring = WalkRing<typename Down::D, kTaps>;

  static HWY_INLINE bool has_twin(const Taps* taps, int64_t left) {
    return left > 1 && taps[1].first == taps[0].first && taps[1].count == kTaps;
  }

  static HWY_NOINLINE void filter(const RowJob& job, Across across, int64_t position) {
    auto* const to = Ring(job).row(position);
    const auto* const row = static_cast<const In*>(job.src[position - job.first_position]);
    const int64_t origin = job.out.begin * job.channels;
    across({row - job.in.begin * job.channels},
           {origin / Ring::kBlock, ceil_div(origin + job.length, Ring::kBlock)}, 0,
           [&](int64_t block, const auto& sums)
               BANDLOOM_INLINE_LAMBDA { Ring::keep(sums[0], to, block); });
  }

  // Goes on while the rows that follow are of the same kind. Returns the first that is not.
  template <int kFresh, size_t kOutputs>
  static HWY_NOINLINE int64_t write(const RowJob& job, Across across, int64_t row) {
    RaggedBlocks ragged;
    WalkPass<Down, kTaps, kTaps, kFresh, kOutputs> pass(job, row, ragged);
    const Taps* const taps = job.y->taps + job.first_row;
    const void* const* const src = job.src - job.first_position + kTaps - kFresh;
    const int64_t origin = job.in.begin * job.channels;
    const int64_t rows = job.rows;
    const uintptr_t ahead = job.ahead.row_stride * job.y->positions_per_output;
    const Range blocks = pass.writer.blocks();
    for (int64_t first = taps[row].first;; first += kFresh) {
      const In* fresh[kFresh];
      HWY_UNROLL(2)
      for (int i = 0; i < kFresh; ++i) fresh[i] = static_cast<const In*>(src[first + i]) - origin;
      pass.begin(row);
      across(fresh, blocks, ahead, pass);
      pass.writer.finish();
      row += kOutputs;
      if (row == rows || taps[row].first != first + kFresh || taps[row].count != kTaps ||
          has_twin(taps + row, rows - row) != (kOutputs == 2)) {
        return row;
      }
    }
  }
};

/// The filter along the rows alone.
template <class Across, class Down>
void along(const RowJob& job) {
  const Across across(job);
  RaggedBlocks ragged;
  BlockWriter<Down, 1> writer(job, 0, ragged);
  const int64_t origin = job.in.begin * job.channels;
  for (int64_t row = 0; row < job.rows; ++row) {
    writer.begin(row);
    across({static_cast<const typename Across::In*>(job.src[row]) - origin}, writer.blocks(),
           kStoresAhead, writer);
    writer.finish();
  }
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
