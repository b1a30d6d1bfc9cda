// ONNX files, to and from graphs.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace bandloom::formats {

/// Protocol buffers hold no more. External data does not count.
inline constexpr int64_t kMaxOnnxBytes = INT32_MAX;
inline constexpr int64_t kLeastOpset = 6;
/// That of onnx 1.24.
inline constexpr int64_t kLatestOpset = 29;

/// What we write as the doc string of a pool, for each `graph::Pooling`.
inline constexpr std::array<std::string_view, 3> kPoolingNotes{"", "was an adaptive pool",
                                                               "may have been an adaptive pool"};

/// The path of the model, beside which external data may lie. Without one, there must be none.
using Source = std::optional<std::filesystem::path>;

struct OnnxModel {
  graph::Graph graph;
  std::map<std::string, int64_t> opsets;  ///< by domain
  std::map<std::string, std::string> metadata;
};

/// The graph has not been prepared.
OnnxModel read_onnx(std::string_view bytes, const Source& source);
std::string write_onnx(const OnnxModel& model);

/// Of a ModelProto that has a graph, into a model that has its opsets.
void read_onnx_graph(OnnxModel& model, std::string_view message, const Source& source);

struct OnnxTensor {
  std::string name;
  graph::ConstantPtr constant;
};
OnnxTensor read_onnx_tensor(std::string_view message, const Source& source);

/// Appends the node to the graph in the form of opset 20. `value` is its attribute of that name, if
/// that is a tensor.
void add_upgraded(graph::Graph& graph, graph::Node node, int64_t opset, graph::ConstantPtr value);
/// If the node is made of other operators, adds those to the graph and lets it become the last.
void spell_out(graph::Graph& graph, graph::Node& node);

}  // namespace bandloom::formats
