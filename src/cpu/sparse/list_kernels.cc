// Multiplies the non-zeros of a tile of masks. A row's mask becomes a list of places in x one row
// before it is used, so the list's stores have landed, and its length is known early.
#include <algorithm>
#include <utility>

#include "cpu/simd/dispatch.h"
#include "cpu/sparse/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse/list_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/sparse/expand-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// A place counts these bytes, which is the largest scale of an address.
constexpr int64_t kPlaceBytes = 8;

// Returns the count. Valid places follow the last.
template <int64_t kApart>
HWY_INLINE int64_t list_places(const uint64_t* mask, int64_t words, uint16_t* list) {
  using Places = hn::FixedTag<uint16_t, HWY_TARGET == HWY_AVX3_ZEN4 ? 32 : 8>;
  constexpr int64_t kPiece = kLanes<Places>;
  const Places d;
  auto first = kPiece == 8 ? hn::Zero(d) : hn::Mul(hn::Iota(d, 0), hn::Set(d, kApart));
  uint16_t* to = list;
  for (int64_t word = 0; word < words; ++word) {
    HWY_UNROLL(8)
    for (int64_t piece = 0; piece < kWordBits / kPiece; ++piece) {
      const uint32_t bits = mask_piece<kPiece>(mask + word, piece);
#if HWY_TARGET == HWY_AVX3_ZEN4
      auto places = first;
      asm("vpcompressw %0, %0%{%1%}" : "+v"(places.raw) : "Yk"(bits));
#else
      const auto places = hn::Add(hn::Load(d, kPlaces<kApart>[bits].data()), first);
#endif
      hn::StoreU(places, d, to);
      first = hn::Add(first, hn::Set(d, kPiece * kApart));
      to += count_bits(bits);
    }
  }
  std::fill_n(to, 8, 0);
  return to - list;
}

template <class Stored, class D, size_t kVectors>
struct RowSums {
  // Eight multiply-adds are in flight at a time.
  static constexpr size_t kChains = std::bit_floor(8 / kVectors);
  static constexpr int64_t kStep = std::max<size_t>(kChains, 4);

  hn::Vec<D> sums[kChains][kVectors];

  template <int kLane>
  HWY_INLINE void add_one(size_t first, const std::byte* x, uint32_t place, hn::Vec<D> weights) {
    const auto* row = reinterpret_cast<const float*>(x + place * kPlaceBytes);
    // On Intel, a multiply-add with an indexed address is two operations.
    if constexpr (kVectors > 1) asm("" : "+r"(row));
    const auto weight = hn::Broadcast<kLane>(weights);
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) {
      auto& sum = sums[(first + kLane) % kChains][v];
      sum = hn::MulAdd(weight, hn::Load(D(), row + v * kLanes<D>), sum);
    }
  }

  // Loads are the limit, so four places share one, and so do four weights.
  template <bool kIsLast>
  HWY_INLINE void add_step(const std::byte* x, const uint16_t* places, const Stored* values,
                           int64_t left) {
    const hn::RebindToSigned<D> di;
    HWY_UNROLL(2)
    for (int32_t at = 0; at < kStep; at += 4) {
      auto weights = four_in_each_block(D(), values + at);
      if constexpr (kIsLast) {
        const auto lanes = hn::Dup128VecFromValues(di, at, at + 1, at + 2, at + 3);
        weights =
            hn::IfThenElseZero(hn::RebindMask(D(), hn::Lt(lanes, hn::Set(di, left))), weights);
      }
      const auto four = bits_at<uint64_t>(reinterpret_cast<const std::byte*>(places + at));
      const auto low = static_cast<uint32_t>(four);
      const auto high = static_cast<uint32_t>(four >> 32);
      add_one<0>(at, x, low & 0xFFFF, weights);
      add_one<1>(at, x, low >> 16, weights);
      add_one<2>(at, x, high & 0xFFFF, weights);
      add_one<3>(at, x, high >> 16, weights);
    }
  }

  HWY_INLINE void add_row(const std::byte* x, const uint16_t* places, const Stored* values,
                          int64_t count, float* out, bool is_first) {
    const D d;
    for_tile<kChains, kVectors>([&](size_t chain, size_t v) BANDLOOM_INLINE_LAMBDA {
      sums[chain][v] = chain == 0 && !is_first ? hn::Load(d, out + v * kLanes<D>) : hn::Zero(d);
    });
    int64_t at = 0;
    for (; at + kStep < count; at += kStep) add_step<false>(x, places + at, values + at, 0);
    add_step<true>(x, places + at, values + at, count - at);
    HWY_UNROLL(4)
    for (size_t half = kChains / 2; half > 0; half /= 2) {
      for_tile<kChains, kVectors>([&](size_t chain, size_t v) BANDLOOM_INLINE_LAMBDA {
        if (chain < half) sums[chain][v] = hn::Add(sums[chain][v], sums[chain + half][v]);
      });
    }
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) hn::Store(sums[0][v], d, out + v * kLanes<D>);
  }
};

template <class Stored, class D, size_t kVectors>
void multiply_by_lists(const ListJob& given) {
  constexpr int64_t kApart = kVectors * kLanes<D> * sizeof(float) / kPlaceBytes;
  ListJob job = given;
  const MaskTile& tile = job.tile;
  alignas(kCacheLine) uint16_t lists[2][kMaxListWords * kWordBits + 32];
  int64_t count = list_places<kApart>(tile.masks, tile.words, lists[0]);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t next =
        list_places<kApart>(tile.masks + (row + 1) * tile.mask_stride,
                            row + 1 < tile.rows ? tile.words : 0, lists[(row + 1) % 2]);
    HWY_UNROLL(3)
    for (Ahead& ahead : job.ahead) {
      for (int64_t at = 0; at < ahead.bytes; at += kCacheLine)
        __builtin_prefetch(ahead.next + at, 0, 2);
      ahead.next += ahead.bytes;
    }
    RowSums<Stored, D, kVectors>().add_row(
        job.x, lists[row % 2], reinterpret_cast<const Stored*>(tile.values) + tile.entries[row],
        count, reinterpret_cast<float*>(job.sums + row * job.sums_stride), job.is_first);
    tile.entries[row] += std::exchange(count, next);
  }
}

ListKernel choose_list_kernel(DType dtype, int64_t width) {
  return with_weights(dtype, false, [&]<class Weights>(Weights) {
    using Stored = typename Weights::Stored;
    constexpr size_t kMostVectors = std::min(kMaxIndexVectors, kMaxPanelColumns / kSumLanes);
    if constexpr (kSumLanes == kMaxLanes) {
      if (width < kSumLanes) return ListKernel{multiply_by_lists<Stored, hn::Half<Floats>, 1>};
    }
    return [&]<size_t... kLess>(std::index_sequence<kLess...>) {
      return std::array<ListKernel, kMostVectors>{multiply_by_lists<Stored, Floats, kLess + 1>...}
          .at(width / kSumLanes - 1);
    }(std::make_index_sequence<kMostVectors>());
  });
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

ListKernel list_kernel(Isa isa, DType weights, int64_t width) {
  return BANDLOOM_FOR_ISA(isa, choose_list_kernel)(weights, width);
}

}  // namespace bandloom::detail
#endif
