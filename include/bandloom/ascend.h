// Operators on Huawei's Ascend A2 and A3. Link `bandloom::ascend` for this. It has run only on
// Huawei's simulator: docs/ascend.md says what it takes, and how it has been checked.
//
// Besides the errors of the CPU's plans, these throw DeviceError if there is no library or device,
// and UnsupportedError for a case that only the CPU can run.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "bandloom/matmul.h"
#include "bandloom/pixel_shuffle.h"
#include "bandloom/resize_options.h"
#include "bandloom/sparse.h"
#include "bandloom/tensor.h"

namespace bandloom::ascend {
class Program;
}  // namespace bandloom::ascend

#pragma GCC visibility push(default)
namespace bandloom::ascend {

/// An `aclrtStream`.
using Stream = void*;

/// It belongs to the device that is current when it is made, and keeps its tables there, so it must
/// outlive its queued work. Plans are immutable and cheap to copy. Layouts have no gaps.
class Plan {
 public:
  /// Both layouts are contiguous, or both have their channels last.
  static Plan resize(const Layout& input, const Layout& output, const ResizeOptions& options);
  static Plan resize_backward(const Layout& grad_output, const Layout& grad_input,
                              const ResizeOptions& options);
  static Plan pixel_shuffle(const Layout& input, const Layout& output,
                            const ShuffleOptions& options);
  static Plan pixel_unshuffle(const Layout& input, const Layout& output,
                              const ShuffleOptions& options);
  /// The layouts of these two are contiguous.
  static Plan matmul(const Layout& a, const Layout& b, const Layout& output,
                     const MatmulOptions& options);
  static Plan spmm(const SparseMatrix& w, const Layout& x, const Layout& y,
                   const SpmmOptions& options);

  size_t workspace_size() const;
  std::string explain() const;
  /// Queues the work. All addresses are on the device. `inputs` is a and b for a matmul, and else
  /// the one input.
  void run(std::span<const ConstView> inputs, const View& output, std::span<std::byte> workspace,
           Stream stream) const;

 private:
  explicit Plan(Program program);
  std::shared_ptr<const Program> program_;
};

}  // namespace bandloom::ascend
#pragma GCC visibility pop
