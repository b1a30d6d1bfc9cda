// Both axes at once for floats. The sums are those of a window and a blend, to the bit.
#include <algorithm>
#include <utility>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/float_walk.cc"
#include <hwy/foreach_target.h>

#include "cpu/resize/kernels/walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr int64_t kStep = kLanes<Floats>;

template <class In, class T>
struct FloatsDown {
  using D = Floats;
  using Out = T;

  static HWY_INLINE V weight(const void* weights, int64_t /*output*/, int64_t index) {
    return hn::Set(D(), static_cast<const float*>(weights)[index]);
  }
  static HWY_INLINE V times(V value, V weight) { return hn::Mul(value, weight); }
  static HWY_INLINE V add(V value, V weight, V sum) { return mul_add(value, weight, sum); }

  template <class Take>
  static HWY_INLINE void narrow(const V (&sums)[kBlockVectors], const Take& take) {
    if constexpr (hwy::IsSame<T, hwy::bfloat16_t>()) {
      take(narrow_two_to_bf16<hwy::IsSame<In, T>()>(hn::Repartition<T, D>(), sums[0], sums[1]));
    } else {
      take(HWY_NAMESPACE::narrow<T>(D(), sums[0]), HWY_NAMESPACE::narrow<T>(D(), sums[1]));
    }
  }
};

HWY_INLINE V unless_padding(V value, V weight) {
  return hn::IfThenElseZero(hn::Ne(weight, hn::Zero(Floats())), value);
}

// The vector at `row + at`. Lanes outside `readable` hold anything.
template <class T>
HWY_INLINE V load_within(const T* row, int64_t at, Range readable) {
  const Floats d;
  const hn::RebindToSigned<Floats> lanes;
  const int64_t from = std::max(std::min(at, readable.end - kStep), readable.begin);
  const V loaded = HWY_LIKELY(readable.size() >= kStep)
                       ? load(d, row + from)
                       : load_first(d, row + from, readable.size());
  const auto moved = hn::Add(hn::Iota(lanes, 0), hn::Set(lanes, static_cast<int32_t>(at - from)));
  return hn::TableLookupLanes(loaded,
                              hn::IndicesFromVec(d, hn::And(moved, hn::Set(lanes, kStep - 1))));
}

// Through memory, by `clipped(row, block)`, which keeps `sums` out of it on the usual path.
template <class T, size_t kRows, class Clipped>
HWY_INLINE void fill_block(const T* const (&rows)[kRows], V (&sums)[kRows][kBlockVectors],
                           const Clipped& clipped) {
  HWY_UNROLL(2)
  for (size_t row = 0; row < kRows; ++row) {
    HWY_ALIGN float block[kBlockVectors * kStep];
    clipped(rows[row], block);
    sums[row][0] = hn::Load(Floats(), block);
    sums[row][1] = hn::Load(Floats(), block + kStep);
  }
}

// Permutes of one or two windows for each vector of outputs, by a table. Where all vectors are
// alike, the table's entry stays in registers.
template <class T, Reading kReading, int kTaps>
class Windows {
 public:
  using In = T;

  explicit Windows(const RowJob& job)
      : job_(&job),
        starts_(job.x->window_starts),
        entries_(job.x->block_entries),
        table_(job.x->windows),
        channels_(job.channels),
        inner_(WindowGroups(job, kBlockVectors * kStep, kStarts,
                            kStep + (kSlides ? (kTaps - 1) * channels_ : 0))
                   .inner),
        steady_(intersection(inner_, job.x->steady)) {}

