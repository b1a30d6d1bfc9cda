// Copies between rows of any strides and the gapless rows that the other kernels work on.
#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/strides.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE void copy_strided(const std::byte* src, PixelStrides from, std::byte* dst,
                             PixelStrides to, Range pixels, int64_t channels) {
  const auto copy = [&](int64_t pixel, int64_t channel) BANDLOOM_INLINE_LAMBDA {
    hwy::CopyBytes<sizeof(T)>(src + pixel * from.pixel + channel * from.channel,
                              dst + pixel * to.pixel + channel * to.channel);
  };
  // A few pixels at a time, so that both sides stay in cache whichever of them is contiguous.
  constexpr int64_t kPiece = 64;
  for (int64_t begin = pixels.begin; begin < pixels.end; begin += kPiece) {
    const int64_t end = std::min(begin + kPiece, pixels.end);
    for (int64_t channel = 0; channel < channels; ++channel) {
      HWY_UNROLL(4)
      for (int64_t pixel = begin; pixel < end; ++pixel) copy(pixel, channel);
    }
  }
}

// Two to four planes to interleaved pixels. Returns how many pixels it did.
template <class T>
int64_t interleave(const std::byte* src, int64_t plane_stride, int64_t channels, int64_t pixels,
                   std::byte* dst) {
  const hn::ScalableTag<T> d;
  int64_t at = 0;
  for (; at + kLanes<decltype(d)> <= pixels; at += kLanes<decltype(d)>) {
    const auto plane = [&](int64_t c) BANDLOOM_INLINE_LAMBDA {
      return hn::LoadU(d, reinterpret_cast<const T*>(src + c * plane_stride) + at);
    };
    T* const to = reinterpret_cast<T*>(dst) + at * channels;
    if (channels == 2) hn::StoreInterleaved2(plane(0), plane(1), d, to);
    if (channels == 3) hn::StoreInterleaved3(plane(0), plane(1), plane(2), d, to);
    if (channels == 4) hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), d, to);
  }
  return at;
}

