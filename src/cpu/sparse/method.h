// The strategies of the sparse product, behind one interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "cpu/matmul/kernels.h"
#include "cpu/simd/epilogue.h"
#include "cpu/sparse/kernels.h"
#include "ops/sparse/storage.h"

namespace bandloom::detail {

/// A tile of x of this size stays in L1.
inline constexpr int64_t kTileOfXBytes = 32 << 10;

/// What a method is planned from.
struct CpuSpmm {
  Isa isa = Isa::scalar;
  const SparseStorage* w = nullptr;
  DType x_dtype = DType::f32;
  ConstMatrix x;  ///< the strides alone

  bool multiplies_pairs() const {
    return w->dtype == DType::bf16 && x_dtype == DType::bf16 && has_bf16_pairs(isa);
  }
  /// With more entries, a word too often has more than the 16 that are picked at once.
  bool picks_x() const {
    return isa == Isa::avx512_bf16 && x_dtype == w->dtype && x_dtype != DType::f32 &&
           w->nonzeros <= 10 * w->rows * w->words_per_row();
  }
  RegisterKernels kernels_in_registers() const {
    return picks_x() ? picking_kernels(isa, x_dtype)
                     : register_kernels(isa, *w, multiplies_pairs());
  }
  /// Of sums in a vector.
  int64_t lanes() const { return index_kernels(isa).lanes; }
};

/// Some rows of w by one chunk of columns of x.
struct SpmmTask {
  Range rows;  ///< whole shelves, if w has them
  int64_t columns = 0;
  ConstMatrix x;
  Matrix y;  ///< from row 0
  const CompiledEpilogue* epilogue = nullptr;
  std::byte* packed_x = nullptr;
  std::byte* scratch = nullptr;
};

/// A method is made for a number of columns, which it takes in chunks. Nothing in it depends on the
/// number of workers, so neither do the sums.
class SpmmMethod {
 public:
  struct Needs {
    int64_t chunk_columns = 0;
    int64_t packed_bytes = 0;  ///< whole cache lines
    int64_t scratch_bytes = 0;
    /// What a row costs besides its entries, counted in entries.
    double row_cost = 0;
    /// The rows that a task should have, to pay for reading x.
    int64_t task_rows = 1;
  };

  virtual ~SpmmMethod() = default;

  const Needs& needs() const { return needs_; }
  /// Fills `packed_x`, and returns whether `multiply` is right for it.
  virtual bool pack(const SpmmTask& task) const = 0;
  virtual void multiply(const SpmmTask& task) const = 0;
  virtual std::string explain() const = 0;

 protected:
  Needs needs_;
};

/// These keep a reference to `problem`. All but `by_indices` need a layout with masks. A chunk is
/// no wider than `widest`, unless the kernel needs that.
std::unique_ptr<SpmmMethod> in_registers(const CpuSpmm& problem, int64_t columns, int64_t widest);
std::unique_ptr<SpmmMethod> by_dense_tiles(const CpuSpmm& problem, int64_t columns, int64_t widest);
std::unique_ptr<SpmmMethod> by_indices(const CpuSpmm& problem, int64_t columns, int64_t widest);
std::unique_ptr<SpmmMethod> by_lists(const CpuSpmm& problem, int64_t columns, int64_t widest);
/// Of that method: its chunks, a chunk's width with its padding, and the words of its tiles.
int64_t list_chunk(const CpuSpmm& problem, int64_t columns);
int64_t list_width(const CpuSpmm& problem, int64_t columns);
int64_t list_words(const SparseStorage& w, int64_t width);
/// Right for any x, in chunks of just `columns`.
std::unique_ptr<SpmmMethod> by_nonzeros_only(const CpuSpmm& problem, int64_t columns);

/// The width of equal chunks of whole `unit`s, of at most `most` columns where a unit is no more.
inline int64_t even_chunk(int64_t columns, int64_t most, int64_t unit) {
  const int64_t units = ceil_div(columns, unit);
  const int64_t chunks = ceil_div(units, std::max<int64_t>(most / unit, 1));
  return std::min(columns, ceil_div(units, chunks) * unit);
}

/// Finishes the sums of `rows` and `columns`, and stores them in `y`, which starts at row 0. Either
/// stride of `sums` is that of a float, and lines in that direction have room for whole vectors.
void finish_sums(const CompiledEpilogue& epilogue, Matrix sums, Range rows, int64_t columns,
                 Matrix y);

}  // namespace bandloom::detail
