// All channels of a tensor share one grid, so a channel of small values gets few levels. Between
// two convolutions, a channel can be scaled in the first and scaled back in the second.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace bandloom::graph {

/// A convolution's input that only another convolution makes, at most through a ReLU or its like.
struct Junction {
  Node* before;
  Node* after;
};
std::vector<Junction> find_junctions(Graph& graph);

/// Shares each channel's range evenly between its values and the weights that read it. `peaks` has
/// the largest magnitude of each. The model's results stay as they are.
void balance(Graph& graph, const Junction& junction, const std::vector<double>& peaks);

}  // namespace bandloom::graph
