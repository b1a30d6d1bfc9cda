// An `Epilogue` in the form that kernels take. A tile of sums is finished, curved and stored.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/simd/finish.h"
#include "cpu/simd/matrix.h"
#include "ops/epilogue.h"

namespace bandloom::detail {

/// Where a tile goes. The residual is null if there is none.
struct Destination {
  Matrix out;
  ConstMatrix residual;
  const Converter* add_residual = nullptr;

  Destination from(int64_t row, int64_t column) const {
    return {out.from(row, column), residual.from(row, column), add_residual};
  }
};

/// It owns nothing, and refers only to the tables that it was given.
class CompiledEpilogue {
 public:
  struct Columns {
    int64_t count = 0;
    /// The channel of each column, where they differ.
    std::span<const int64_t> channels = {};
    /// Of each column's weights. Unless it is null, the sums are corrected by `excess` times this.
    const int32_t* weight_sums = nullptr;
    int32_t excess = 0;
  };

  CompiledEpilogue() = default;
  /// `epilogue` has passed `check_product`. Its values are copied to `tables`, which is aligned.
  CompiledEpilogue(Isa isa, const EpilogueView& epilogue, const EpilogueForm& form, DType out,
                   const Columns& columns, std::byte* tables);
  /// In whole cache lines.
  static int64_t table_bytes(const EpilogueForm& form, int64_t columns);

  DType out() const { return out_; }
  const Finish& finish() const { return finish_; }
  /// Whether a finished tile is the output already, given that there is no residual, from a kernel
  /// that can also store `narrow_type`.
  bool ends_in_registers(DType narrow_type = DType::f32) const {
    return curve_ == nullptr && !divides_ &&
           (out_ == DType::f32 || out_ == DType::i32 || out_ == narrow_type);
  }

  /// For kernels that leave raw sums: `count` of them from column `first` on, in gapless rows.
  void finish_run(std::byte* sums, int64_t count, int64_t first = 0) const;
  /// For a tile whose rows are the channels from `first` on. Rows are as for `curve`.
  void finish_rows(Matrix tile, int64_t rows, int64_t columns, int64_t first) const;
  /// Applies a smooth activation in place. Rows are gapless, with room for a vector after each.
  void curve(Matrix tile, int64_t rows, int64_t columns) const;
  /// Adds the residual to the tile, and converts it into the output.
  void store(Matrix tile, const Destination& to, int64_t rows, int64_t columns) const;

 private:
  int64_t columns_ = 0;
  DType out_ = DType::f32;
  Finish finish_;
  bool divides_ = false;
  FinishKernels::Run run_ = nullptr;
  FinishKernels::Rows rows_ = nullptr;
  FinishKernels::Curve curve_ = nullptr;
  Converter cast_;
};

inline Converter residual_adder(Isa isa, DType residual) {
  return {isa, {.from = residual, .adds = true}};
}

}  // namespace bandloom::detail
