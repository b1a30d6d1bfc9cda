// What the planner decides about a matmul.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "bandloom/matmul.h"
#include "core/choices.h"
#include "matmul/pack.h"
#include "simd/epilogue.h"

namespace bandloom::detail {

/// One pair of matrices of a batch, and the part of their product that a task computes.
struct MatmulTask {
  ConstMatrix a;
  ConstMatrix b;
  Destination to;
  Range rows;
  Range columns;
  std::byte* workspace = nullptr;
};

/// A product of (m, k) by (k, n). The matrices carry only their strides.
struct MatmulProblem {
  Isa isa = Isa::scalar;
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  DType a_type = DType::f32;
  DType b_type = DType::f32;
  DType out_type = DType::f32;
  ConstMatrix a;
  ConstMatrix b;
  std::shared_ptr<const Panels> panels;  ///< in place of `b`
  int max_workers = 0;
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
  TiledProduct(const MatmulProblem& problem, const Epilogue& options);

  std::string explain() const override;
  void run(const MatmulTask& task) const override;

 private:
  enum class Source : uint8_t { in_place, packed_in_blocks, panels, widened_panels };
  struct Block;

  void choose_kernels(const MatmulProblem& problem);
  void choose_blocks(const MatmulProblem& problem);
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
  std::shared_ptr<const Panels> panels_;
  Dot dot_ = Dot::f32;
  const TileKernels* kernels_ = nullptr;
  Source source_ = Source::in_place;
  bool packs_a_ = false;
  bool skinny_ = false;
  LeftOperand left_;
  Converter pack_a_;
  Converter widen_b_;
  PanelPacker pack_b_;
  CompiledEpilogue epilogue_;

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
  static bool suits(const MatmulProblem& problem);
  InnerProduct(const MatmulProblem& problem, const Epilogue& options);

  std::string explain() const override;
  void run(const MatmulTask& task) const override;

 private:
  void pack_few(const MatmulTask& task, int64_t k, int64_t depth) const;
  void store(const MatmulTask& task, Matrix sums) const;

  int64_t k_ = 0;
  std::shared_ptr<const Panels> panels_;
  bool few_are_rows_ = true;  // of A; else columns of B
  int64_t few_ = 0;
  int64_t packed_size_ = 0;
  InnerKernels kernels_;
  std::vector<Converter> pack_;  // one per row of the few
  std::vector<int32_t> zero_points_;
  CompiledEpilogue epilogue_;

  int64_t block_depth_ = 0;
  int64_t few_stride_ = 0;
};

struct MatmulProgram {
  Layout a;
  Layout b;
  Layout out;
  MatmulProblem problem;
  /// The batch's axes, with strides of 0 where an operand is broadcast.
  struct BatchAxis {
    int64_t size, a_stride, b_stride;
  };
  std::vector<BatchAxis> batch;
  int row_axis = -1;  ///< of the output; it has none if A is a vector
  /// The last of the batch's axes, if they only continue the rows: then `problem.m` includes them.
  int folded_axes = 0;
  std::unique_ptr<const MatmulMethod> method;  ///< null if the output is empty
};

/// With `panels`, only the type and the shape of `b` count.
std::shared_ptr<const MatmulProgram> compile(const Layout& a, const Layout& b,
                                             std::shared_ptr<const Panels> panels,
                                             const Layout& out, const MatmulOptions& options);

}  // namespace bandloom::detail
