// What the planner decides about a convolution.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "bandloom/conv.h"
#include "cpu/conv/driver.h"
#include "cpu/plan_cache.h"
#include "ops/conv/problem.h"

namespace bandloom::detail {

/// One pair of windows. A plain convolution has one part, and a transposed one a few.
///
/// A task goes down a strip of the positions, a batch of rows at a time. It loads the input rows
/// that it needs into a ring, where they are converted, interleaved and padded, so that a method
/// sees one layout and no edge.
struct ConvPart {
  SlidingWindow y;
  SlidingWindow x;
  ColumnOrder order;
  std::unique_ptr<const ConvMethod> method;
  Converter load;
  double cycles = 0;  ///< per position
  int workers = 1;    ///< for the whole output

  int64_t strip = 0;  ///< the most positions across
  int64_t rows = 0;   ///< of a batch
  int64_t pixel_bytes = 0;
  int64_t slots = 0;  ///< rows in the ring
  /// Whether the ring holds every row between a batch's first and last. If not, rows that lie far
  /// apart get a slot per tap.
  bool slides = true;
  int64_t slot_stride = 0;
  int64_t ring_offset = 0;
  int64_t tags_offset = 0;
  ConvDriver driver;

  // In the memory of a binding.
  int64_t tables_offset = 0;
  int64_t packed_offset = 0;
};

/// A *binding* gives it values. Its memory starts with the `ConvOperands` of each part; their
/// tables follow, and then the packed weights, unless a `WeightStore` has those.
struct ConvProgram {
  ConvProgram(const ConvProblem& given, const Machine& target);
  size_t byte_count() const;

  ConvProblem problem;
  Machine machine;
  std::vector<ConvPart> parts;
  int workers = 1;
  int64_t workspace = 0;  ///< bytes per worker
  int64_t binding_bytes = 0;
  int64_t binding_bytes_with_weights = 0;
  int64_t packing_bytes = 0;  ///< of workspace
};

using Box = std::array<Range, 4>;

/// The views hold just their regions.
struct ConvCall {
  const InlineConstView& input;
  const InlineView& output;
  const Residual& residual;
  Box input_region;
  Box output_region;
  const Converter* add_residual = nullptr;
};

/// Computes some positions of one image, which counts from the region's first.
void run_strip(const ConvProgram& program, const ConvPart& part, const ConvOperands& operands,
               const ConvCall& call, int64_t image, Range rows, Range pixels, std::byte* workspace);

}  // namespace bandloom::detail
