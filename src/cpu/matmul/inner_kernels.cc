// Inner products with vectors along k.
#include <algorithm>

#include "cpu/matmul/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/matmul/inner_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/finish-inl.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class Stored>
constexpr bool kIsFloat = hwy::IsFloat<Stored>() || hwy::IsSpecialFloat<Stored>();
template <class Stored>
using Factors = hn::ScalableTag<hwy::If<kIsFloat<Stored>, float, int16_t>>;
template <class Stored>
using Sums = hn::ScalableTag<hwy::If<kIsFloat<Stored>, float, int32_t>>;

HWY_INLINE FloatVector add_product(FloatVector a, FloatVector b, FloatVector sum) {
  return hn::MulAdd(a, b, sum);
}

template <class V>
HWY_INLINE IntegerVector add_product(V a, V b, IntegerVector sum) {
  return hn::Add(sum, hn::WidenMulPairwiseAdd(Integers(), a, b));
}

template <class Stored, size_t kFew, bool kPrefetches>
HWY_INLINE void multiply_rows(const InnerJob& job, int64_t first) {
  const Factors<Stored> d;
  const Sums<Stored> ds;
  const hn::Rebind<Stored, Factors<Stored>> stored;
  using Factor = hn::TFromD<decltype(d)>;
  using Sum = hn::TFromD<decltype(ds)>;
  constexpr int64_t kStep = kLanes<decltype(d)>;

  // Rows past the end repeat the last one.
  const int64_t count = std::min(kManyRows, job.count - first);
  int64_t offsets[kManyRows];
  hn::Vec<decltype(d)> zero_points[kManyRows];
  hn::Vec<decltype(ds)> sums[kFew][kManyRows];
  HWY_UNROLL(4)
  for (int64_t i = 0; i < kManyRows; ++i) {
    const int64_t row = first + std::min(i, count - 1);
    offsets[i] = job.many_offset + row * job.many_stride;
    if constexpr (sizeof(Stored) == 1) {
      zero_points[i] =
          hn::Set(d, static_cast<Factor>(job.zero_points[row * job.zero_point_stride]));
    }
  }
  for_tile<kFew, kManyRows>([&](size_t f, size_t i)
                                BANDLOOM_INLINE_LAMBDA { sums[f][i] = hn::Zero(ds); });

  const std::byte* few = job.few;
  const int64_t few_stride = job.few_stride;
  const int64_t ahead = kManyRows * job.many_stride;
  const int64_t depth = job.depth;
  for (int64_t tap = 0; tap < job.taps; ++tap) {
    const std::byte* const many = job.many[tap];
    const auto step = [&](int64_t k, const auto& read) BANDLOOM_INLINE_LAMBDA {
      hn::Vec<decltype(d)> packed[kFew];
      HWY_UNROLL(4)
      for (size_t f = 0; f < kFew; ++f) {
        packed[f] = hn::LoadU(d, reinterpret_cast<const Factor*>(few + f * few_stride));
      }
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kManyRows; ++i) {
        const std::byte* const at = many + offsets[i] + k * int64_t{sizeof(Stored)};
        if constexpr (kPrefetches) hwy::Prefetch(at + ahead);
        const auto raw = read(reinterpret_cast<const Stored*>(at));
        hn::Vec<decltype(d)> values;
        if constexpr (sizeof(Stored) == 1) {
          values = hn::Sub(hn::PromoteTo(d, raw), zero_points[i]);
        } else {
          values = widen(d, raw);
        }
        HWY_UNROLL(4)
        for (size_t f = 0; f < kFew; ++f) sums[f][i] = add_product(values, packed[f], sums[f][i]);
      }
      few += kVectorBytes;
    };
    int64_t k = 0;
    for (; k + kStep <= depth; k += kStep) {
      step(k, [&](const Stored* at) BANDLOOM_INLINE_LAMBDA { return hn::LoadU(stored, at); });
    }
    if (k < depth) {
      step(k, [&](const Stored* at)
                  BANDLOOM_INLINE_LAMBDA { return load_first(stored, at, depth - k); });
    }
  }

  HWY_UNROLL(4)
  for (size_t f = 0; f < kFew; ++f) {
    Sum results[kManyRows];
    hn::StoreU(totals(ds, sums[f]), hn::Full128<Sum>(), results);
    for (int64_t i = 0; i < count; ++i) {
      auto* out = reinterpret_cast<Sum*>(job.out.from(first + i, f).data);
      *out = job.accumulates ? *out + results[i] : results[i];
    }
  }
}

template <class Stored, size_t kFew>
void multiply_inner(const InnerJob& given) {
  const InnerJob job = given;
  for (int64_t first = 0; first < job.count; first += kManyRows) {
    job.prefetches ? multiply_rows<Stored, kFew, true>(job, first)
                   : multiply_rows<Stored, kFew, false>(job, first);
  }
}

template <class Stored>
InnerKernels inner_kernels_of() {
  return {kLanes<Factors<Stored>>,
          {multiply_inner<Stored, 1>, multiply_inner<Stored, 2>, multiply_inner<Stored, 3>}};
}

InnerKernels choose_inner(DType many) {
  switch (many) {
    case DType::f16:
      return inner_kernels_of<hwy::float16_t>();
    case DType::bf16:
      return inner_kernels_of<hwy::bfloat16_t>();
    case DType::u8:
      return inner_kernels_of<uint8_t>();
    case DType::i8:
      return inner_kernels_of<int8_t>();
    case kWords:
      return inner_kernels_of<int16_t>();
    default:
      return inner_kernels_of<float>();
  }
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

InnerKernels inner_kernels(Isa isa, DType many) {
  return BANDLOOM_FOR_ISA(isa, choose_inner)(many);
}

}  // namespace bandloom::detail
#endif
