// Rewrites of a graph, one file each. All take a tidy graph, and leave one.
#pragma once

#include "graph/graph.h"

namespace bandloom::graph {

/// Makes f32 of every f16 and bf16 tensor, but for the model's inputs and outputs.
void widen_halves(Graph& graph);
/// Infers the layouts that follow from those that are known, and computes what no input changes.
void fold_constants(Graph& graph);

// The rest need every layout.

/// What a back end can do with a graph.
struct Abilities {
  bool multiplies_bytes = false;
  /// Null if it has no sparse kernels.
  bool (*is_better_sparse)(const ConstView& matrix) = nullptr;
};

/// All of the passes below, in order. Each output then has a node of its own.
void optimise(Graph& graph, const Abilities& back_end);

/// Reshape, Transpose, Reshape as DepthToSpace or SpaceToDepth.
void find_shuffles(Graph& graph);
/// Moves Transposes to the ends of the graph, where they are only strides, or cancels them.
void keep_one_layout(Graph& graph);
/// Any arithmetic that amounts to PRelu.
void find_prelus(Graph& graph);
/// Swish, Mish, Gelu and squares, where they are spelled out.
void find_curves(Graph& graph);
/// Folds Pad, scale, bias, activation, residual and shuffle into convolutions.
void fuse_convs(Graph& graph);
/// Lets those write quantised tensors, and read them if the back end multiplies bytes. Without
/// that, floats are the faster.
void fuse_quantization(Graph& graph, bool multiplies_bytes);
/// Folds scale, bias and activation into products with a constant matrix.
void fuse_matmuls(Graph& graph);
/// Sends those whose matrix is pruned to the sparse kernels.
void route_sparse(Graph& graph, bool (*is_better_sparse)(const ConstView& matrix));

}  // namespace bandloom::graph
