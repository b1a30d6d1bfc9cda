#include "image/codecs/tiff_samples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/checks.h"
#include "core/element.h"

namespace bandloom::image {
namespace {

using detail::fail;

bool is_lab(uint16_t photometric) {
  return photometric == PHOTOMETRIC_CIELAB || photometric == PHOTOMETRIC_ICCLAB;
}

bool is_plain(uint16_t photometric) {
  return photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_MINISBLACK;
}

// Of samples from 0 to 1. TIFF's Lab is relative to D50, and the matrix adapts that to D65.
std::array<double, 4> srgb_of_lab(const std::array<double, 4>& lab, int64_t bits, bool is_signed) {
  const auto opponent = [&](double sample) {
    const double levels = std::ldexp(std::round(sample * ((1 << bits) - 1)), 8 - bits);
    return !is_signed ? levels - 128 : levels < 128 ? levels : levels - 256;
  };
  const auto linear = [](double f) {
    return f > 6.0 / 29 ? f * f * f : (116 * f - 16) * 27 / 24389;
  };
  const double middle = (100 * lab[0] + 16) / 116;
  const double x = 0.96422 * linear(middle + opponent(lab[1]) / 500);
  const double y = linear(middle);
  const double z = 0.82521 * linear(middle - opponent(lab[2]) / 200);
  std::array<double, 4> rgb{3.1338561 * x - 1.6168667 * y - 0.4906146 * z,
                            -0.9787684 * x + 1.9161415 * y + 0.0334540 * z,
                            0.0719453 * x - 0.2289914 * y + 1.4052427 * z};
  for (double& c : rgb) c = c > 0.0031308 ? 1.055 * std::pow(c, 1 / 2.4) - 0.055 : 12.92 * c;
  return rgb;
}

int64_t colours_of(uint16_t photometric) {
  if (photometric == PHOTOMETRIC_SEPARATED) return 4;
  return photometric == PHOTOMETRIC_RGB || is_lab(photometric) ? 3 : 1;
}

std::vector<double> palette_of(const TiffSession& tiff, int64_t entries) {
  std::array<uint16_t*, 3> maps{};
  if (TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, maps.data(), &maps[1], &maps[2]) != 1) {
    fail("the TIFF file lacks its palette");
  }
  std::vector<double> palette(3 * entries);
  for (int64_t entry = 0; entry < entries; ++entry) {
    for (const int c : {0, 1, 2}) palette[3 * entry + c] = maps.at(c)[entry];
  }
  // Writers widen a byte by 256 or by 257, and old ones not at all.
  const double unit = std::ranges::max(palette) < 256 ? 1 : 256;
  for (double& level : palette) level = std::floor(level / unit) / 255;
  return palette;
}

}  // namespace

bool TiffSamples::knows(uint16_t photometric) {
  return photometric <= PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_SEPARATED ||
         is_lab(photometric);
}

