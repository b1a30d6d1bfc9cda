// Rewrites of a graph, one file each. All take a tidy graph, and leave one.
#pragma once

#include "graph/graph.h"

namespace bandloom::graph {

/// Makes f32 of every f16 and bf16 tensor, but for the model's inputs and outputs.
void widen_halves(Graph& graph);
/// Infers the layouts that follow from those that are known, and computes what no input changes.
void fold_constants(Graph& graph);
/// Makes zeros of the subnormal weights and biases of products. Weight decay leaves those in dead
/// channels, and Intel's CPUs take some hundred cycles for each multiplication by one.
void drop_subnormal_weights(Graph& graph);

// The rest need every layout.

/// What a back end can do with a graph.
struct Abilities {
  bool multiplies_bytes = false;
  /// Null if it has no sparse kernels.
  bool (*is_better_sparse)(const ConstView& matrix) = nullptr;
};

/// All of the passes below, in order. Each output then has a node of its own.
void optimise(Graph& graph, const Abilities& back_end);

/// ScatterND into a box, which is how a slice assignment is exported, as Slice and Concat.
void find_assignments(Graph& graph);
/// Einsum of two operands as MatMul, between Transposes.
void find_products(Graph& graph);
/// Instance and group normalisation of pictures as means and arithmetic, which are streamed.
void spell_out_norms(Graph& graph);
/// Makes one Reshape of each run of nodes that only change a shape, and drops idle Pads and Slices.
void merge_reshapes(Graph& graph);
/// torch's `repeat_interleave` of channels as Gather.
void find_repeats(Graph& graph);
/// Reshape, Transpose, Reshape as DepthToSpace or SpaceToDepth.
void find_shuffles(Graph& graph);
/// Moves Transposes to the ends of the graph, where they are only strides, or cancels them.
void keep_one_layout(Graph& graph);
/// Any arithmetic that amounts to PRelu.
void find_prelus(Graph& graph);
/// Swish, Mish, Gelu and squares, where they are spelled out.
void find_curves(Graph& graph);
/// The arithmetic of a layer normalisation, over the last axis or the channels, as "Standardize":
/// `(x - mean) / sqrt(variance + epsilon)` along `axis`. Only the graph of one plan has that node.
void find_layer_norms(Graph& graph);
/// Puts a pool, which is streamed, before each sum or mean over a whole picture.
void pool_before_sums(Graph& graph);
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
