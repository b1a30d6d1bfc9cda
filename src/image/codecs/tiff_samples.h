// From the samples of a TIFF file to our pixels.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "image/codecs/codecs.h"
#include "image/codecs/tiff_session.h"

namespace bandloom::image {

class TiffSamples {
 public:
  /// Throws Error for a type of sample that we do not read.
  TiffSamples(const TiffSession& tiff, uint16_t photometric, bool keeps_indices,
              Warnings& warnings);

  /// Whether `photometric` is one that this class reads.
  static bool knows(uint16_t photometric);

  /// `planes` has one row of samples, or a row for each of `planes()`. The pixels are gapless.
  void unpack(std::span<const uint8_t* const> planes, int64_t count, std::byte* pixels) const;

  int64_t planes() const { return is_planar_ ? used_ : 1; }
  int64_t channels() const {
    return (colours_ > 1 || !palette_.empty() ? 3 : 1) + used_ - colours_;
  }
  DType dtype() const { return dtype_; }
  /// For `Metadata::sample_type`.
  std::optional<DType> unusual_type() const;

 private:
  /// From 0 to 1, unless it flows as a float.
  double sample(std::span<const uint8_t* const> planes, int64_t x, int64_t index) const;

  uint16_t photometric_;
  int64_t bits_;
  int64_t per_pixel_;
  bool is_planar_;
  bool is_float_;
  bool is_signed_;
  int64_t colours_;
  int64_t used_;  ///< the colours, and alpha
  bool is_premultiplied_ = false;
  std::vector<double> palette_;  ///< RGB for each index
  DType dtype_;
  double scale_;  ///< what the largest sample becomes
};

}  // namespace bandloom::image
