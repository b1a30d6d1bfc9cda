// Floating-point sums of whole rows, and the type conversions at either end of a resize.
#include <algorithm>
#include <cstring>

#include "resize/kernels/kernels.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resize/kernels/blend.cc"
#include <hwy/foreach_target.h>

#include "simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class In>
using SumOf = hwy::If<hwy::IsSame<In, double>(), double, float>;

// The weighted sum of `kTaps` rows, or of `count` if that is 0. A fixed number of taps keeps the
// pointers and weights in registers.
template <class In, int kTaps>
class RowSum {
 public:
  using D = hn::ScalableTag<SumOf<In>>;
  using V = hn::Vec<D>;

  HWY_INLINE RowSum(const void* const* rows, const SumOf<In>* weights, int64_t count)
      : rows_(rows), weights_(weights), count_(count) {
    HWY_UNROLL(4)
    for (int tap = 0; tap < kTaps; ++tap) {
      held_rows_[tap] = rows[tap];
      held_weights_[tap] = hn::Set(D(), weights[tap]);
    }
  }

  template <size_t kCount, class Load>
  HWY_INLINE void operator()(V (&sums)[kCount], const Load& load_vector) const {
    const int64_t last = (kTaps > 0 ? kTaps : count_) - 1;
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCount; ++i) sums[i] = hn::Mul(load_vector(row(last), i), weight(last));
    const auto add_tap = [&](int64_t tap) BANDLOOM_INLINE_LAMBDA {
      HWY_UNROLL(4)
      for (size_t i = 0; i < kCount; ++i) {
        sums[i] = mul_add(load_vector(row(tap), i), weight(tap), sums[i]);
      }
    };
    if constexpr (kTaps > 0) {
      HWY_UNROLL(4)
      for (int tap = kTaps - 2; tap >= 0; --tap) add_tap(tap);
    } else {
      for (int64_t tap = last - 1; tap >= 0; --tap) add_tap(tap);
    }
  }

 private:
  HWY_INLINE const In* row(int64_t tap) const {
    return static_cast<const In*>(kTaps > 0 ? held_rows_[tap] : rows_[tap]);
  }
  HWY_INLINE V weight(int64_t tap) const {
    return kTaps > 0 ? held_weights_[tap] : hn::Set(D(), weights_[tap]);
  }

  const void* const* rows_;
  const SumOf<In>* weights_;
  int64_t count_;
  const void* held_rows_[HWY_MAX(kTaps, 1)] = {};
  V held_weights_[HWY_MAX(kTaps, 1)] = {};
};

template <bool kStream, class In, int kTaps, class Out>
HWY_INLINE void write_span(const RowSum<In, kTaps>& sum, Out* dst, int64_t at, int64_t end) {
  const typename RowSum<In, kTaps>::D d;
  using V = hn::Vec<decltype(d)>;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  const auto whole = [&](const In* row, size_t i)
                         BANDLOOM_INLINE_LAMBDA { return load(d, row + at + i * kStep); };
  for (; at + 4 * kStep <= end; at += 4 * kStep) {
    V sums[4];
    sum(sums, whole);
    store(d, sums, dst + at, kStream);
  }
  V single[1];
  for (; at + kStep <= end; at += kStep) {
    sum(single, whole);
    store(d, single, dst + at, kStream);
  }
  if (!kStream && at < end) {
    sum(single, [&](const In* row, size_t) HWY_ATTR { return load_first(d, row + at, end - at); });
    put_first(narrow<Out>(d, single[0]), dst + at, end - at);
  }
}

// The parts of a streamed row that share a cache line with its neighbours.
template <class In, class Out>
HWY_NOINLINE void write_ends(const void* const* rows, const SumOf<In>* weights, int64_t count,
                             Out* dst, WholeLines lines, int64_t length) {
  const RowSum<In, 0> sum(rows, weights, count);
  for (const Range end : {Range{0, lines.begin}, Range{lines.end, length}}) {
    write_span<false>(sum, dst, end.begin, end.end);
  }
}

template <class In, class Out, int kTaps, bool kStream>
HWY_INLINE void write_row(const void* const* rows, const SumOf<In>* weights, int64_t count,
                          Out* dst, int64_t length) {
  const WholeLines lines = kStream ? WholeLines::of(dst, length) : WholeLines{0, length};
  write_span<kStream>(RowSum<In, kTaps>(rows, weights, count), dst, lines.begin, lines.end);
  if (kStream && lines.end - lines.begin != length) {
    write_ends<In>(rows, weights, count, dst, lines, length);
  }
}

template <class In, class Out, bool kStream>
HWY_NOINLINE void blend_rows(const RowJob& job) {
  const Taps* const taps = job.y->taps + job.first_row;
  const auto* const all_weights = static_cast<const SumOf<In>*>(job.y->weights);
  const int64_t length = job.length;
  for (int64_t row = 0; row < job.rows; ++row) {
    const void* const* src = job.src + (taps[row].first - job.first_position);
    const auto* weights = all_weights + taps[row].offset;
    const int64_t count = taps[row].count;
    auto* dst = static_cast<Out*>(job.dst[row]);
    if (count == 2) {
      write_row<In, Out, 2, kStream>(src, weights, count, dst, length);
    } else if (count == 4) {
      write_row<In, Out, 4, kStream>(src, weights, count, dst, length);
    } else if (count > 0) {
      write_row<In, Out, 0, kStream>(src, weights, count, dst, length);
    } else {
      std::memset(static_cast<void*>(dst), 0, length * sizeof(Out));
    }
  }
}

template <class In, class Out>
void blend(const RowJob& job) {
  // Rows of a narrower type are inputs, and streaming their sums is too rare to compile.
  if constexpr (hwy::IsSame<In, SumOf<In>>()) {
    if (job.stream) return blend_rows<In, Out, true>(job);
  }
  blend_rows<In, Out, false>(job);
}

template <class In, class Out>
void convert(const RowJob& job) {
  static constexpr SumOf<In> kOne = 1;
  for (int64_t row = 0; row < job.rows; ++row) {
    auto* dst = static_cast<Out*>(job.dst[row]);
    if (hwy::IsSame<In, SumOf<In>>() && job.stream) {
      write_row<In, Out, 1, true>(job.src + row, &kOne, 1, dst, job.length);
    } else {
      write_row<In, Out, 1, false>(job.src + row, &kOne, 1, dst, job.length);
    }
  }
}

template <class Stored>
void add_type(ResizeKernels& kernels, DType stored, DType sum) {
  kernels.blend[stored][sum] = blend<Stored, SumOf<Stored>>;
  kernels.blend[sum][stored] = blend<SumOf<Stored>, Stored>;
  kernels.convert[stored][sum] = convert<Stored, SumOf<Stored>>;
  kernels.convert[sum][stored] = convert<SumOf<Stored>, Stored>;
}

void add(ResizeKernels& kernels) {
  kernels.vector_bytes = kVectorBytes;
  kernels.permute_bytes = kLanes<PermutableBytes>;
  add_type<float>(kernels, DType::f32, DType::f32);
  add_type<hwy::float16_t>(kernels, DType::f16, DType::f32);
  add_type<hwy::bfloat16_t>(kernels, DType::bf16, DType::f32);
  add_type<uint8_t>(kernels, DType::u8, DType::f32);
  add_type<uint16_t>(kernels, DType::u16, DType::f32);
  add_type<double>(kernels, DType::f64, DType::f64);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_blend_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