  template <size_t kRows, class Take>
  HWY_INLINE void operator()(const T* const (&rows)[kRows], Range blocks, uintptr_t ahead,
                             const Take& take) const {
    const auto fetch = [&](int64_t start) BANDLOOM_INLINE_LAMBDA {
      HWY_UNROLL(2)
      for (const T* row : rows) {
        Lookahead(reinterpret_cast<uintptr_t>(row + start) + ahead, 0)
            .fetch<kStarts * kStep * sizeof(T)>();
      }
    };
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      V sums[kRows][kBlockVectors];
      if (kHoldsEntry && block == steady_.begin) {
        const Entry held(table_ + entries_[block].offset);
        int64_t start = starts_[block * kStarts];
        const int64_t step = starts_[block * kStarts + 1] - start;
        for (; block < steady_.end; ++block) {
          fetch(start);
          HWY_UNROLL(2)
          for (int v = 0; v < kBlockVectors; ++v, start += step) {
            HWY_UNROLL(2)
            for (size_t row = 0; row < kRows; ++row) {
              sums[row][v] = filter<false>(held, rows[row], &start, channels_);
            }
          }
          take(block, sums);
        }
        if (block == blocks.end) break;
      }
      const int64_t* const own = starts_ + block * kStarts;
      const auto filter_all = [&]<bool kMasks>() BANDLOOM_INLINE_LAMBDA {
        fetch(own[0]);
        HWY_UNROLL(2)
        for (int v = 0; v < kBlockVectors; ++v) {
          const Entry entry(table_ + entries_[block].offset + v * sizeof(Entry));
          HWY_UNROLL(2)
          for (size_t row = 0; row < kRows; ++row) {
            sums[row][v] = filter<kMasks>(entry, rows[row], own + v * kWindows, channels_);
          }
        }
      };
      if (HWY_UNLIKELY(!holds(inner_, block))) {
        fill_block(rows, sums, [&](const T* row, float* to) BANDLOOM_INLINE_LAMBDA {
          clipped(*job_, row, block, to);
        });
      } else if (HWY_UNLIKELY(entries_[block].is_padded)) {
        filter_all.template operator()<true>();
      } else {
        filter_all.template operator()<false>();
      }
      take(block, sums);
    }
  }

 private:
  static constexpr int64_t kWindows = vectors_of(kReading);
  static constexpr int64_t kStarts = kBlockVectors * kWindows;
  static constexpr bool kSlides = slides(kReading);
  static constexpr bool kHoldsEntry = kReading == Reading::one_fixed;

  static HWY_NOINLINE void clipped(const RowJob& job, const T* row, int64_t block, float* sums) {
    const BandView& band = *job.x;
    const Range readable = readable_elements(job);
    for (int v = 0; v < kBlockVectors; ++v) {
      const Entry entry(band.windows + band.block_entries[block].offset + v * sizeof(Entry));
      const int64_t* const starts = band.window_starts + block * kStarts + v * kWindows;
      const auto tap_of = [&](int tap) BANDLOOM_INLINE_LAMBDA {
        // The higher bits of an index may be those of a shuffle that widens.
        const V lane_bits =
            hn::BitCast(Floats(), hn::Set(hn::RebindToSigned<Floats>(), 2 * kStep - 1));
        return permuted(hn::And(entry.indices[kSlides ? 0 : tap], lane_bits),
                        [&](int window) HWY_ATTR {
                          return load_within(
                              row, starts[window] + (kSlides ? tap * job.channels : 0), readable);
                        });
      };
      hn::Store(sum<true>(entry, tap_of), Floats(), sums + v * kStep);
    }
  }

  struct Entry {
    V indices[kSlides ? 1 : kTaps];
    V weights[kTaps];

    HWY_INLINE explicit Entry(const std::byte* table) {
      const auto* from = reinterpret_cast<const float*>(table);
      HWY_UNROLL(4)
      for (V& each : indices) each = hn::Load(Floats(), std::exchange(from, from + kStep));
      HWY_UNROLL(4)
      for (V& each : weights) each = hn::Load(Floats(), std::exchange(from, from + kStep));
    }
  };

  template <class Window>
  static HWY_INLINE V permuted(V indices, const Window& window) {
    const Floats d;
    const auto lanes = hn::IndicesFromVec(d, hn::BitCast(hn::RebindToSigned<Floats>(), indices));
    if constexpr (kWindows == 1) {
      return hn::TableLookupLanes(window(0), lanes);
    } else if constexpr (HWY_TARGET == HWY_AVX2) {
      return hn::ConcatUpperLower(d, hn::TableLookupLanes(window(1), lanes),
                                  hn::TableLookupLanes(window(0), lanes));
    } else {
      return hn::TwoTablesLookupLanes(d, window(0), window(1), lanes);
    }
  }

  template <bool kMasks, class Tap>
  static HWY_INLINE V sum(const Entry& entry, const Tap& tap_of) {
    V total = hn::Zero(Floats());
    HWY_UNROLL(4)
    for (int tap = kTaps - 1; tap >= 0; --tap) {
      const V weight = entry.weights[tap];
      total = mul_add(kMasks ? unless_padding(tap_of(tap), weight) : tap_of(tap), weight, total);
    }
    return total;
  }

  template <bool kMasks>
  static HWY_INLINE V filter(const Entry& entry, const T* row, const int64_t* starts,
                             int64_t channels) {
    return sum<kMasks>(entry, [&](int tap) BANDLOOM_INLINE_LAMBDA {
      const T* const from = row + (kSlides ? tap * channels : 0);
      const V indices = entry.indices[kSlides ? 0 : tap];
      if constexpr (HWY_TARGET == HWY_AVX2 && hwy::IsSame<T, hwy::bfloat16_t>()) {
        // A window fits half a register, where one cheap shuffle both picks and widens.
        const hn::Repartition<uint8_t, Floats> bytes;
        const auto window = [&](int i) BANDLOOM_INLINE_LAMBDA {
          return reinterpret_cast<const uint8_t*>(from + starts[i]);
        };
        auto both = hn::LoadDup128(bytes, window(0));
        if (kWindows == 2)
          both = hn::ConcatUpperLower(bytes, hn::LoadDup128(bytes, window(1)), both);
        return hn::BitCast(Floats(), hn::TableLookupBytesOr0(both, hn::BitCast(bytes, indices)));
      } else {
        return permuted(indices, [&](int i) BANDLOOM_INLINE_LAMBDA {
          return load(Floats(), from + starts[i]);
        });
      }
    });
  }

  const RowJob* job_;
  const int64_t* starts_;
  const BlockEntry* entries_;
  const std::byte* table_;
  int64_t channels_;
  Range inner_;  // blocks that read nothing outside the row
  Range steady_;
};

