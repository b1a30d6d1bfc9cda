// Expands weights in registers, and multiplies them at once.
#include <algorithm>
#include <utility>

#include "cpu/simd/dispatch.h"
#include "cpu/sparse/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse/register_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"
#include "cpu/sparse/expand-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

constexpr size_t kMostColumns = kVectorBytes == 64 ? kMaxRegisterColumns : 3;
// Bytes between a stream's reads and its prefetches.
constexpr int64_t kValuesAhead = 1024;

template <class Weights, size_t kColumns>
struct Streams {
  using Stored = typename Weights::Stored;
  using Factors = typename Weights::Factors;
  static constexpr int64_t kPiece = kLanes<Factors>;

  const uint64_t* masks[kStreams];
  const Stored* values[kStreams];
  FloatVector sums[kColumns][kStreams];

  // With `kHalfSet`, half of the bits of each piece are set, and need not be counted.
  template <bool kHalfSet>
  HWY_INLINE void add_word(ConstMatrix x, int64_t word) {
    HWY_UNROLL(4)
    for (const Stored* next : values) {
      const std::byte* const ahead = reinterpret_cast<const std::byte*>(next) + kValuesAhead;
      hwy::Prefetch(ahead);
      if (sizeof(Stored) == 4) hwy::Prefetch(ahead + kCacheLine);
    }
    const auto* factors = reinterpret_cast<const hn::TFromD<Factors>*>(x.data) + word * kWordBits;
    HWY_UNROLL(4)
    for (int64_t piece = 0; piece < kWordBits / kPiece; ++piece, factors += kPiece) {
      const auto next_weights = [&](size_t i) BANDLOOM_INLINE_LAMBDA {
        const uint32_t bits = mask_piece<kPiece>(masks[i] + word, piece);
        const auto weights = Weights::expand(bits, values[i]);
        values[i] += kHalfSet ? kPiece / 2 : count_bits(bits);
        return weights;
      };
      hn::Vec<Factors> columns[kColumns];
      HWY_UNROLL(8)
      for (size_t c = 0; c < kColumns; ++c) {
        columns[c] = hn::Load(Factors(), factors + c * (x.row_stride / sizeof(*factors)));
      }
      HWY_UNROLL(4)
      for (size_t i = 0; i < kStreams; ++i) {
        const auto weights = next_weights(i);
        HWY_UNROLL(8)
        for (size_t c = 0; c < kColumns; ++c) {
          sums[c][i] = Weights::add_product(weights, columns[c], sums[c][i]);
        }
      }
    }
  }
};

template <class Weights, size_t kColumns, bool kTwoOfFour>
void multiply_in_registers(const RegisterJob& job) {
  const SparseStorage& storage = *job.storage;
  const int64_t words = storage.words_per_row();
  const ConstMatrix x = job.x;
  for (int64_t step = 0; step < job.length; ++step) {
    Streams<Weights, kColumns> streams;
    int64_t rows[kStreams];
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kStreams; ++i) {
      rows[i] = std::min(job.row + i * job.spacing + step, job.end - 1);
      streams.masks[i] = storage.mask_of(rows[i]);
      streams.values[i] = reinterpret_cast<const typename Weights::Stored*>(storage.values.data()) +
                          storage.offsets[rows[i]];
    }
    for_tile<kColumns, kStreams>([&](size_t c, size_t i) BANDLOOM_INLINE_LAMBDA {
      streams.sums[c][i] = hn::Zero(Floats());
    });
    int64_t word = 0;
    if constexpr (kTwoOfFour) {
      // The last word may be short.
      for (; word < words - 1; ++word) streams.template add_word<true>(x, word);
    }
    for (; word < words; ++word) streams.template add_word<false>(x, word);
    HWY_UNROLL(8)
    for (size_t c = 0; c < kColumns; ++c) {
      float results[kStreams];
      hn::StoreU(totals(Floats(), streams.sums[c]), hn::Full128<float>(), results);
      auto* sums = reinterpret_cast<float*>(job.sums.from(c, 0).data);
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kStreams; ++i) sums[rows[i] - job.row] = results[i];
    }
  }
}

template <class Weights, size_t... kLess>
RegisterKernels collect_columns(bool two_of_four, std::index_sequence<kLess...> /*columns*/) {
  RegisterKernels kernels{kMostColumns, {multiply_in_registers<Weights, kLess + 1, false>...}};
  // With more columns, the counting hides behind the products.
  if (two_of_four) kernels.by_columns[0] = multiply_in_registers<Weights, 1, true>;
  return kernels;
}

RegisterKernels choose_register_kernels(const SparseStorage& storage, bool pairs) {
  return with_weights(storage.dtype, pairs, [&]<class Weights>(Weights) {
    return collect_columns<Weights>(storage.layout == SparseLayout::two_of_four,
                                    std::make_index_sequence<kMostColumns>());
  });
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

RegisterKernels register_kernels(Isa isa, const SparseStorage& storage, bool pairs) {
  return BANDLOOM_FOR_ISA(isa, choose_register_kernels)(storage, pairs);
}

}  // namespace bandloom::detail
#endif
