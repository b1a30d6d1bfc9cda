// A band's weights in the order in which a kernel reads them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "bandloom/buffer.h"
#include "cpu/resize/kernels/kernels.h"
#include "ops/resize/band.h"

namespace bandloom::detail {

struct PackedBand {
  Buffer weights = {};
  Buffer byte_weights = {};
  int weight_bits = 0;
  double largest_error = 0;   // in levels: what integer weights add to a sum of bytes
  double constant_error = 0;  // the same, if all the bytes are equal
  std::vector<int64_t> window_starts = {};
  Buffer windows = {};
  std::vector<BlockEntry> block_entries = {};
  Range steady = {};

  BandView view(const Band& band) const;
  size_t table_size() const;
};

/// Weights of the type of the sums, at `Taps::offset`.
PackedBand pack_floats(const Band& band, DType sum);

/// The most fractional bits with which every weight fits 16 bits and a sum of bytes fits 32.
int short_weight_bits(const Band& band);
/// The largest sum of one output's absolute weights.
double largest_gain(const Band& band);

/// 16-bit weights at `Taps::offset` plus the output's index: a zero follows each output's, to
/// complete an odd pair. Rounding errors are carried forward, so each output's sum is kept.
PackedBand pack_shorts(const Band& band, int bits);

/// That layout for the low 16 bits of Pillow's weights. `byte_weights` has it too, and holds the
/// rest of both weights of a pair, as two bytes, at each of its taps.
PackedBand pack_pillow(const Band& band);

/// Like `pack_pillow`: each pair of weights as one 16-bit factor times two bytes. The kernel rounds
/// its sums to `kept_bits` fractional bits.
PackedBand pack_ratios(const Band& band, int kept_bits);

/// Cuts the elements of an output row into groups that each read one window of the input row.
/// Every output is padded with zero weights to `taps` taps that lie inside the row.
class WindowPacker {
 public:
  WindowPacker(const Band& band, int64_t channels, int64_t taps);

  int64_t taps() const { return taps_; }
  /// The position of an output's first tap, with the padding.
  int64_t padded_first(const Taps& output) const;
  /// The same, from an element of the output to one of the input.
  int64_t first_of(int64_t element) const { return firsts_[element]; }

  int64_t elements() const { return std::ssize(firsts_); }
  /// Of the first taps of some elements.
  Range hull(int64_t first_element, int64_t lanes) const;

  /// Of a window for every `per_window` elements, in whole groups of `lanes`.
  std::vector<int64_t> starts(int64_t lanes, int64_t per_window, int64_t loaded) const;

  /// The widest interval of the input that holds the first taps of a group of `lanes`.
  int64_t spread(int64_t lanes) const;

  /// Per group of `lanes`: a start per window; a vector of first taps, counted from their window's
  /// start; and a vector of weights per tap.
  PackedBand floats(DType sum, WindowShape shape) const;

  /// Per vector of 16-bit outputs: a start for each `permute_bytes` of it; two vectors of indices,
  /// which pick the bytes (tap, zero, next tap, zero) for a 32-bit lane; and two vectors of weights
  /// per pair of taps. The first of two vectors serves outputs 0 to 3 of each 128-bit block.
  PackedBand bytes(int64_t vector_bytes, int64_t permute_bytes) const;

  /// Per group of `lanes`: a start and a vector of indices. Empty if a start would move back.
  std::optional<PackedBand> picks(int64_t lane_bytes, int64_t lanes, int64_t loaded) const;

 private:
  template <class T, class Index>
  PackedBand floats_as(int64_t lanes, int64_t per_window, int64_t loaded) const;

  const Band& band_;
  int64_t channels_;
  int64_t taps_;
  std::vector<int64_t> firsts_;  // per output element, the input element of its first tap
};

}  // namespace bandloom::detail
