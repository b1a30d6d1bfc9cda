// A plan is a list of stages. Only between them do whole tensors exist.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bandloom/cpu.h"
#include "graph/graph.h"
#include "graph/weight_cache.h"

namespace bandloom::graph {

/// Where a value lies during a run. It owns nothing.
struct Placed {
  std::byte* data = nullptr;
  DType dtype = DType::f32;
  std::span<const int64_t> shape;
  std::span<const int64_t> byte_strides;

  detail::InlineView view() const {
    return {data,
            {dtype, {shape.begin(), shape.end()}, {byte_strides.begin(), byte_strides.end()}}};
  }
};
/// By the numbers of the values.
using Tensors = std::span<const Placed>;

class Demand;

class Stage : public std::enable_shared_from_this<Stage> {
 public:
  virtual ~Stage() = default;

  /// Ends in a newline.
  virtual std::string explain() const = 0;
  virtual int64_t workspace_size() const { return 0; }
  /// The workspace is aligned to a cache line.
  virtual void run(Tensors tensors, std::byte* workspace, Executor& executor) const = 0;
  /// A stage that makes at least what is wanted of its results, with the same bits. It adds all
  /// that it touches to `demand`.
  virtual std::shared_ptr<const Stage> narrowed(Demand& demand) const;

  std::vector<int> touched() const {
    std::vector<int> values = reads;
    values.insert(values.end(), writes.begin(), writes.end());
    return values;
  }

  std::vector<int> reads;
  std::vector<int> writes;
  /// Its result has the bytes of the first tensor that it reads, so the two may share a place.
  bool keeps_bytes = false;
};
using Stages = std::vector<std::shared_ptr<const Stage>>;

/// What stages are made for.
struct Target {
  Isa isa;
  Precision precision;
  int max_workers;
  WeightCache& weights;
  /// The whole tensors then need not fit in memory.
  bool runs_in_slabs = false;
};

/// Runs one node on whole tensors.
std::shared_ptr<Stage> whole_stage(const Graph& graph, const Node& node, const Target& target);

/// Such as "1.5 MiB".
std::string show_bytes(int64_t bytes);

}  // namespace bandloom::graph