template <class T>
int64_t deinterleave(const std::byte* src, int64_t channels, int64_t pixels, std::byte* dst,
                     int64_t plane_stride) {
  const hn::ScalableTag<T> d;
  int64_t at = 0;
  for (; at + kLanes<decltype(d)> <= pixels; at += kLanes<decltype(d)>) {
    hn::Vec<decltype(d)> v[4] = {};
    const T* const from = reinterpret_cast<const T*>(src) + at * channels;
    if (channels == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
    if (channels == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
    if (channels == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
    HWY_UNROLL(4)
    for (int64_t c = 0; c < 4; ++c) {
      if (c < channels) hn::StoreU(v[c], d, reinterpret_cast<T*>(dst + c * plane_stride) + at);
    }
  }
  return at;
}

// Closes the gaps of pixels that lie within a few bytes of each other, with one permute for
// several: reversed channels, RGB out of RGBX, every other column, a mirror image.
class Compactor {
 public:
  Compactor(PixelStrides strides, int64_t channels, int64_t size)
      : pixel_stride_(strides.pixel), pixel_bytes_(channels * size) {
    const int64_t extent = (channels - 1) * std::abs(strides.channel) + size;
    if (extent > kWidth || strides.pixel == 0) return;
    const int64_t step = std::abs(strides.pixel);
    per_vector_ = std::min((kWidth - extent) / step + 1, kWidth / pixel_bytes_);
    if (per_vector_ == 0) return;
    // A load may reach into this many pixels, which must all exist.
    margin_ = (kWidth - extent + step - 1) / step + 1;
    const int64_t lowest = std::min<int64_t>((channels - 1) * strides.channel, 0);
    start_ = strides.pixel > 0 ? lowest : lowest + extent - kWidth;
    uint8_t* index = indices_;
    for (int64_t pixel = 0; pixel < per_vector_; ++pixel) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t offset = pixel * strides.pixel + channel * strides.channel - start_;
        for (int64_t byte = 0; byte < size; ++byte) *index++ = static_cast<uint8_t>(offset + byte);
      }
    }
  }

  /// Returns how many pixels it did.
  int64_t operator()(const std::byte* src, int64_t pixels, std::byte* dst) const {
    if (per_vector_ == 0) return 0;
    const PermutableBytes d;
    const auto indices = hn::IndicesFromVec(d, hn::LoadU(d, indices_));
    const Compactor self = *this;
    int64_t at = 0;
    for (; at + self.margin_ <= pixels; at += self.per_vector_) {
      const auto* from =
          reinterpret_cast<const uint8_t*>(src) + at * self.pixel_stride_ + self.start_;
      put(hn::TableLookupLanes(hn::LoadU(d, from), indices), dst + at * self.pixel_bytes_, false);
    }
    return at;
  }

 private:
  static constexpr int64_t kWidth = kLanes<PermutableBytes>;

  int64_t pixel_stride_;
  int64_t pixel_bytes_;
  int64_t per_vector_ = 0;
  int64_t margin_ = 0;
  int64_t start_ = 0;
  uint8_t indices_[kWidth] = {};
};

template <class T>
void gather_as(const RowJob& job) {
  constexpr int64_t kSize = sizeof(T);
  const PixelStrides from = job.scattered.strides;
  const PixelStrides to{job.channels * kSize, kSize};
  const bool gapless = from.pixel == to.pixel && (job.channels == 1 || from.channel == kSize);
  const bool planar = from.pixel == kSize && job.channels <= 4;
  const Compactor compact(gapless || planar ? PixelStrides{} : from, job.channels, kSize);
  const int64_t* const source = job.x->source;

  // A run is positions whose sources follow one another, or which all read the fill.
  for (Range run{0, job.in.begin}; run.end < job.in.end;) {
    run = {run.end, source == nullptr ? job.in.end : run.end + 1};
    const int64_t column = source == nullptr ? run.begin : source[run.begin];
    while (run.end < job.in.end &&
           source[run.end] == (column == kFill ? kFill : column + run.size())) {
      ++run.end;
    }
    const int64_t pixels = run.size();
    for (int64_t row = 0; row < job.rows; ++row) {
      std::byte* dst =
          static_cast<std::byte*>(job.dst[row]) + (run.begin - job.in.begin) * to.pixel;
      if (column == kFill || job.src[row] == nullptr) {
        copy_strided<T>(job.scattered.fill, {}, dst, to, {0, pixels}, job.channels);
        continue;
      }
      const std::byte* src = static_cast<const std::byte*>(job.src[row]) +
                             (column - job.scattered.first_column) * from.pixel;
      if (gapless) {
        std::memcpy(dst, src, pixels * to.pixel);
        continue;
      }
      const int64_t done = planar ? interleave<T>(src, from.channel, job.channels, pixels, dst)
                                  : compact(src, pixels, dst);
      copy_strided<T>(src, from, dst, to, {done, pixels}, job.channels);
    }
  }
}

template <class T>
void scatter_as(const RowJob& job) {
  constexpr int64_t kSize = sizeof(T);
  const PixelStrides from{job.channels * kSize, kSize};
  const PixelStrides to = job.scattered.strides;
  const int64_t pixels = job.out.size();
  const int64_t kept = job.scattered.kept_channels.size();
  const bool planar = to.pixel == kSize && kept == job.channels && kept >= 2 && kept <= 4;
  for (int64_t row = 0; row < job.rows; ++row) {
    const std::byte* src =
        static_cast<const std::byte*>(job.src[row]) + job.scattered.kept_channels.begin * kSize;
    auto* dst = static_cast<std::byte*>(job.dst[row]);
    if (to.channel == kSize && kept * kSize >= 16) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        std::memcpy(dst + pixel * to.pixel, src + pixel * from.pixel, kept * kSize);
      }
    } else {
      const int64_t done = planar ? deinterleave<T>(src, kept, pixels, dst, to.channel) : 0;
      copy_strided<T>(src, from, dst, to, {done, pixels}, kept);
    }
  }
}

void gather(const RowJob& job) {
  constexpr std::array kBySize{gather_as<uint8_t>, gather_as<uint16_t>, gather_as<uint32_t>,
                               gather_as<uint64_t>};
  kBySize[hwy::FloorLog2(job.element_size)](job);
}

void scatter(const RowJob& job) {
  constexpr std::array kBySize{scatter_as<uint8_t>, scatter_as<uint16_t>, scatter_as<uint32_t>,
                               scatter_as<uint64_t>};
  kBySize[hwy::FloorLog2(job.element_size)](job);
}

void add(ResizeKernels& kernels) {
  kernels.gather = gather;
  kernels.scatter = scatter;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_stride_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
