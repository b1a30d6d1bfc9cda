// Operators on NVIDIA GPUs, from Ampere on. Link `bandloom::cuda` for this. It is experimental:
// docs/cuda.md says how it has been checked.
//
// Views and workspaces hold addresses on the plan's device. A run queues its work on a stream and
// returns; it may be captured in a graph. A plan may be destroyed while its work is still queued,
// or in a graph.
//
// Besides the errors of the CPU's plans, these throw DeviceError if there is no library, driver or
// device, and UnsupportedError for a case that only the CPU can run.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bandloom/conv.h"
#include "bandloom/matmul.h"
#include "bandloom/model.h"
#include "bandloom/pixel_shuffle.h"
#include "bandloom/preprocess.h"
#include "bandloom/resize_options.h"
#include "bandloom/sparse.h"
#include "bandloom/tensor.h"

namespace bandloom::gpu {
struct PlannedResize;
struct PlannedShuffle;
class BatchProgram;
class BoundPlan;
class SparseWeights;
}  // namespace bandloom::gpu

#pragma GCC visibility push(default)
namespace bandloom::cuda {

/// A `cudaStream_t`.
using Stream = void*;

int device_count();

/// Plans are immutable, cheap to copy, and safe to run on several streams with a workspace each.
class ResizePlan {
 public:
  ResizePlan(const Layout& input, const Layout& output, const ResizeOptions& options,
             int device = 0);
  /// The gradient, which is the same from run to run.
  static ResizePlan backward(const Layout& grad_output, const Layout& grad_input,
                             const ResizeOptions& options, int device = 0);

  /// The bytes that `run` needs, at any alignment. It is 0 for a resize of one launch.
  size_t workspace_size() const;
  std::string explain() const;
  /// The views have the planned layouts.
  void run(const ConstView& input, const View& output, std::span<std::byte> workspace,
           Stream stream) const;

 private:
  ResizePlan() = default;
  std::shared_ptr<const gpu::PlannedResize> planned_;
};

class ShufflePlan {
 public:
  ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options,
              int device = 0);
  static ShufflePlan unshuffle(const Layout& input, const Layout& output,
                               const ShuffleOptions& options, int device = 0);

  std::string explain() const;
  void run(const ConstView& input, const View& output, Stream stream) const;

 private:
  ShufflePlan() = default;
  std::shared_ptr<const gpu::PlannedShuffle> planned_;
};

/// `preprocess` for images of these layouts, whose data is not read.
class PreprocessPlan {
 public:
  PreprocessPlan(std::span<const ConstView> images, const Layout& batch,
                 const PreprocessOptions& options, int device = 0);

  size_t workspace_size() const;
  std::string explain() const;
  void run(std::span<const ConstView> images, const View& batch, std::span<std::byte> workspace,
           Stream stream) const;

 private:
  std::shared_ptr<const gpu::BatchProgram> program_;
};

/// What the plans below have in common. Their views have the planned layouts, and their options'
/// biases and slopes are on the host.
class PlanBase {
 public:
  /// The bytes that `run` needs, at any alignment.
  size_t workspace_size() const;
  std::string explain() const;

 protected:
  PlanBase() = default;
  std::shared_ptr<const gpu::BoundPlan> bound_;
};

class MatmulPlan : public PlanBase {
 public:
  MatmulPlan(const Layout& a, const Layout& b, const Layout& output, const MatmulOptions& options,
             int device = 0);

  void run(const ConstView& a, const ConstView& b, const View& output,
           std::span<std::byte> workspace, Stream stream,
           const std::optional<ConstView>& residual = {}) const;
};

class ConvPlan : public PlanBase {
 public:
  /// `weight` is on the host. The plan keeps it on the GPU, packed.
  ConvPlan(const Layout& input, const ConstView& weight, const Layout& output,
           const ConvOptions& options, int device = 0);

  void run(const ConstView& input, const View& output, std::span<std::byte> workspace,
           Stream stream, const std::optional<ConstView>& residual = {}) const;
};

/// The plans that are made from one of these share one copy of the matrix on each GPU.
class SparseWeights {
 public:
  explicit SparseWeights(const SparseMatrix& w);

 private:
  friend class SpmmPlan;
  std::shared_ptr<const gpu::SparseWeights> weights_;
};

class SpmmPlan : public PlanBase {
 public:
  SpmmPlan(const SparseWeights& w, const Layout& x, const Layout& y, const SpmmOptions& options,
           int device = 0);

  void run(const ConstView& x, const View& y, std::span<std::byte> workspace, Stream stream) const;
};

/// It runs in the model's precision. The tensor cores need `Precision::f16` or `Precision::bf16`.
class ModelPlan : public PlanBase {
 public:
  /// Throws an UnsupportedError that lists the nodes that only the CPU can run.
  ModelPlan(const Model& model, const std::vector<Layout>& inputs, int device = 0);

  /// They are contiguous.
  const std::vector<Layout>& outputs() const;
  void run(std::span<const ConstView> inputs, std::span<const View> outputs,
           std::span<std::byte> workspace, Stream stream) const;
};

}  // namespace bandloom::cuda
#pragma GCC visibility pop
