// The rungs below the library's own method. Each doubles square planes bilinearly, on one thread.
#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/simd/dispatch.h"
#include "ops/resize/conventions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ladder.cc"
#include <hwy/foreach_target.h>

#include <hwy/aligned_allocator.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
constexpr int64_t kStep = kLanes<Floats>;

struct HeightWidth {
  int64_t left;
  int64_t right;
  float right_weight;
};

std::vector<HeightWidth> doubling_pairs(int64_t side) {
  const Band band = exact_band({0, side, 2 * side, {}, {}, {0, 2 * side}}, {});
  std::vector<HeightWidth> pairs;
  pairs.reserve(band.taps.size());
  for (const Taps& taps : band.taps) {
    pairs.push_back({taps.first, taps.first + taps.count - 1,
                     static_cast<float>(band.weights_of(taps).back())});
  }
  return pairs;
}

// `D` is one lane, or a vector of channels.
template <class D>
HWY_INLINE void four_taps(D d, const std::vector<HeightWidth>& pairs, HeightWidth y,
                          const float* in, float* out) {
  const int64_t side = std::ssize(pairs) / 2;
  const auto mix = [&](auto a, auto b, float t) BANDLOOM_INLINE_LAMBDA {
    return hn::MulAdd(a, hn::Set(d, 1 - t), hn::Mul(b, hn::Set(d, t)));
  };
  for (const HeightWidth x : pairs) {
    const auto along = [&](int64_t row) BANDLOOM_INLINE_LAMBDA {
      return mix(hn::LoadU(d, in + (row * side + x.left) * kLanes<D>),
                 hn::LoadU(d, in + (row * side + x.right) * kLanes<D>), x.right_weight);
    };
    hn::StoreU(mix(along(y.left), along(y.right), y.right_weight), d, out);
    out += kLanes<D>;
  }
}

void scalar(const float* in, float* out, int64_t planes, int64_t side) {
  const std::vector<HeightWidth> pairs = doubling_pairs(side);
  for (int64_t plane = 0; plane < planes; ++plane, in += side * side) {
    for (const HeightWidth y : pairs) {
      four_taps(hn::CappedTag<float, 1>(), pairs, y, in, out);
      out += 2 * side;
    }
  }
}

void across_channels(const float* in, float* out, int64_t planes, int64_t side) {
  const std::vector<HeightWidth> pairs = doubling_pairs(side);
  const auto lanes = hwy::AllocateAligned<float>((side * side + 4) * kStep);
  const auto row = hwy::AllocateAligned<float>(2 * side * kStep);
  std::array<const float*, kStep> from{};
  std::array<float*, kStep> to{};
  for (int64_t first = 0; first < planes; first += kStep) {
    for (int64_t i = 0; i < kStep; ++i) {
      from[i] = in + (first + i) * side * side;
      to[i] = out + (first + i) * side * side * 4;
    }
    rows_to_lanes(from.data(), 0, side * side, lanes.get());
    for (int64_t y = 0; y < 2 * side; ++y) {
      four_taps(Floats(), pairs, pairs[y], lanes.get(), row.get());
      lanes_to_rows(row.get(), y * 2 * side, (y + 1) * 2 * side, to.data());
    }
  }
}

// The band as a dense (inputs, outputs) matrix, with `depth` consecutive inputs side by side.
template <class T>
std::vector<T> dense_band(const std::vector<HeightWidth>& pairs, int64_t depth) {
  const int64_t outputs = std::ssize(pairs);
  std::vector<T> matrix(outputs * outputs / 2 + 2 * outputs, hwy::ConvertScalarTo<T>(0.F));
  for (int64_t i = 0; i < outputs; ++i) {
    const auto set = [&](int64_t input, float weight) HWY_ATTR {
      matrix[(input / depth * outputs + i) * depth + input % depth] =
          hwy::ConvertScalarTo<T>(weight);
    };
    set(pairs[i].left, 1 - pairs[i].right_weight);
    set(pairs[i].right, pairs[i].right_weight);
  }
  return matrix;
}

