// Nearest: plain copies of bytes, from the input's rows straight to the output's.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/pick.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

HWY_INLINE const uint8_t* source_row(const RowJob& job, int64_t row) {
  return static_cast<const uint8_t*>(job.src[row]);
}

HWY_INLINE void copy_bytes(const uint8_t* src, uint8_t* dst, int64_t size, bool stream) {
  const hn::ScalableTag<uint8_t> d;
  if (size < kVectorBytes) return put_first(load_first(d, src, size), dst, size);
  const WholeLines lines = stream ? WholeLines::of(dst, size) : WholeLines{};
  if (lines.end == 0) {
    int64_t at = 0;
    for (; at + 2 * kCacheLine < size; at += 2 * kCacheLine) {
      Lookahead(reinterpret_cast<uintptr_t>(dst + at) + kStoresAhead, 0).fetch<2 * kCacheLine>();
      HWY_UNROLL(8)
      for (int64_t i = 0; i < 2 * kCacheLine; i += kVectorBytes) {
        hn::StoreU(hn::LoadU(d, src + at + i), d, dst + at + i);
      }
    }
    for (; at < size - kVectorBytes; at += kVectorBytes) {
      hn::StoreU(hn::LoadU(d, src + at), d, dst + at);
    }
    return hn::StoreU(hn::LoadU(d, src + size - kVectorBytes), d, dst + size - kVectorBytes);
  }
  for (int64_t at = lines.begin; at < lines.end; at += kVectorBytes) {
    put(hn::LoadU(d, src + at), dst + at, true);
  }
  if (lines.end - lines.begin == size) return;
  std::memcpy(dst, src, lines.begin);
  std::memcpy(dst + lines.end, src + lines.end, size - lines.end);
}

void copy_rows(const RowJob& job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    copy_bytes(source_row(job, row), static_cast<uint8_t*>(job.dst[row]),
               job.length * job.element_size, job.stream);
  }
}

// Copies `kBytes` for each pixel of at most that size; what is too much, the next pixel overwrites.
// 0 is for pixels of any size.
template <int64_t kBytes>
HWY_NOINLINE void pick_pixels_of(const RowJob& job) {
  const int64_t bytes = job.channels * job.element_size;
  const Taps* const taps = job.x->taps + job.out.begin;
  const int64_t first_position = job.in.begin;
  const int64_t outputs = job.out.size();
  const bool stream = job.stream && bytes % 64 == 0;
  const int64_t last_start = job.readable * job.element_size - kBytes;
  int64_t loose = kBytes == 0 ? 0 : outputs - (kBytes > bytes ? 1 : 0);
  const Range* const reach = job.x->reach + job.out.begin;
  while (loose > 0 && (reach[loose - 1].end - 1 - first_position) * bytes > last_start) --loose;
  for (int64_t row = 0; row < job.rows; ++row) {
    const uint8_t* const src = source_row(job, row) - first_position * bytes;
    auto* dst = static_cast<uint8_t*>(job.dst[row]);
    if (!stream && row > 0 && job.src[row] == job.src[row - 1]) {
      copy_bytes(static_cast<const uint8_t*>(job.dst[row - 1]), dst, outputs * bytes, false);
      continue;
    }
    HWY_UNROLL(4)
    for (int64_t output = 0; output < loose; ++output, dst += bytes) {
      if constexpr (kBytes >= 32) {
        Lookahead(reinterpret_cast<uintptr_t>(dst) + kStoresAhead, 0).fetch<kBytes>();
      }
      const hn::CappedTag<uint8_t, HWY_MAX(kBytes & -kBytes, 1)> d;
      const uint8_t* const pixel = src + taps[output].first * bytes;
      HWY_UNROLL(8)
      for (int64_t at = 0; at < kBytes; at += kLanes<decltype(d)>) {
        if constexpr (kBytes < 16) {
          hwy::CopyBytes<kLanes<decltype(d)>>(pixel, dst);
        } else {
          hn::StoreU(hn::LoadU(d, pixel + at), d, dst + at);
        }
      }
    }
    for (int64_t output = loose; output < outputs; ++output, dst += bytes) {
      if constexpr (kBytes > 0) {
        std::memcpy(dst, src + taps[output].first * bytes, bytes);
      } else {
        copy_bytes(src + taps[output].first * bytes, dst, bytes, stream);
      }
    }
  }
}

