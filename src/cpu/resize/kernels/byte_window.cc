// u8 with few taps: windows along the row into 16-bit fixed point, then a blend of those rows.
#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/byte_window.cc"
#include <hwy/foreach_target.h>

#include "cpu/resize/kernels/tap_pairs-inl.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

/// The bytes of `window` at `indices`, or 0 for the odd ones, whose indices have the top bit set.
HWY_INLINE ShortVector pick_pairs(ByteVector window, ByteVector indices) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  constexpr uint64_t kEvenBytes = 0x5555555555555555;
  return ShortVector{_mm512_maskz_permutexvar_epi8(kEvenBytes, indices.raw, window.raw)};
#else
  return hn::BitCast(Shorts(), hn::TableLookupBytesOr0(window, indices));
#endif
}

constexpr int64_t kWindowBytes = kLanes<PermutableBytes>;
constexpr int64_t kWindowsPerGroup = kVectorBytes / kWindowBytes;

// `kPairs` of taps, or any number if 0. `kClips` allows windows that leave the readable input.
template <int kPairs, int kRows, bool kClips>
HWY_INLINE void write_groups(const RowJob& job, const RowBlock<uint8_t, int16_t, kRows>& rows,
                             Range groups, Lookahead ahead) {
  constexpr int64_t kStep = kLanes<Shorts>;
  constexpr int kShift = kShortWeightBits - kShortRowBits;
  const int64_t channels = job.channels;
  const int64_t pairs = kPairs > 0 ? kPairs : (job.x->max_taps + 1) / 2;
  const int64_t readable = job.readable;
  const int64_t origin = job.in.begin * channels;
  const int64_t table_step = 2 * (pairs + 1) * kVectorBytes;
  const int64_t* starts = job.x->window_starts + groups.begin * kWindowsPerGroup;
  const auto* table = reinterpret_cast<const uint8_t*>(job.x->windows) + groups.begin * table_step;
  const int64_t end = groups.end * kStep - job.out.begin * channels;
  for (int64_t at = end - groups.size() * kStep; at < end;
       at += kStep, table += table_step, starts += kWindowsPerGroup) {
    const auto entry = [&](int64_t i) BANDLOOM_INLINE_LAMBDA {
      return hn::Load(Bytes(), table + i * kVectorBytes);
    };
    IntVector sums[kRows][2];
    HWY_UNROLL(4)
    for (auto& row : sums) row[0] = row[1] = hn::Set(Ints(), 1 << (kShift - 1));
    for (int64_t pair = 0; pair < pairs; ++pair) {
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        const auto part = [&](int64_t i) BANDLOOM_INLINE_LAMBDA {
          const int64_t from = starts[i] - origin + 2 * pair * channels;
          if (kClips) return load_clipped(PermutableBytes(), rows.src[row], from, readable);
          return hn::LoadU(PermutableBytes(), rows.src[row] + from);
        };
#if HWY_TARGET == HWY_AVX3_ZEN4
        const ByteVector window = part(0);
#else
        const ByteVector window = join_blocks(Bytes(), part);
#endif
        HWY_UNROLL(2)
        for (int half = 0; half < 2; ++half) {
          sums[row][half] =
              add_pairs(pick_pairs(window, entry(half)),
                        hn::BitCast(Shorts(), entry(2 + 2 * pair + half)), sums[row][half]);
        }
      }
    }
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      hn::StoreU(pack_in_blocks(Shorts(), hn::ShiftRight<kShift>(sums[row][0]),
                                hn::ShiftRight<kShift>(sums[row][1])),
                 Shorts(), rows.dst[row] + at);
    }
    if (!kClips) ahead.fetch<kRows * kVectorBytes>();
  }
}

template <int kPairs>
HWY_NOINLINE void write_block(const RowJob& job, int64_t first_row, const WindowGroups& groups) {
  const RowBlock<uint8_t, int16_t, kRowsPerBlock> rows(job, first_row);
  const LookaheadParts parts(job, rows, groups.inner);
  for (int i = 0; i < parts.count(); ++i) {
    write_groups<kPairs, kRowsPerBlock, false>(job, rows, parts.groups(i), parts.lookahead(i));
  }
  for (const Range end : groups.ends) write_groups<kPairs, kRowsPerBlock, true>(job, rows, end, {});
}

void window_bytes_to_shorts(const RowJob& job) {
  const int64_t taps = round_up(job.x->max_taps, 2);
  const WindowGroups groups(job, kLanes<Shorts>, kWindowsPerGroup,
                            kWindowBytes + (taps - 2) * job.channels);
  for (int64_t row = 0; row < job.rows; row += kRowsPerBlock) {
    (taps == 2 ? write_block<1> : write_block<0>)(job, row, groups);
  }
}

// Each product keeps `kShortRowBits - 1` fractional bits. src is scratch, so whole vectors are
// read.
template <int kTaps>
HWY_INLINE void blend_short_row(const ShortTaps& taps, const int16_t* weights, uint8_t* dst,
                                int64_t length, bool stream) {
  const Shorts d;
  const int64_t count = kTaps > 0 ? kTaps : taps.count;
  const void* held_rows[HWY_MAX(kTaps, 1)] = {};
  ShortVector held_weights[HWY_MAX(kTaps, 1)] = {};
  HWY_UNROLL(4)
  for (int tap = 0; tap < kTaps; ++tap) {
    held_rows[tap] = taps.rows[tap];
    held_weights[tap] = hn::Set(d, weights[tap]);
  }
  const auto levels = [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
    constexpr int kShift = kShortRowBits - 1;
    ShortVector low = hn::Set(d, 1 << (kShift - 1));
    ShortVector high = low;
    HWY_UNROLL(4)
    for (int64_t tap = 0; tap < count; ++tap) {
      const auto* row =
          static_cast<const int16_t*>(kTaps > 0 ? held_rows[tap] : taps.rows[tap]) + at;
      const ShortVector weight = kTaps > 0 ? held_weights[tap] : hn::Set(d, weights[tap]);
      low = hn::Add(low, hn::MulFixedPoint15(hn::LoadU(d, row), weight));
      high = hn::Add(high, hn::MulFixedPoint15(hn::LoadU(d, row + kLanes<Shorts>), weight));
    }
    return hn::OrderedDemote2To(Bytes(), hn::ShiftRight<kShift>(low), hn::ShiftRight<kShift>(high));
  };
  const WholeLines lines =
      stream ? WholeLines::of(dst, length) : WholeLines{0, length / kVectorBytes * kVectorBytes};
  for (int64_t at = lines.begin; at < lines.end; at += kVectorBytes)
    put(levels(at), dst + at, stream);
  for (const Range end : {Range{0, lines.begin}, Range{lines.end, length}}) {
    for (int64_t at = end.begin; at < end.end; at += kVectorBytes) {
      put_first(levels(at), dst + at, end.end - at);
    }
  }
}

void blend_shorts_to_bytes(const RowJob& job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const int16_t* weights = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    auto* dst = static_cast<uint8_t*>(job.dst[row]);
    if (taps.count == 2) {
      blend_short_row<2>(taps, weights, dst, job.length, job.stream);
    } else if (taps.count == 4) {
      blend_short_row<4>(taps, weights, dst, job.length, job.stream);
    } else {
      blend_short_row<0>(taps, weights, dst, job.length, job.stream);
    }
  }
}

void add(ResizeKernels& kernels) {
  kernels.window_bytes_to_shorts = window_bytes_to_shorts;
  kernels.blend_shorts_to_bytes = blend_shorts_to_bytes;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_byte_window_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
