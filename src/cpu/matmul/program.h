// What the planner decides about a matmul.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "core/choices.h"
#include "cpu/matmul/pack.h"
#include "cpu/plan_cache.h"
#include "cpu/simd/epilogue.h"
#include "ops/matmul.h"

namespace bandloom::detail {

/// One pair of matrices of a batch, and the part of their product that a task computes.
struct MatmulTask {
  ConstMatrix a;
  ConstMatrix b;
  const Panels* panels = nullptr;  ///< in place of `b`
  const CompiledEpilogue* epilogue = nullptr;
  Destination to;
  Range rows;
  Range columns;
  std::byte* workspace = nullptr;
};

/// What a method is planned from.
struct CpuMatmul : Matrices {
  Isa isa;
  DType a_type;
  DType b_type;
  bool is_b_packed;
  EpilogueForm epilogue;
  int max_workers;
  Choices choices;
  Choices schedule;
};

/// How the output is shared out. No sum depends on it.
struct TaskGrid {
  int workers = 1;
  int64_t rows = 1;  ///< of a task
  int64_t columns = 1;
  int64_t workspace = 0;  ///< bytes per worker
};

class MatmulMethod {
 public:
  virtual ~MatmulMethod() = default;
  const TaskGrid& grid() const { return grid_; }
  virtual std::string explain() const = 0;
  virtual void run(const MatmulTask& task) const = 0;

 protected:
  TaskGrid grid_;
};

/// By register tiles. For each block of k, a task packs its rows of A; a block of B then stays in
/// L2 while those rows pass by it, six at a time.
class TiledProduct final : public MatmulMethod {
 public:
  explicit TiledProduct(const CpuMatmul& problem);

  std::string explain() const override;
  void run(const MatmulTask& task) const override;

 private:
  enum class Source : uint8_t { in_place, packed_in_blocks, panels, widened_panels };
  struct Block;

  void choose_kernels(const CpuMatmul& problem);
  void choose_block_columns(const CpuMatmul& problem);
  void choose_tasks(const CpuMatmul& problem);
  void lay_out_workspace();

  ConstMatrix prepare_a(const MatmulTask& task, int64_t k, int64_t depth) const;
  void prepare_b(const MatmulTask& task, Block& block) const;
  void sum_rows(const MatmulTask& task, const Block& block) const;
  void sum_columns(const MatmulTask& task, const Block& block) const;
  void multiply(const MatmulTask& task, const Block& block, int64_t row) const;
  void multiply_narrow(const MatmulTask& task, const Block& block, Range rows) const;
  bool stores_directly(const MatmulTask& task) const;
  void look_ahead(const MatmulTask& task, const Block& block, int64_t row, TileJob& job) const;

  int64_t k_ = 0;
  Dot dot_ = Dot::f32;
  const TileKernels* kernels_ = nullptr;
  Source source_ = Source::in_place;
  bool packs_a_ = false;
  bool skinny_ = false;
  LeftOperand left_;
  Converter pack_a_;
  Converter widen_b_;
  PanelPacker pack_b_;

  int64_t tile_rows_ = kTileRows;
  /// If not 0, B is so narrow that each call of a kernel goes down this many rows.
  int64_t narrow_rows_ = 0;
  int64_t block_steps_ = 0;
  int64_t block_columns_ = 0;
  int64_t a_stride_ = 0;
  struct {
    int64_t a, b, partial, staging, constants, row_sums, excess;
  } offsets_{};
};

/// By inner products, where one side has few rows or columns and the other is contiguous in k.
class InnerProduct final : public MatmulMethod {
 public:
  static bool suits(const CpuMatmul& problem);
  explicit InnerProduct(const CpuMatmul& problem);

  std::string explain() const override;
  void run(const MatmulTask& task) const override;

 private:
  void pack_few(const MatmulTask& task, int64_t k, int64_t depth) const;
  void store(const MatmulTask& task, Matrix sums) const;

  int64_t k_ = 0;
  bool few_are_rows_ = true;  // of A; else columns of B
  int64_t few_ = 0;
  int64_t packed_size_ = 0;
  InnerKernels kernels_;
  Isa isa_;
  Conversion to_packed_;
  int32_t a_zero_point_ = 0;

  int64_t block_depth_ = 0;
  int64_t few_stride_ = 0;
  int64_t sums_offset_ = 0;
};

struct MatmulProgram {
  MatmulProgram(const MatmulProblem& given, const Machine& target);
  static size_t byte_count() { return sizeof(MatmulProgram) + sizeof(TiledProduct); }

  MatmulProblem problem;
  Machine machine;
  Matrices matrices;
  std::unique_ptr<const MatmulMethod> method;  ///< null if the output is empty
  int64_t table_bytes = 0;                     ///< of the epilogue
  int64_t workspace_bytes = 0;
};

}  // namespace bandloom::detail