void pick_pixels(const RowJob& job) {
  constexpr std::array<std::pair<int64_t, RowKernel>, 9> kBySize{{{1, pick_pixels_of<1>},
                                                                  {2, pick_pixels_of<2>},
                                                                  {4, pick_pixels_of<4>},
                                                                  {8, pick_pixels_of<8>},
                                                                  {16, pick_pixels_of<16>},
                                                                  {32, pick_pixels_of<32>},
                                                                  {64, pick_pixels_of<64>},
                                                                  {96, pick_pixels_of<96>},
                                                                  {128, pick_pixels_of<128>}}};
  const int64_t bytes = job.channels * job.element_size;
  if (job.stream && bytes % kCacheLine == 0) return pick_pixels_of<0>(job);
  for (const auto& [most, kernel] : kBySize) {
    if (bytes <= most) return kernel(job);
  }
  pick_pixels_of<0>(job);
}

// Calls `write(src, dst, twin, both, stream)` for each row, or once for two in turn that have the
// same source; more such rows are copied. The flags are constants there.
template <class T, class Write>
HWY_INLINE void for_twin_rows(const RowJob& job, const Write& write) {
  const int64_t rows = job.rows;
  const void* const* const all_src = job.src;
  void* const* const all_dst = job.dst;
  const bool may_stream = job.stream;
  for (int64_t row = 0; row < rows; ++row) {
    const auto* src = static_cast<const T*>(all_src[row]);
    auto* const dst = static_cast<T*>(all_dst[row]);
    if (!may_stream && row > 0 && all_src[row - 1] == src) {
      copy_bytes(static_cast<const uint8_t*>(all_dst[row - 1]), reinterpret_cast<uint8_t*>(dst),
                 job.length * job.element_size, false);
      continue;
    }
    const bool twice = row + 1 < rows && all_src[row + 1] == src;
    auto* const twin = static_cast<T*>(all_dst[twice ? ++row : row]);
    if (may_stream &&
        (reinterpret_cast<uintptr_t>(dst) | reinterpret_cast<uintptr_t>(twin)) % kCacheLine == 0) {
      write(src, dst, twin, twice, true);
    } else if (twice) {
      write(src, dst, twin, true, false);
    } else {
      write(src, dst, twin, false, false);
    }
  }
}

// Each pixel, a `T`, twice: no table is needed.
template <class T>
void pick_doubled(const RowJob& job) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  const int64_t last = job.in.size() - kStep;
  if (last < 0 || job.out.size() != 2 * job.in.size()) return pick_pixels(job);
  for_twin_rows<T>(
      job, [&](const T* src, T* dst, T* twin, bool both, bool stream) BANDLOOM_INLINE_LAMBDA {
        const auto write = [&](int64_t at, bool streamed) BANDLOOM_INLINE_LAMBDA {
          const auto v = hn::LoadU(d, src + at);
          const auto lower = hn::InterleaveWholeLower(d, v, v);
          const auto upper = hn::InterleaveWholeUpper(d, v, v);
          if (!streamed) {
            Lookahead(reinterpret_cast<uintptr_t>(dst + 2 * at) + kStoresAhead, 0)
                .fetch<2 * kVectorBytes>();
            if (both)
              Lookahead(reinterpret_cast<uintptr_t>(twin + 2 * at) + kStoresAhead, 0)
                  .fetch<2 * kVectorBytes>();
          }
          put(lower, dst + 2 * at, streamed);
          put(upper, dst + 2 * at + kStep, streamed);
          if (!both) return;
          put(lower, twin + 2 * at, streamed);
          put(upper, twin + 2 * at + kStep, streamed);
        };
        for (int64_t at = 0; at < last; at += kStep) write(at, stream);
        write(last, stream && last % kStep == 0);
      });
}

