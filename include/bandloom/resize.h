// N-D resize: `Out = V · In · Hᵀ`, with one banded matrix per axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "bandloom/executor.h"
#include "bandloom/resize_options.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {
struct ResizeProgram;
}

#pragma GCC visibility push(default)
namespace bandloom {

/// The shape of the result. Throws Error if the options do not suit `input_shape`.
Dims resize_shape(const Dims& input_shape, const ResizeOptions& options);

/// Resizes `input` into `output`, which has `resize_shape` and any type and strides. Recent plans
/// are cached.
void resize(const ConstView& input, const View& output, const ResizeOptions& options);

/// The gradient of `resize` with respect to its input, whose shape `grad_input` has.
void resize_backward(const ConstView& grad_output, const View& grad_input,
                     const ResizeOptions& options);

/// Immutable, cheap to copy, and safe to run from several threads with a workspace each.
class ResizePlan {
 public:
  /// Throws Error if the options do not suit the layouts.
  ResizePlan(const Layout& input, const Layout& output, const ResizeOptions& options);
  /// The plan of `resize_backward`. Its input is `grad_output` and its output `grad_input`.
  static ResizePlan backward(const Layout& grad_output, const Layout& grad_input,
                             const ResizeOptions& options);

  /// The bytes that `run` needs, at any alignment.
  size_t workspace_size() const;
  /// The bytes of the plan's own tables.
  size_t table_size() const;
  int max_workers() const;
  std::string explain() const;

  /// Allocates nothing. The views have the planned types and shapes. Their strides may differ,
  /// except that an input planned with gapless rows must have them.
  void run(const ConstView& input, const View& output, std::span<std::byte> workspace,
           Executor& executor = default_executor()) const;

  /// The part of the input that `output_region` reads. Interleaved channels are read whole.
  Region input_region(const Region& output_region) const;

  /// Computes one region, with the bits that `run` gives it. `input` holds just
  /// `input_region(output_region)`, and `output` just `output_region`.
  void run_region(const Region& output_region, const ConstView& input, const View& output,
                  std::span<std::byte> workspace, Executor& executor = default_executor()) const;

  /// The axes along which a `ResizeCursor` counts rows, pixels and interleaved channels; empty
  /// where there is just one.
  std::optional<int> row_axis() const;
  std::optional<int> column_axis() const;
  std::optional<int> channel_axis() const;

 private:
  friend class ResizeCursor;
  explicit ResizePlan(std::shared_ptr<const detail::ResizeProgram> program);

  std::shared_ptr<const detail::ResizeProgram> program_;
};

}  // namespace bandloom
#pragma GCC visibility pop
