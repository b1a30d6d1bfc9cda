// Both axes at once for u8, through 16-bit fixed point.
#include <algorithm>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/byte_walk.cc"
#include <hwy/foreach_target.h>

#include "cpu/resize/kernels/tap_pairs-inl.h"
#include "cpu/resize/kernels/walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// Each product keeps `kShortRowBits - 1` fractional bits.
struct BytesDown {
  using D = Shorts;
  using Out = uint8_t;

  static HWY_INLINE ShortVector weight(const void* weights, int64_t output, int64_t index) {
    return hn::Set(D(), static_cast<const int16_t*>(weights)[index + output]);
  }
  static HWY_INLINE ShortVector times(ShortVector value, ShortVector weight) {
    return hn::MulFixedPoint15(value, weight);
  }
  static HWY_INLINE ShortVector add(ShortVector value, ShortVector weight, ShortVector sum) {
    return hn::Add(times(value, weight), sum);
  }

  template <class Take>
  static HWY_INLINE void narrow(const ShortVector (&sums)[kBlockVectors], const Take& take) {
    const ShortVector unit = hn::Set(D(), 1 << (16 - kShortRowBits));
    take(hn::OrderedDemote2To(Bytes(), times(sums[0], unit), times(sums[1], unit)));
  }
};

// Shuffles put two taps side by side, and one instruction weighs and adds them. Each
// `PermutableBytes` of a vector has a window of `kParts` times that size, which slides by two taps.
template <int kParts, int kTaps, bool kFine>
class BytePairs {
 public:
  using In = uint8_t;

  explicit BytePairs(const RowJob& job)
      : job_(&job),
        starts_(job.x->window_starts),
        entries_(job.x->block_entries),
        table_(job.x->windows),
        channels_(job.channels),
        inner_(WindowGroups(job, kBlockVectors * kLanes<Shorts>, kBlockVectors * kWindows,
                            kParts * kPart + (kTaps - 2) * channels_)
                   .inner) {}

  template <size_t kRows, class Take>
  HWY_INLINE void operator()(const In* const (&rows)[kRows], Range blocks, uintptr_t ahead,
                             const Take& take) const {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      ShortVector sums[kRows][kBlockVectors];
      if (HWY_LIKELY(holds(inner_, block))) {
        const int64_t start = starts_[block * kBlockVectors * kWindows];
        HWY_UNROLL(2)
        for (const In* row : rows) {
          Lookahead(reinterpret_cast<uintptr_t>(row + start) + ahead, 0)
              .fetch<kParts * kBlockVectors * kVectorBytes>();
        }
        filter(block, sums, [&](size_t row, int64_t at) BANDLOOM_INLINE_LAMBDA {
          return hn::LoadU(PermutableBytes(), rows[row] + at);
        });
      } else {
        HWY_UNROLL(2)
        for (size_t row = 0; row < kRows; ++row) {
          ShortVector one_row[1][kBlockVectors];
          clipped(*this, rows[row], block, one_row);
          sums[row][0] = one_row[0][0];
          sums[row][1] = one_row[0][1];
        }
      }
      take(block, sums);
    }
  }

 private:
  static HWY_NOINLINE void clipped(BytePairs pairs, const In* row, int64_t block,
                                   ShortVector (&sums)[1][kBlockVectors]) {
    const Range readable = readable_elements(*pairs.job_);
    pairs.filter(block, sums, [&](size_t, int64_t at) HWY_ATTR {
      return load_clipped(PermutableBytes(), row + readable.begin, at - readable.begin,
                          readable.size());
    });
  }

  static constexpr int64_t kPart = kLanes<PermutableBytes>;
  static constexpr int64_t kWindows = kVectorBytes / kPart;

  // `part(i, window)` loads, and `indices(i)` has the top bit set in the bytes of other parts.
  template <class Part, class Indices>
  static HWY_INLINE ByteVector pick(const Part& part, const Indices& indices) {
#if HWY_TARGET == HWY_AVX3_ZEN4
    if (kParts == 1) return ByteVector{_mm512_permutexvar_epi8(indices(0).raw, part(0, 0).raw)};
    return ByteVector{_mm512_permutex2var_epi8(part(0, 0).raw, indices(0).raw, part(1, 0).raw)};
#else
    const auto from = [&](int i) BANDLOOM_INLINE_LAMBDA {
      const ByteVector windows =
          join_blocks(Bytes(), [&](int window) BANDLOOM_INLINE_LAMBDA { return part(i, window); });
      return hn::TableLookupBytesOr0(windows, indices(i));
    };
    return kParts == 1 ? from(0) : hn::Or(from(0), from(1));
#endif
  }

  template <size_t kRows, class Read>
  HWY_INLINE void filter(int64_t block, ShortVector (&sums)[kRows][kBlockVectors],
                         const Read& read) const {
    constexpr int64_t kPairs = kTaps / 2;
    const auto* entry = reinterpret_cast<const uint8_t*>(table_ + entries_[block].offset);
    const auto vector = [&](int64_t i) BANDLOOM_INLINE_LAMBDA {
      return hn::Load(Bytes(), entry + i * kVectorBytes);
    };
    HWY_UNROLL(2)
    for (int v = 0; v < kBlockVectors; ++v, entry += (kParts + 2 * kPairs) * kVectorBytes) {
      const int64_t* const starts = starts_ + (block * kBlockVectors + v) * kWindows;
      HWY_UNROLL(2)
      for (size_t row = 0; row < kRows; ++row) {
        ShortVector coarse = hn::Zero(Shorts());
        ShortVector fine = coarse;
        HWY_UNROLL(2)
        for (int64_t pair = 0; pair < kPairs; ++pair) {
          const ByteVector taps = pick(
              [&](int i, int window) BANDLOOM_INLINE_LAMBDA {
                return read(row, starts[window] + 2 * pair * channels_ + i * kPart);
              },
              vector);
          const auto weighed = [&](int64_t i) BANDLOOM_INLINE_LAMBDA {
            return weigh_byte_pairs(taps, hn::BitCast(Shorts(), vector(kParts + 2 * pair + i)));
          };
          coarse = hn::Add(coarse, weighed(0));
          if (kFine) fine = hn::Add(fine, weighed(1));
        }
        const ShortVector unit = hn::Set(Shorts(), 1 << (15 - kFineWeightBits));
        sums[row][v] = kFine ? hn::Add(coarse, hn::MulFixedPoint15(fine, unit)) : coarse;
      }
    }
  }

  const RowJob* job_;
  const int64_t* starts_;
  const BlockEntry* entries_;
  const std::byte* table_;
  int64_t channels_;
  Range inner_;  // blocks that read nothing outside the row
};

template <int kParts, int kTaps>
void byte_walk(const RowJob& job) {
  if (job.x->weight_bits == kShortRowBits) {
    return Walk<BytePairs<kParts, kTaps, false>, BytesDown, kTaps>::run(job);
  }
  Walk<BytePairs<kParts, kTaps, true>, BytesDown, kTaps>::run(job);
}

void add(ResizeKernels& kernels) {
  // SSE2 has no shuffle of bytes.
  if constexpr (HWY_TARGET != HWY_SSE2) {
    kernels.walk[DType::u8][0] = {byte_walk<1, 2>, byte_walk<2, 2>};
    kernels.walk[DType::u8][1] = {byte_walk<1, 4>, byte_walk<2, 4>};
  }
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_byte_walk_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