// Small pixels: one permute of a window gives a vector of the output.
template <class D, int kVectors>
void pick_windows(const RowJob& job) {
  using Lane = hn::TFromD<D>;
  const D d;
  constexpr int64_t kStep = kLanes<D>;
  const int64_t pixel = job.channels * job.element_size / static_cast<int64_t>(sizeof(Lane));
  const int64_t first_group = job.out.begin * pixel / kStep;
  const int64_t* const starts = job.x->window_starts + first_group;
  const Lane* const table = reinterpret_cast<const Lane*>(job.x->windows) + first_group * kStep;
  const int64_t origin = job.in.begin * pixel;
  // A region may start inside a group, or inside its window.
  if (job.out.begin * pixel % kStep != 0 || starts[0] < origin) return pick_pixels(job);

  const int64_t readable = job.readable * job.element_size / static_cast<int64_t>(sizeof(Lane));
  const int64_t length = job.out.size() * pixel;
  const int64_t groups = (length + kStep - 1) / kStep;
  int64_t whole_groups = length / kStep;
  while (whole_groups > 0 && starts[whole_groups - 1] - origin + kVectors * kStep > readable) {
    --whole_groups;
  }

  const auto permuted = [&](int64_t group, const auto& load_vector) BANDLOOM_INLINE_LAMBDA {
    const auto indices = hn::IndicesFromVec(d, hn::Load(d, table + group * kStep));
    const int64_t start = starts[group] - origin;
    if constexpr (kVectors == 1) return hn::TableLookupLanes(load_vector(start), indices);
    return hn::TwoTablesLookupLanes(d, load_vector(start), load_vector(start + kStep), indices);
  };
  for_twin_rows<Lane>(job, [&](const Lane* src, Lane* dst, Lane* twin, bool twice,
                               bool stream) BANDLOOM_INLINE_LAMBDA {
    const uintptr_t ahead = stores_ahead(dst, twin);
    const auto write = [&](auto v, int64_t group, bool fetches) BANDLOOM_INLINE_LAMBDA {
      for (Lane* const row : {dst, twin}) {
        if (fetches && !stream) {
          Lookahead(reinterpret_cast<uintptr_t>(row + group * kStep) + ahead, 0).fetch<1>();
        }
        put(v, row + group * kStep, stream);
        if (!twice) break;
      }
    };
    constexpr int64_t kGroupsPerLine = kCacheLine / (kStep * sizeof(Lane));
    int64_t done = 0;
    for (; done + kGroupsPerLine <= whole_groups; done += kGroupsPerLine) {
      if constexpr (kVectors == 1 && kStep * sizeof(Lane) < kVectorBytes) {
        // Each 128-bit block of a whole vector has a window of its own.
        const hn::ScalableTag<Lane> whole;
        HWY_UNROLL(2)
        for (int64_t i = 0; i < kGroupsPerLine; i += kVectorBytes / kStep) {
          const auto windows = join_blocks(whole, [&](int block) BANDLOOM_INLINE_LAMBDA {
            return hn::LoadU(d, src - origin + starts[done + i + block]);
          });
          write(hn::TableLookupBytes(windows, hn::LoadU(whole, table + (done + i) * kStep)),
                done + i, i == 0);
        }
      } else {
        HWY_UNROLL(4)
        for (int64_t i = 0; i < kGroupsPerLine; ++i) {
          write(permuted(done + i,
                         [&](int64_t at) BANDLOOM_INLINE_LAMBDA { return hn::LoadU(d, src + at); }),
                done + i, i == 0);
        }
      }
    }
    for (; done < whole_groups; ++done) {
      write(
          permuted(done, [&](int64_t at) BANDLOOM_INLINE_LAMBDA { return hn::LoadU(d, src + at); }),
          done, false);
    }
    for (int64_t group = whole_groups; group < groups; ++group) {
      const auto v = permuted(group, [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
        return load_first(d, src + std::min(at, readable), std::max<int64_t>(readable - at, 0));
      });
      const int64_t at = group * kStep;
      if (at + kStep <= length) {
        put(v, dst + at, false);
        if (twice) put(v, twin + at, false);
      } else {
        put_first(v, dst + at, length - at);
        if (twice) put_first(v, twin + at, length - at);
      }
    }
  });
}

void add(ResizeKernels& kernels) {
  using Words = hn::ScalableTag<uint32_t>;
  kernels.pick_words = {pick_windows<Words, 1>, pick_windows<Words, 2>};
  kernels.pick_bytes = {pick_windows<PermutableBytes, 1>, pick_windows<PermutableBytes, 2>};
  kernels.pick_doubled = {pick_doubled<uint8_t>, pick_doubled<uint16_t>, pick_doubled<uint32_t>,
                          pick_doubled<uint64_t>};
  kernels.pick_pixels = pick_pixels;
  kernels.copy_rows = copy_rows;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_pick_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