// Fills the rows of `wide` by products with the blocks of the band that are not zero. The input has
// `kDepth` elements in 32 bits, which one instruction multiplies by as many weights.
template <class T, int64_t kDepth>
HWY_INLINE void banded_rows(const std::vector<HeightWidth>& pairs, const T* matrix, const T* in,
                            float* wide) {
  const Floats d;
  const hn::Repartition<T, Floats> narrow_lanes;
  constexpr int64_t kRows = 8;
  const int64_t outputs = std::ssize(pairs);
  const int64_t side = outputs / 2;
  for (int64_t row = 0; row < side; row += kRows) {
    for (int64_t at = 0; at < outputs; at += kStep) {
      hn::Vec<Floats> sums[kRows];
      hn::Vec<Floats> odd_sums[kRows];
      for (auto& sum : sums) sum = hn::Zero(Floats());
      for (auto& sum : odd_sums) sum = hn::Zero(Floats());
      for (int64_t k = pairs[at].left / kDepth; k <= pairs[at + kStep - 1].right / kDepth; ++k) {
        const auto weights = hn::LoadU(narrow_lanes, matrix + (k * outputs + at) * kDepth);
        HWY_UNROLL(8)
        for (int64_t i = 0; i < kRows; ++i) {
          float word = 0;
          hwy::CopyBytes<sizeof(word)>(in + (row + i) * side + k * kDepth, &word);
          const auto samples = hn::BitCast(narrow_lanes, hn::Set(d, word));
          if constexpr (kDepth == 1) {
            sums[i] = hn::MulAdd(samples, weights, sums[i]);
          } else {
            sums[i] = hn::ReorderWidenMulAccumulate(d, samples, weights, sums[i], odd_sums[i]);
          }
        }
      }
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kRows; ++i) {
        hn::StoreU(kDepth == 1 ? sums[i] : hn::RearrangeToOddPlusEven(sums[i], odd_sums[i]), d,
                   wide + (row + i) * outputs + at);
      }
    }
  }
}

template <class T>
void banded(const T* in, T* out, int64_t planes, int64_t side) {
  constexpr int64_t kDepth = hwy::IsSame<T, float>() ? 1 : 2;
  const Floats d;
  const std::vector<HeightWidth> pairs = doubling_pairs(side);
  const std::vector<T> matrix = dense_band<T>(pairs, kDepth);
  const auto wide = hwy::AllocateAligned<float>(2 * side * side);
  for (int64_t plane = 0; plane < planes; ++plane, in += side * side) {
    banded_rows<T, kDepth>(pairs, matrix.data(), in, wide.get());
    for (const HeightWidth y : pairs) {
      for (int64_t at = 0; at < 2 * side; at += kStep, out += kStep) {
        const auto low =
            hn::Mul(hn::Load(d, &wide[y.right * 2 * side + at]), hn::Set(d, y.right_weight));
        const auto sum = hn::MulAdd(hn::Load(d, &wide[y.left * 2 * side + at]),
                                    hn::Set(d, 1 - y.right_weight), low);
        put(narrow<T>(d, sum), out, false);
      }
    }
  }
}

void climb(int64_t rung, const void* in, void* out, int64_t planes, int64_t side) {
  if (rung == 3) {
    return banded(static_cast<const hwy::bfloat16_t*>(in), static_cast<hwy::bfloat16_t*>(out),
                  planes, side);
  }
  const std::array rungs{scalar, across_channels, banded<float>};
  rungs.at(rung)(static_cast<const float*>(in), static_cast<float*>(out), planes, side);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

/// Rung 0 is scalar loops, 1 vectors across channels, 2 a banded product, and 3 that in bf16.
/// `planes` and `side` are multiples of 16.
extern "C" [[gnu::visibility("default")]] void bench_ladder(int64_t rung, const void* in, void* out,
                                                            int64_t planes, int64_t side) {
  BANDLOOM_FOR_ISA(active_isa(), climb)(rung, in, out, planes, side);
}

}  // namespace bandloom::detail
#endif
