// `output = activation(a · b + bias) + residual`, with NumPy's rules for batches and vectors.
//
// The operands are both f32, f16 or bf16, and the output is any of these. Or `a` is u8 or i8 and
// `b` is i8, and the output may also be i32, u8 or i8. A transposed operand is a view with its
// strides swapped.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "bandloom/epilogue.h"
#include "bandloom/executor.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {
struct Panels;
class BoundMatmul;
}  // namespace bandloom::detail

#pragma GCC visibility push(default)
namespace bandloom {

/// A copy of a constant (K, N) right operand, in the order in which the kernels read it. Products
/// with it use the instruction set that was active when it was made. Immutable and cheap to copy.
class PackedMatrix {
 public:
  explicit PackedMatrix(const ConstView& b);

  DType dtype() const;
  Dims shape() const;
  size_t byte_count() const;
  /// Writes the matrix that it was made from. `b` has its type and shape.
  void unpack(const View& b) const;

 private:
  friend const detail::Panels& panels_of(const PackedMatrix& matrix) { return *matrix.panels_; }
  std::shared_ptr<const detail::Panels> panels_;
};

struct MatmulOptions {
  Epilogue epilogue = {};
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
};

/// Throws Error if the shapes do not multiply.
Dims matmul_shape(const Dims& a, const Dims& b);

/// `residual` has the output's shape and a floating-point type. It may be `output` itself.
void matmul(const ConstView& a, const ConstView& b, const View& output,
            const MatmulOptions& options = {}, const std::optional<ConstView>& residual = {});
void matmul(const ConstView& a, const PackedMatrix& b, const View& output,
            const MatmulOptions& options = {}, const std::optional<ConstView>& residual = {});

/// Immutable, cheap to copy, and safe to run from several threads with a workspace each.
class MatmulPlan {
 public:
  MatmulPlan(const Layout& a, const Layout& b, const Layout& output, const MatmulOptions& options);
  /// Keeps `b`.
  MatmulPlan(const Layout& a, const PackedMatrix& b, const Layout& output,
             const MatmulOptions& options);

  /// The bytes that `run` needs, at any alignment.
  size_t workspace_size() const;
  int max_workers() const;
  std::string explain() const;

  /// Allocates nothing. The views have the planned layouts.
  void run(const ConstView& a, const ConstView& b, const View& output,
           std::span<std::byte> workspace, Executor& executor = default_executor(),
           const std::optional<ConstView>& residual = {}) const;
  /// For a plan that was made with a `PackedMatrix`.
  void run(const ConstView& a, const View& output, std::span<std::byte> workspace,
           Executor& executor = default_executor(),
           const std::optional<ConstView>& residual = {}) const;

 private:
  std::shared_ptr<const detail::BoundMatmul> bound_;
  std::optional<PackedMatrix> b_;
};

}  // namespace bandloom
#pragma GCC visibility pop
