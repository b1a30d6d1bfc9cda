// The banded matrix of one axis: every filter, convention and gradient is one of these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bandloom/resize_options.h"
#include "core/interruption.h"

namespace bandloom::detail {

/// One output: `count` weights from `offset`, on consecutive positions from `first`.
struct Taps {
  int64_t first = 0;
  int64_t count = 0;
  int64_t offset = 0;
};

/// The source of a position that reads the fill value.
inline constexpr int64_t kFill = -1;

/// Taps count *positions*. A position is an input index unless `source` maps it to one, which is
/// how a band wraps around, reads a constant, and skips inputs that no tap reads.
struct Band {
  int64_t in_size = 0;
  std::vector<Taps> taps;
  std::vector<double> weights;
  std::vector<int64_t> source;
  /// Per output, an interval that holds its taps and whose two ends never move back.
  std::vector<Range> reach;
  int64_t max_taps = 0;

  int64_t out_size() const { return std::ssize(taps); }
  int64_t position_count() const { return source.empty() ? in_size : std::ssize(source); }
  int64_t source_of(int64_t position) const { return source.empty() ? position : source[position]; }
  std::span<const double> weights_of(const Taps& output) const {
    return {weights.data() + output.offset, static_cast<size_t>(output.count)};
  }
  /// The positions that some non-empty run of outputs reads.
  Range positions(Range outputs) const {
    return {reach[outputs.begin].begin, reach[outputs.end - 1].end};
  }
  /// The smallest interval of the input that holds these positions' sources.
  Range inputs(Range positions) const;
  /// The most positions that `count` consecutive outputs read.
  int64_t max_span(int64_t count) const;
  double mean_taps() const;
  /// Each output is a copy of one position.
  bool is_pick() const;
  bool is_identity() const;
  bool reads_fill() const;
  size_t table_size() const;

  /// Drops the positions that no tap reads.
  void skip_unused();
  /// Fills `reach` and `max_taps` from `taps`.
  void measure();
};

/// Collects outputs in order. Their taps may lie beyond the input; `edge` says what those read.
class BandBuilder {
 public:
  /// Throws TooLargeError if `outputs` with about `taps` each cannot be held.
  BandBuilder(int64_t in_size, Edge edge, int64_t outputs, double taps);

  /// Zero weights at either end are dropped, so that they never carry a NaN.
  void add(int64_t first, std::span<const double> weights);
  void add_pick(int64_t index);
  /// An output that is the fill value, whatever the edge.
  void add_fill(bool after_input);
  Band finish() &&;

 private:
  void fold(int64_t first, std::span<const double> weights);
  void append(int64_t first, std::span<const double> weights);

  Band band_;
  Edge edge_;
  std::vector<double> folded_;
  InterruptionCounter counter_;
};

/// The band of the gradient. Taps on the fill value have none.
Band transpose(const Band& band);

}  // namespace bandloom::detail