// Every second or fourth input, by constant shuffles and with constant weights.
template <class T, Reading kReading, int kTaps>
class Strided {
 public:
  using In = T;

  explicit Strided(const RowJob& job)
      : job_(&job),
        first_(job.x->window_starts[0]),
        weights_(weights_of(*job.x, job.x->steady.begin)),
        steady_(intersection(WindowGroups(job, kBlockVectors * kStep, kBlockVectors, kLoaded).inner,
                             job.x->steady)) {}

  template <size_t kRows, class Take>
  HWY_INLINE void operator()(const T* const (&rows)[kRows], Range blocks, uintptr_t ahead,
                             const Take& take) const {
    constexpr int64_t kInputs = kStride * kBlockVectors * kStep;
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      V sums[kRows][kBlockVectors];
      if (block == steady_.begin) {
        V weights[kTaps];
        HWY_UNROLL(4)
        for (int tap = 0; tap < kTaps; ++tap)
          weights[tap] = hn::Load(Floats(), weights_ + tap * kStep);
        for (; block < steady_.end; ++block) {
          HWY_UNROLL(2)
          for (size_t row = 0; row < kRows; ++row) {
            const T* const from = rows[row] + first_ + block * kInputs;
            Lookahead(reinterpret_cast<uintptr_t>(from) + ahead, 0).fetch<kInputs * sizeof(T)>();
            sums[row][0] = filter(from, weights);
            sums[row][1] = filter(from + kStride * kStep, weights);
          }
          take(block, sums);
        }
        if (block == blocks.end) break;
      }
      fill_block(rows, sums, [&](const T* row, float* to) BANDLOOM_INLINE_LAMBDA {
        clipped(*job_, row, block, to);
      });
      take(block, sums);
    }
  }

 private:
  static constexpr int64_t kStride = vectors_of(kReading);
  static constexpr int64_t kLoaded = kStride * kStep + HWY_MAX(kTaps - kStride, 0);

  static HWY_INLINE const float* weights_of(const BandView& band, int64_t block) {
    return reinterpret_cast<const float*>(band.windows + band.block_entries[block].offset);
  }

  static HWY_INLINE V filter(const T* from, const V (&weights)[kTaps]) {
    V taps[kTaps];
    take_apart(taps, [&](int64_t at) BANDLOOM_INLINE_LAMBDA { return load(Floats(), from + at); });
    V sum = hn::Zero(Floats());
    HWY_UNROLL(4)
    for (int tap = kTaps - 1; tap >= 0; --tap) sum = mul_add(taps[tap], weights[tap], sum);
    return in_order(sum);
  }

  static HWY_NOINLINE void clipped(const RowJob& job, const T* row, int64_t block, float* sums) {
    const Range readable = readable_elements(job);
    const float* const weights = weights_of(*job.x, block);
    for (int v = 0; v < kBlockVectors; ++v) {
      const int64_t start = job.x->window_starts[block * kBlockVectors + v];
      V taps[kTaps];
      if (start >= readable.begin && start + kLoaded <= readable.end) {
        take_apart(taps, [&](int64_t at)
                             BANDLOOM_INLINE_LAMBDA { return load(Floats(), row + start + at); });
      } else {
        take_apart(taps, [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
          return load_within(row, start + at, readable);
        });
      }
      V sum = hn::Zero(Floats());
      HWY_UNROLL(4)
      for (int tap = kTaps - 1; tap >= 0; --tap) {
        const V weight = hn::Load(Floats(), weights + (v * kTaps + tap) * kStep);
        sum = mul_add(unless_padding(in_order(taps[tap]), weight), weight, sum);
      }
      hn::Store(sum, Floats(), sums + v * kStep);
    }
  }

  // AVX2 does this within the halves of a register, and `in_order` makes up for it.
  template <bool kOdd>
  static HWY_INLINE V alternate(V first, V second) {
#if HWY_TARGET == HWY_AVX2
    return V{_mm256_shuffle_ps(first.raw, second.raw, kOdd ? 0xDD : 0x88)};
#else
    return kOdd ? hn::ConcatOdd(Floats(), second, first) : hn::ConcatEven(Floats(), second, first);
#endif
  }

  static HWY_INLINE V in_order(V v) {
#if HWY_TARGET == HWY_AVX2
    if constexpr (kStride == 2) {
      return V{_mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(v.raw), 0xD8))};
    }
    return V{_mm256_permutevar8x32_ps(v.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
    return v;
#endif
  }

  template <class Read>
  static HWY_INLINE void take_apart(V (&taps)[kTaps], const Read& read) {
    const auto split = [](V first, V second, V& even, V& odd) BANDLOOM_INLINE_LAMBDA {
      even = alternate<false>(first, second);
      odd = alternate<true>(first, second);
    };
    V all[4];
    split(read(0), read(kStep), all[0], all[1]);
    if constexpr (kStride == 4) {
      split(read(2 * kStep), read(3 * kStep), all[2], all[3]);
      split(all[0], all[2], all[0], all[2]);
      split(all[1], all[3], all[1], all[3]);
    } else if constexpr (kTaps == 4) {
      split(read(2), read(kStep + 2), all[2], all[3]);
    }
    HWY_UNROLL(4)
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = all[tap];
  }

  const RowJob* job_;
  int64_t first_;
  const float* weights_;
  Range steady_;
};

