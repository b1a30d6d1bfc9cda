// Floating-point sums of whole rows, and the type conversions at either end of a resize.
#include <algorithm>
#include <cstring>
#include <span>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/blend.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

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

// Whole vectors from `at` on. Returns where it stopped.
template <bool kStream, class In, int kTaps, class Out>
HWY_INLINE int64_t write_vectors(const RowSum<In, kTaps>& sum, Out* dst, int64_t at, int64_t end,
                                 FreshRows fresh = {}) {
  const typename RowSum<In, kTaps>::D d;
  using V = hn::Vec<decltype(d)>;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  const auto whole = [&](const In* row, size_t i)
                         BANDLOOM_INLINE_LAMBDA { return load(d, row + at + i * kStep); };
  for (const int64_t last = end - 4 * kStep; at <= last; at += 4 * kStep) {
    // Keeps GCC from deriving where the loop ends, which costs more than a short row's sums.
    asm("" : "+r"(at));
    fresh.fetch<4 * kStep * sizeof(In)>(at * sizeof(In));
    if constexpr (!kStream && hwy::IsSame<In, SumOf<In>>()) {
      Lookahead(reinterpret_cast<uintptr_t>(dst + at) + kStoresAhead, 0)
          .fetch<4 * kStep * sizeof(Out)>();
    }
    V sums[4];
    sum(sums, whole);
    store(d, sums, dst + at, kStream);
  }
  for (; at + kStep <= end; at += kStep) {
    V single[1];
    sum(single, whole);
    store(d, single, dst + at, kStream);
  }
  return at;
}

// Rows shorter than a vector, and the parts of a streamed row that share a cache line with its
// neighbours.
template <class In, class Out>
HWY_NOINLINE void write_ends(const void* const* rows, const SumOf<In>* weights, int64_t count,
                             Out* dst, WholeLines lines, int64_t length) {
  const RowSum<In, 0> sum(rows, weights, count);
  const typename RowSum<In, 0>::D d;
  for (const Range end : {Range{0, lines.begin}, Range{lines.end, length}}) {
    const int64_t at = write_vectors<false>(sum, dst, end.begin, end.end);
    if (at == end.end) continue;
    hn::Vec<decltype(d)> single[1];
    sum(single,
        [&](const In* row, size_t) HWY_ATTR { return load_first(d, row + at, end.end - at); });
    put_first(narrow<Out>(d, single[0]), dst + at, end.end - at);
  }
}

template <class In, class Out, int kTaps, bool kStream>
HWY_INLINE void write_row(const void* const* rows, const SumOf<In>* weights, int64_t count,
                          Out* dst, int64_t length, FreshRows fresh = {}) {
  const RowSum<In, kTaps> sum(rows, weights, count);
  constexpr int64_t kStep = kLanes<typename RowSum<In, kTaps>::D>;
  if constexpr (kStream) {
    const WholeLines lines = WholeLines::of(dst, length);
    if (lines.end != length) __builtin_prefetch(dst + lines.end);
    write_vectors<true>(sum, dst, lines.begin, lines.end, fresh);
    if (lines.end - lines.begin != length) write_ends<In>(rows, weights, count, dst, lines, length);
  } else if (length < kStep) {
    write_ends<In>(rows, weights, count, dst, {}, length);
  } else if (write_vectors<false>(sum, dst, 0, length, fresh) < length) {
    write_vectors<false>(sum, dst, length - kStep, length);
  }
}

template <class In, class Out, bool kStream, bool kPrefetch>
HWY_NOINLINE void blend_rows(const RowJob& job) {
  const Taps* taps = job.y->taps + job.first_row;
  const auto* const all_weights = static_cast<const SumOf<In>*>(job.y->weights);
  const void* const* const positions = job.src - job.first_position;
  const int64_t length = job.length;
  for (void* const& row : std::span(job.dst, job.rows)) {
    const auto [first, count, offset] = *taps++;
    const void* const* src = positions + first;
    const auto* weights = all_weights + offset;
    auto* dst = static_cast<Out*>(row);
    const FreshRows fresh = kPrefetch ? FreshRows(job, &row - job.dst) : FreshRows();
    if (kStream) fetch_upcoming(job, &row - job.dst);
    if (count == 2) {
      write_row<In, Out, 2, kStream>(src, weights, count, dst, length, fresh);
    } else if (count == 4) {
      write_row<In, Out, 4, kStream>(src, weights, count, dst, length, fresh);
    } else if (count > 0) {
      write_row<In, Out, 0, kStream>(src, weights, count, dst, length, fresh);
    } else {
      std::memset(static_cast<void*>(dst), 0, length * sizeof(Out));
    }
  }
}

// Only the common cases are compiled: sums are streamed, and inputs are prefetched on their way to
// the columns.
template <class In, class Out>
void blend(const RowJob& job) {
  if constexpr (hwy::IsSame<In, SumOf<In>>()) {
    if (job.stream) return blend_rows<In, Out, true, false>(job);
  }
  if constexpr (hwy::IsSame<Out, SumOf<In>>()) {
    if (job.ahead.rows > 0) return blend_rows<In, Out, false, true>(job);
  }
  blend_rows<In, Out, false, false>(job);
}

template <class In, class Out>
void convert(const RowJob& job) {
  // A real multiplication makes every NaN quiet, which the stores rely on.
  static const volatile SumOf<In> kOpaqueOne = 1;
  const SumOf<In> one = kOpaqueOne;
  for (int64_t row = 0; row < job.rows; ++row) {
    auto* dst = static_cast<Out*>(job.dst[row]);
    if (hwy::IsSame<In, SumOf<In>>() && job.stream) {
      write_row<In, Out, 1, true>(job.src + row, &one, 1, dst, job.length);
    } else {
      write_row<In, Out, 1, false>(job.src + row, &one, 1, dst, job.length);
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
