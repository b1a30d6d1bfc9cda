// `y = activation(w · x + bias)` for a pruned `w`.
//
// `w`, `x` and `y` are each f32, f16 or bf16, and sums are f32. `x` is (K, N) and `y` is (M, N),
// with any strides: a linear layer passes its (tokens, K) and (tokens, M) with the strides swapped.
// A zero of `w` takes no part in the product, so a NaN or an infinity in `x` does not pass it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "bandloom/epilogue.h"
#include "bandloom/executor.h"
#include "bandloom/option_names.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {
struct SparseStorage;
class BoundSpmm;
}  // namespace bandloom::detail

#pragma GCC visibility push(default)
namespace bandloom {

/// The most rows, and the most columns.
inline constexpr int64_t kMaxSparseSide = INT32_MAX;

enum class SparseLayout : uint8_t { bitmask, two_of_four, index_tiles };

using CsrIndices = std::variant<std::span<const int32_t>, std::span<const int64_t>>;

/// A packed (M, K) matrix. Immutable, cheap to copy, and usable with every instruction set.
///
/// Given values are f32, f16, bf16 or f64, and are rounded once to `dtype`, which by default is
/// their own, or f32 for f64. One that overflows it is an error. Zeros of either sign are dropped.
class SparseMatrix {
 public:
  /// The columns of a row may come in any order, and those that repeat are summed.
  static SparseMatrix from_csr(CsrIndices row_ptr, CsrIndices col_indices, const ConstView& values,
                               const Dims& shape, std::optional<DType> dtype = {});
  static SparseMatrix from_dense(const ConstView& dense, std::optional<DType> dtype = {});

  /// The same matrix, in the layout that this machine should multiply fastest by an x of so many
  /// columns, even if that takes more bytes. Files do not keep the choice.
  SparseMatrix for_tokens(int64_t tokens) const;

  DType dtype() const;
  Dims shape() const;
  int64_t nonzero_count() const;
  SparseLayout layout() const;
  /// Of all that is kept.
  size_t byte_count() const;
  /// The sparsity, the layout, and the size against a dense matrix.
  std::string explain() const;

  /// `dense` has this matrix's type and shape.
  void to_dense(const View& dense) const;
  /// The arguments have M + 1, `nonzero_count()` and `nonzero_count()` elements. Columns ascend.
  void to_csr(std::span<int64_t> row_ptr, std::span<int32_t> col_indices, void* values) const;

 private:
  friend const detail::SparseStorage& storage_of(const SparseMatrix& w) { return *w.storage_; }
  explicit SparseMatrix(std::shared_ptr<const detail::SparseStorage> storage);
  std::shared_ptr<const detail::SparseStorage> storage_;
};

/// Copies `dense` with the `sparsity` share of its values, those of least magnitude, set to zero.
/// Of equal ones the first go. `out` has its type and shape, and may be `dense` itself.
void prune(const ConstView& dense, const View& out, double sparsity);
/// Keeps the two largest of every four values along the last axis.
void prune_two_of_four(const ConstView& dense, const View& out);

enum class SpmmStrategy : uint8_t {
  automatic,
  registers,    ///< expands the weights in registers
  indices,      ///< multiplies the non-zeros alone; index tiles always do
  dense_tiles,  ///< expands a tile once, for the dense micro-kernel
};

struct SpmmOptions {
  /// A channel is a row of `w`.
  Epilogue epilogue = {};
  SpmmStrategy strategy = SpmmStrategy::automatic;
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
};

void spmm(const SparseMatrix& w, const ConstView& x, const View& y,
          const SpmmOptions& options = {});

/// Immutable, cheap to copy, and safe to run from several threads with a workspace each.
class SpmmPlan {
 public:
  /// Keeps `w`.
  SpmmPlan(const SparseMatrix& w, const Layout& x, const Layout& y, const SpmmOptions& options);

  /// The bytes that `run` needs, at any alignment.
  size_t workspace_size() const;
  int max_workers() const;
  std::string explain() const;

  /// Allocates nothing. The views have the planned layouts.
  void run(const ConstView& x, const View& y, std::span<std::byte> workspace,
           Executor& executor = default_executor()) const;

 private:
  std::shared_ptr<const detail::BoundSpmm> bound_;
};

}  // namespace bandloom
#pragma GCC visibility pop
