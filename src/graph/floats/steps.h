// An element-wise node on f32 as a few calls of vector kernels, for rows and for whole tensors.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "bandloom/cpu.h"
#include "graph/graph.h"

namespace bandloom::graph {

/// With the contract of a `PointwiseKernel`.
using StepKernel = std::function<void(const float* a, const float* b, float* out, int64_t count)>;

struct StepOperand {
  enum class Kind : uint8_t { number, input, last_result };

  Kind kind = Kind::number;
  size_t input = 0;  ///< of the node
  float number = 0;
};

struct PointwiseStep {
  StepKernel kernel;
  std::array<StepOperand, 2> operands;
};

bool is_float_pointwise(const Graph& graph, const Node& node);
std::vector<PointwiseStep> steps_of(const Graph& graph, const Node& node, Isa isa);

}  // namespace bandloom::graph
