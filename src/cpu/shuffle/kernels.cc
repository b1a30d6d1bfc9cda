// A ragged end is covered by a last vector that overlaps the one before.
#include "cpu/shuffle/kernels.h"

#include <algorithm>
#include <cstring>

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/shuffle/kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class Body>
HWY_INLINE void for_overlapping(int64_t size, int64_t step, const Body& body) {
  for (int64_t at = 0; at < size; at += step) body(std::min(at, size - step));
}

template <class D, int kStreams>
void weave(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst, bool stream) {
  using T = hn::TFromD<D>;
  const D d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  std::array<Offsets, kStreams> offsets;
  std::copy_n(tile.offsets.begin(), kStreams, offsets.begin());
  const int64_t length = tile.along.size;
  const auto vectors = [&](int64_t at, T* to) BANDLOOM_INLINE_LAMBDA {
    const auto v = [&](int i) BANDLOOM_INLINE_LAMBDA {
      return hn::LoadU(d, reinterpret_cast<const T*>(src + offsets[i].in) + at);
    };
    if constexpr (kStreams == 2) hn::StoreInterleaved2(v(0), v(1), d, to);
    if constexpr (kStreams == 3) hn::StoreInterleaved3(v(0), v(1), v(2), d, to);
    if constexpr (kStreams == 4) hn::StoreInterleaved4(v(0), v(1), v(2), v(3), d, to);
  };
  for (int64_t row = 0; row < rows.size; ++row, src += rows.in_stride, dst += rows.out_stride) {
    T* const out = reinterpret_cast<T*>(dst);
    if (!stream) {
      for_overlapping(length, kStep,
                      [&](int64_t at) BANDLOOM_INLINE_LAMBDA { vectors(at, out + at * kStreams); });
      continue;
    }
    for (int64_t at = 0; at < length; at += kStep) {
      HWY_ALIGN T woven[kStreams * kStep];
      vectors(at, woven);
      HWY_UNROLL(4)
      for (int i = 0; i < kStreams; ++i) {
        put(hn::Load(d, woven + i * kStep), out + at * kStreams + i * kStep, true);
      }
    }
  }
}