TiffSamples::TiffSamples(const TiffSession& tiff, uint16_t photometric, bool keeps_indices,
                         Warnings& warnings)
    : photometric_(photometric),
      bits_(tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
      per_pixel_(tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      is_planar_(tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
      is_float_(tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP),
      is_signed_(tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT),
      colours_(colours_of(photometric)),
      used_(colours_),
      dtype_(is_float_ || bits_ == 32 ? DType::f32
             : bits_ > 8              ? DType::u16
                                      : DType::u8),
      scale_(keeps_indices && dtype_ != DType::f32 ? std::ldexp(1, static_cast<int>(bits_)) - 1
                                                   : detail::full_scale(dtype_)) {
  const auto kind = tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const bool is_unsigned = kind == SAMPLEFORMAT_UINT || kind == SAMPLEFORMAT_VOID;
  const bool is_whole_bytes = bits_ == 8 || bits_ == 16 || bits_ == 32;
  const bool is_readable =
      is_float_ ? (bits_ == 16 || bits_ == 32 || bits_ == 64) && photometric != PHOTOMETRIC_PALETTE
                : (is_unsigned && bits_ >= 1 && bits_ <= 16) ||
                      ((is_unsigned || is_signed_) && is_whole_bytes && is_plain(photometric));
  if (!is_readable) {
    fail("its samples are ",
         is_float_     ? "floats"
         : is_unsigned ? "integers"
                       : "signed or complex",
         " of ", bits_,
         " bits; those of a TIFF must be floats or unsigned of up to 16, or for grey and RGB any "
         "integers of 8, 16 or 32");
  }
  if (per_pixel_ < colours_) fail("the TIFF file has too few samples for its colours");
  if (is_lab(photometric)) {
    if (is_float_) fail("its Lab colours are floats; convert it to RGB first");
    warnings.emplace_back("its Lab colours become sRGB");
  }
  if (bits_ == 32 && !is_float_) {
    warnings.emplace_back(
        "its integers of 32 bits pass through floats, which round those over 2^24");
  }
  if (bits_ == 64) warnings.emplace_back("its floats of 64 bits become ones of 32");
  if (photometric == PHOTOMETRIC_SEPARATED) warnings.emplace_back(kInksWarning);
  if (photometric == PHOTOMETRIC_PALETTE && !keeps_indices)
    palette_ = palette_of(tiff, int64_t{1} << bits_);

  uint16_t count = 0;
  const uint16_t* extras = nullptr;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &extras);
  // Some writers do not declare their alpha, and libtiff then makes the field up.
  const bool is_undeclared = tiff.has_warned_of("ExtraSamples");
  if (per_pixel_ > colours_ && count > 0 &&
      (extras[0] != EXTRASAMPLE_UNSPECIFIED || is_undeclared)) {
    ++used_;
    is_premultiplied_ = extras[0] == EXTRASAMPLE_ASSOCALPHA;
  }
  if (per_pixel_ > used_)
    warnings.emplace_back("its channels beyond colour and alpha are left out");
}

std::optional<DType> TiffSamples::unusual_type() const {
  if (bits_ == 32 && !is_float_) return is_signed_ ? DType::i32 : DType::u32;
  return is_signed_ ? std::optional(bits_ == 8 ? DType::i8 : DType::i16) : std::nullopt;
}

double TiffSamples::sample(std::span<const uint8_t* const> planes, int64_t x, int64_t index) const {
  const int64_t first_bit = (is_planar_ ? x : x * per_pixel_ + index) * bits_;
  const uint8_t* const first = planes[is_planar_ ? index : 0] + first_bit / 8;
  if (is_float_) {
    return detail::load_element(first, bits_ == 16   ? DType::f16
                                       : bits_ == 32 ? DType::f32
                                                     : DType::f64);
  }
  if (bits_ == 32) {
    const double value = detail::load_element(first, DType::i32);
    return is_signed_ || value >= 0 ? value : value + 0x1p32;
  }
  if (bits_ == 16 || is_signed_) {
    const double level = detail::load_element(first, bits_ == 16 ? DType::u16 : DType::u8);
    const int most = (1 << bits_) - 1;
    return static_cast<double>(static_cast<int>(level) ^ (is_signed_ ? most / 2 + 1 : 0)) / most;
  }
  // Other widths are packed from the highest bit down.
  const int64_t end = first_bit % 8 + bits_;
  uint32_t packed = 0;
  for (int64_t byte = 0; 8 * byte < end; ++byte) packed = packed << 8 | first[byte];
  const uint32_t most = (1U << bits_) - 1;
  return static_cast<double>(packed >> (-end & 7) & most) / most;
}

void TiffSamples::unpack(std::span<const uint8_t* const> planes, int64_t count,
                         std::byte* pixels) const {
  const int64_t size = size_of(dtype_);
  const int64_t made = channels();
  if (is_plain(photometric_) && !unusual_type() && !is_premultiplied_ && bits_ == 8 * size &&
      (per_pixel_ == 1 || !is_planar_) && per_pixel_ == made) {
    std::memcpy(pixels, planes[0], count * made * size);
    return;
  }
  for (int64_t x = 0; x < count; ++x) {
    std::array<double, 4> pixel{};
    for (int64_t c = 0; c < colours_; ++c) pixel[c] = sample(planes, x, c);
    const double alpha = used_ > colours_ ? sample(planes, x, colours_) : 1;
    if (is_premultiplied_ && alpha > 0) {
      for (double& colour : pixel) colour /= alpha;
    }
    if (photometric_ == PHOTOMETRIC_MINISWHITE) pixel[0] = 1 - pixel[0];
    if (photometric_ == PHOTOMETRIC_SEPARATED) {
      for (const int c : {0, 1, 2}) pixel[c] = (1 - pixel[c]) * (1 - pixel[3]);
    }
    if (is_lab(photometric_)) pixel = srgb_of_lab(pixel, bits_, photometric_ == PHOTOMETRIC_CIELAB);
    if (!palette_.empty()) {
      const int64_t entry = std::lround(std::min(pixel[0], 1.0) * ((1 << bits_) - 1));
      std::copy_n(palette_.begin() + 3 * entry, 3, pixel.begin());
    }
    if (used_ > colours_) pixel[made - 1] = alpha;
    for (int64_t c = 0; c < made; ++c, pixels += size) {
      detail::store_element(pixel[c] * scale_, pixels, dtype_);
    }
  }
}

}  // namespace bandloom::image
