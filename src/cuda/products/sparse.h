// Sparse matmul on a GPU.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "bandloom/sparse.h"
#include "cuda/products/finishing.h"

namespace bandloom::gpu {

/// A matrix as segments for the tensor cores, which contract/matmul_jobs.h describes.
struct SparseSegments {
  SparseSegments(const Gpu& gpu, const SparseMatrix& w);

  Tables tables;
  bool is_two_of_four;
  int steps;
  int largest = 16;  ///< in bytes
  Table<std::byte> segments;
  Table<uint32_t> starts;
  /// The work before each [shelf][step], and before each shelf's end, counted from its start.
  std::vector<std::vector<int64_t>> work;
};

/// A matrix as its non-zeros, with the rows dealt out to warps.
struct SparseRows {
  SparseRows(const Gpu& gpu, const SparseMatrix& w);

  Tables tables;
  Table<SparseEntry> entries;
  Table<RowTask> tasks;
  int64_t blocks = 0;
};

/// A matrix with the forms that it has taken on each GPU so far. They go when it does.
class SparseWeights {
 public:
  explicit SparseWeights(SparseMatrix matrix) : matrix_(std::move(matrix)) {}

  const SparseMatrix& matrix() const { return matrix_; }

  /// What `make` returned for this GPU and `variant`, now or earlier.
  template <class Form, class Make>
  std::shared_ptr<const Form> form(const Gpu& gpu, int64_t variant, const Make& make) const {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const void>& kept = forms_[{&gpu, typeid(Form).hash_code(), variant}];
    if (kept == nullptr) kept = make();
    return std::static_pointer_cast<const Form>(kept);
  }

 private:
  SparseMatrix matrix_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<const Gpu*, size_t, int64_t>, std::shared_ptr<const void>> forms_;
};

/// `indices` multiplies the non-zeros alone, and the other two strategies take the tensor cores.
void run_spmm(Call& call, const SparseWeights& w, const InlineConstView& x, const InlineView& y,
              const Finishing& finishing, SpmmStrategy strategy);

/// For checked views that are on the GPU.
void queue_spmm(Call& call, const SparseWeights& w, const InlineConstView& x, const InlineView& y,
                const Finishing& finishing, SpmmStrategy strategy);

}  // namespace bandloom::gpu