template <class D, int kStreams>
void unweave(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst, bool /*stream*/) {
  using T = hn::TFromD<D>;
  const D d;
  std::array<Offsets, kStreams> offsets;
  std::copy_n(tile.offsets.begin(), kStreams, offsets.begin());
  const int64_t length = tile.along.size;
  for (int64_t row = 0; row < rows.size; ++row, src += rows.in_stride, dst += rows.out_stride) {
    for_overlapping(length, kLanes<decltype(d)>, [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
      const T* const from = reinterpret_cast<const T*>(src) + at * kStreams;
      hn::Vec<decltype(d)> v[4] = {};
      if constexpr (kStreams == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
      if constexpr (kStreams == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
      if constexpr (kStreams == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
      HWY_UNROLL(4)
      for (int i = 0; i < kStreams; ++i) {
        hn::StoreU(v[i], d, reinterpret_cast<T*>(dst + offsets[i].out) + at);
      }
    });
  }
}

// Rows shorter than a vector go in 128-bit blocks.
template <class T, int kStreams>
void weave_any(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst, bool stream) {
  const bool is_short = tile.along.size < kLanes<hn::ScalableTag<T>>;
  (is_short ? weave<hn::Full128<T>, kStreams>
            : weave<hn::ScalableTag<T>, kStreams>)(tile, rows, src, dst, stream);
}

template <class T, int kStreams>
void unweave_any(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst, bool stream) {
  const bool is_short = tile.along.size < kLanes<hn::ScalableTag<T>>;
  (is_short ? unweave<hn::Full128<T>, kStreams>
            : unweave<hn::ScalableTag<T>, kStreams>)(tile, rows, src, dst, stream);
}

template <class T, bool kWeaves>
void squares(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst, bool /*stream*/) {
  const hn::Full128<T> d;
  constexpr int64_t kSide = kBlockLanes<T>;
  const Offsets* const offsets = tile.offsets.data();
  const int64_t streams = std::ssize(tile.offsets);
  const Loop along = tile.along;
  for (int64_t row = 0; row < rows.size; ++row, src += rows.in_stride, dst += rows.out_stride) {
    for_overlapping(along.size, kSide, [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
      const std::byte* const from = src + at * along.in_stride;
      std::byte* const to = dst + at * along.out_stride;
      for_overlapping(streams, kSide, [&](int64_t first) BANDLOOM_INLINE_LAMBDA {
        hn::Vec<decltype(d)> v[kSide];
        HWY_UNROLL(16)
        for (int64_t i = 0; i < kSide; ++i) {
          const int64_t in =
              kWeaves ? offsets[first + i].in : offsets[first].in + i * along.in_stride;
          v[i] = hn::LoadU(d, reinterpret_cast<const T*>(from + in));
        }
        transpose_in_blocks(d, v);
        HWY_UNROLL(16)
        for (int64_t i = 0; i < kSide; ++i) {
          const int64_t out =
              kWeaves ? offsets[first].out + i * along.out_stride : offsets[first + i].out;
          hn::StoreU(v[i], d, reinterpret_cast<T*>(to + out));
        }
      });
    });
  }
}

using MixedBytes = hn::Vec<PermutableBytes>;

HWY_INLINE MixedBytes add_window(MixedBytes mixed, MixedBytes window, MixedBytes indices) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  const __mmask64 used = _mm512_cmplt_epu8_mask(indices.raw, _mm512_set1_epi8(64));
  return MixedBytes{_mm512_mask_permutexvar_epi8(mixed.raw, used, indices.raw, window.raw)};
#else
  return hn::Or(mixed, hn::TableLookupBytesOr0(window, indices));
#endif
}

void mix(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst, bool /*stream*/) {
  const PermutableBytes d;
  const Loop along = tile.along;
  for (int64_t row = 0; row < rows.size; ++row, src += rows.in_stride, dst += rows.out_stride) {
    for_overlapping(along.size, tile.group, [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
      const auto* const from = reinterpret_cast<const uint8_t*>(src + at * along.in_stride);
      auto* const to = reinterpret_cast<uint8_t*>(dst + at * along.out_stride);
      const int64_t* offset = tile.window_offsets.data();
      const uint8_t* indices = tile.window_indices.data();
      for (const MixedVector vector : tile.vectors) {
        MixedBytes mixed = hn::Zero(d);
        for (int64_t i = 0; i < vector.windows; ++i, indices += kLanes<PermutableBytes>) {
          mixed = add_window(mixed, hn::LoadU(d, from + *offset++), hn::LoadU(d, indices));
        }
        hn::StoreU(mixed, d, to + vector.out);
      }
    });
  }
}

// Units of `kBytes` to twice that, as two pieces that may overlap; 0 is for any size.
template <size_t kBytes, bool kExact>
HWY_NOINLINE void copy_units_of(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst) {
  // Short enough that each offset finds the lines that the one before has fetched.
  constexpr int64_t kPiece = 64;
  const auto unit = static_cast<size_t>(tile.unit);
  const Loop along = tile.along;
  for (int64_t row = 0; row < rows.size; ++row, src += rows.in_stride, dst += rows.out_stride) {
    for (int64_t begin = 0; begin < along.size; begin += kPiece) {
      const int64_t count = std::min(kPiece, along.size - begin);
      for (const Offsets offsets : tile.offsets) {
        const std::byte* from = src + offsets.in + begin * along.in_stride;
        std::byte* to = dst + offsets.out + begin * along.out_stride;
        HWY_UNROLL(4)
        for (int64_t i = 0; i < count; ++i, from += along.in_stride, to += along.out_stride) {
          std::memcpy(to, from, kBytes > 0 ? kBytes : unit);
          if (!kExact) std::memcpy(to + unit - kBytes, from + unit - kBytes, kBytes);
        }
      }
    }
  }
}

void copy_units(const Tile& tile, Loop rows, const std::byte* src, std::byte* dst,
                bool /*stream*/) {
  constexpr std::array kExact{copy_units_of<1, true>, copy_units_of<2, true>,
                              copy_units_of<4, true>, copy_units_of<8, true>};
  constexpr std::array kInPieces{copy_units_of<1, false>,  copy_units_of<2, false>,
                                 copy_units_of<4, false>,  copy_units_of<8, false>,
                                 copy_units_of<16, false>, copy_units_of<32, false>};
  const size_t log = hwy::FloorLog2(tile.unit);
  if (log >= kInPieces.size()) return copy_units_of<0, true>(tile, rows, src, dst);
  const bool exact = log < kExact.size() && tile.unit == int64_t{1} << log;
  (exact ? kExact[log] : kInPieces[log])(tile, rows, src, dst);
}

template <class T>
void add_unit(ShuffleKernels& kernels) {
  constexpr size_t kLog = hwy::FloorLog2(sizeof(T));
  kernels.weave[kLog] = {weave_any<T, 2>, weave_any<T, 3>, weave_any<T, 4>};
  kernels.unweave[kLog] = {unweave_any<T, 2>, unweave_any<T, 3>, unweave_any<T, 4>};
  kernels.weave_squares[kLog] = squares<T, true>;
  kernels.unweave_squares[kLog] = squares<T, false>;
}

const ShuffleKernels& table() {
  static const ShuffleKernels kernels = [] {
    ShuffleKernels all{.vector_bytes = kVectorBytes,
                       .permute_bytes = kLanes<PermutableBytes>,
                       .mix = mix,
                       .copy_units = copy_units};
    add_unit<uint8_t>(all);
    add_unit<uint16_t>(all);
    add_unit<uint32_t>(all);
    add_unit<uint64_t>(all);
    return all;
  }();
  return kernels;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const bandloom::detail::ShuffleKernels& bandloom::detail::shuffle_kernels(Isa isa) {
  return BANDLOOM_FOR_ISA(isa, table)();
}
#endif
