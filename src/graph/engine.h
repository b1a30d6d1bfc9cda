// A loaded model, with its recent plans.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/recent.h"
#include "graph/cuda/gpu_program.h"
#include "graph/program.h"

namespace bandloom::graph {

/// Finds the operator of each node, checks the number of its inputs, and then widens and folds.
/// Throws an Error that lists all operators that we lack.
void prepare(Graph& graph);

class Engine {
 public:
  /// Of a prepared graph.
  Engine(Graph graph, const ModelOptions& options);

  const Graph& graph() const { return graph_; }
  const std::shared_ptr<SizeRules>& size_rules() const { return size_rules_; }
  Precision precision() const { return options_.precision; }
  /// For the active instruction set. With 0, the model's own limit on workers holds.
  Target target(int max_workers = 0) const;
  std::shared_ptr<const Program> plan(std::span<const ConstView> inputs) const;
  GpuTarget target_on(const gpu::Gpu& gpu) const { return {gpu, options_.precision, weights_}; }
  std::shared_ptr<const GpuProgram> plan_on(const gpu::Gpu& gpu,
                                            std::span<const ConstView> inputs) const;
  /// Throws an UnsupportedError that lists what a GPU lacks, as far as a picture of a usual size
  /// shows.
  void check_runs_on_gpu() const;
  /// Into new tensors.
  std::vector<ConstantPtr> run(std::span<const ConstView> inputs) const;

 private:
  void check_inputs(std::span<const ConstView> inputs) const;
  Graph graph_for(std::span<const ConstView> inputs, bool one_by_one) const;
  void check_has_no_deciding_input() const;
  Program compile_for(std::span<const ConstView> inputs, const Target& target,
                      bool one_by_one) const;

  Graph graph_;
  ModelOptions options_;
  std::vector<bool> decides_shapes_;  ///< of each input
  std::shared_ptr<SizeRules> size_rules_ = std::make_shared<SizeRules>();
  mutable WeightCache weights_;
  mutable detail::Recent plans_;
};

}  // namespace bandloom::graph
