// Convolution on the CPU, for the bindings and for models.
#pragma once

#include <cstddef>
#include <span>

#include "cpu/conv/program.h"

namespace bandloom::detail {

/// A view, or what a `PackedConv` holds.
struct ConvWeight {
  InlineConstView view;
  const WeightStore* store = nullptr;

  /// Throws Error if it cannot be a weight.
  ConvWeight(const InlineConstView& given) : view(given) { check_weight(given, 4, "weight"); }
  ConvWeight(const WeightStore& packed) : view(packed.weight()), store(&packed) {}

  int64_t binding_bytes(const ConvProgram& program) const {
    return store != nullptr ? program.binding_bytes : program.binding_bytes_with_weights;
  }
};

/// Fills `weight.binding_bytes(program)` of `memory`. A view is packed into that, with the help of
/// `program.packing_bytes` of `workspace`; a store must outlive the result. Both are aligned.
const ConvOperands* bind_conv(const ConvProgram& program, const ConvWeight& weight,
                              const EpilogueView& epilogue, std::byte* memory,
                              std::byte* workspace);

/// At any alignment.
size_t workspace_of(const ConvProgram& program);
Box whole_box(const Shape& shape);
/// The part of the input that a part of the output reads.
Box sources_of(const ConvProgram& program, const Box& output);

/// The views have the types of the problem, and the shapes of their regions.
void run_bound_conv(const ConvProgram& program, const ConvOperands* operands, ConvCall call,
                    std::span<std::byte> workspace, Executor& executor);

/// `bandloom::conv2d`, by a cached program.
void run_conv(const InlineConstView& input, const ConvWeight& weight, const InlineView& output,
              const ConvSettings& settings, const EpilogueView& epilogue, const Residual& residual,
              int max_workers = 0);

std::string explain(const ConvProgram& program);

}  // namespace bandloom::detail