template <class T, Reading kReading, int kTaps>
using Across =
    hwy::If<is_strided(kReading), Strided<T, kReading, kTaps>, Windows<T, kReading, kTaps>>;

template <class T, int kTaps, size_t... kAll>
void add_type(ResizeKernels& kernels, DType dtype, std::index_sequence<kAll...>) {
  kernels.walk[dtype][kTaps / 2 - 1] = {
      Walk<Across<T, Reading{kAll}, kTaps>, FloatsDown<T, T>, kTaps>::run...};
  kernels.along[dtype][kTaps / 2 - 1] = {
      along<Across<float, Reading{kAll}, kTaps>, FloatsDown<float, T>>...};
}

template <class T>
void add_type(ResizeKernels& kernels, DType dtype) {
  add_type<T, 2>(kernels, dtype, std::make_index_sequence<kReadings>());
  add_type<T, 4>(kernels, dtype, std::make_index_sequence<kReadings>());
  kernels.walk_from_sums[dtype][0] = {
      Walk<Across<float, Reading::one_fixed, 2>, FloatsDown<float, T>, 2>::run};
}

void add(ResizeKernels& kernels) {
  // With its emulated multiply-adds, SSE2 never waits for memory.
  if constexpr (HWY_TARGET != HWY_SSE2) {
    add_type<float>(kernels, DType::f32);
    add_type<hwy::float16_t>(kernels, DType::f16);
    add_type<hwy::bfloat16_t>(kernels, DType::bf16);
  }
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_float_walk_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
