// What several passes look for.
#pragma once

#include <optional>
#include <vector>

#include "graph/fused.h"

namespace bandloom::graph {

/// Of a finite f32 constant with one element.
std::optional<float> scalar_of(const Graph& graph, int value);

/// Of a finite f32 constant that broadcasts to `shape`, and varies along `axis` at most: an entry
/// for each index there.
std::optional<std::vector<float>> along_channels(const Graph& graph, int value, const Dims& shape,
                                                 int axis);

/// The input of a node of two that is not `value`.
int other_input(const Node& node, int value);

/// If the node is an activation of its first input that an epilogue has. Channels are on `axis`.
std::optional<Activation> activation_of(const Graph& graph, const Node& node, int axis);

/// Folds `next`, which reads the result of `product`, if it is a scale, a bias or an activation
/// that still fits. Returns whether it did.
bool absorb_pointwise(const Graph& graph, Node& product, Node& next, int axis);

/// Lets `product` write what `next` did.
void take_over(Node& product, Node& next);

}  // namespace bandloom::graph
