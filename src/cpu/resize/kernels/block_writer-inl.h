// Stores blocks of sums, for kernels that go along whole rows. `Down` turns sums into elements.
#if defined(BANDLOOM_RESIZE_BLOCK_WRITER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_RESIZE_BLOCK_WRITER_INL_H
#undef BANDLOOM_RESIZE_BLOCK_WRITER_INL_H
#else
#define BANDLOOM_RESIZE_BLOCK_WRITER_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

/// Where the first and the last block of up to two rows wait, if they stick out of the job.
struct RaggedBlocks {
  HWY_ALIGN std::byte rows[2][2][kBlockVectors * kVectorBytes];
};

/// Writes `kRows` rows side by side. Blocks count from element 0 of a whole row.
template <class Down, size_t kRows>
class BlockWriter {
 public:
  using Out = typename Down::Out;
  using Sums = hn::Vec<typename Down::D>[kRows][kBlockVectors];
  static constexpr int64_t kBlock = kBlockVectors * kLanes<typename Down::D>;

  HWY_INLINE BlockWriter(const RowJob& job, int64_t first_row, RaggedBlocks& ragged)
      : all_rows_(job.dst),
        ragged_(&ragged),
        origin_(job.out.begin * job.channels),
        length_(job.length),
        whole_begin_(ceil_div(origin_, kBlock)),
        whole_(std::max<int64_t>((origin_ + length_) / kBlock - whole_begin_, 0)),
        cached_(job.stream ? 0 : whole_),
        ahead_(stores_ahead(job.dst[first_row], job.dst[first_row + kRows - 1])) {}

  HWY_INLINE Range blocks() const {
    return {origin_ / kBlock, ceil_div(origin_ + length_, kBlock)};
  }

  HWY_INLINE void begin(int64_t row) {
    HWY_UNROLL(2)
    for (size_t i = 0; i < kRows; ++i) dst_[i] = static_cast<Out*>(all_rows_[row + i]) - origin_;
  }

  HWY_INLINE void operator()(int64_t block, const Sums& sums) const {
    const auto index = static_cast<uint64_t>(block - whole_begin_);
    HWY_UNROLL(2)
    for (size_t i = 0; i < kRows; ++i) {
      Out* const to = dst_[i] + block * kBlock;
      const auto address = reinterpret_cast<uintptr_t>(to);
      Down::narrow(sums[i], [&](const auto&... stored) BANDLOOM_INLINE_LAMBDA {
        if (HWY_LIKELY(index < cached_)) {
          Lookahead(address + ahead_, 0).fetch<kBlock * sizeof(Out)>();
          put_all(to, false, stored...);
        } else if (index < whole_ && address % kVectorBytes == 0) {
          put_all(to, true, stored...);
        } else if (index < whole_ && address % 16 == 0) {
          // As NumPy aligns its arrays.
          Out* next = to;
          (stream_in_pieces(stored, next), ...);
        } else {
          auto* const waiting =
              reinterpret_cast<Out*>(ragged_->rows[i][block < whole_begin_ ? 0 : 1]);
          put_all(index < whole_ ? to : waiting, false, stored...);
        }
      });
    }
  }

  HWY_INLINE void finish() const {
    if (static_cast<int64_t>(whole_) * kBlock == length_) return;
    const int64_t head = std::min(whole_begin_ * kBlock - origin_, length_);
    const int64_t tail = length_ - head - static_cast<int64_t>(whole_) * kBlock;
    HWY_UNROLL(2)
    for (size_t i = 0; i < kRows; ++i) {
      Out* const row = dst_[i] + origin_;
      if (HWY_UNLIKELY(head > 0)) {
        std::memcpy(row, ragged_->rows[i][0] + origin_ % kBlock * sizeof(Out), head * sizeof(Out));
      }
      std::memcpy(row + length_ - tail, ragged_->rows[i][1], tail * sizeof(Out));
    }
  }

 private:
  template <class... Stored>
  static HWY_INLINE void put_all(Out* to, bool stream, Stored... stored) {
    (put(stored, std::exchange(to, to + sizeof(Stored) / sizeof(Out)), stream), ...);
  }

  template <class Stored>
  static HWY_INLINE void stream_in_pieces(Stored stored, Out*& to) {
    const hn::Repartition<uint8_t, hn::DFromV<Stored>> bytes;
    split_blocks(hn::BitCast(bytes, stored), [&](int, auto piece) BANDLOOM_INLINE_LAMBDA {
      put(piece, std::exchange(to, to + kBlockLanes<Out>), true);
    });
  }

  void* const* all_rows_;
  RaggedBlocks* ragged_;
  int64_t origin_;
  int64_t length_;
  int64_t whole_begin_;
  uint64_t whole_;   // blocks that lie inside the job
  uint64_t cached_;  // those, unless they are streamed
  uintptr_t ahead_;
  Out* dst_[kRows] = {};
};

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
