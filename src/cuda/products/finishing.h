// The epilogue of a product on a GPU, and the output of a product of matrices.
#pragma once

#include <memory>

#include "cuda/call.h"
#include "ops/epilogue.h"

namespace bandloom::gpu {

/// The bias and the slopes may be on either side. The residual is where the operands are.
struct Finishing {
  detail::EpilogueView values = {};
  detail::Residual residual = {};
  bool is_bias_on_gpu = false;
  bool is_slope_on_gpu = false;
};

/// Throws UnsupportedError for integer operands.
void check_multiplies(DType operands);

/// Checks that, and what only a run can. It gives the residual its place on the GPU.
Finishing checked_finishing(Call& call, Finishing finishing, DType operands, const InlineView& out);

/// Values that are on the host are uploaded for this call.
Ending ending_of(Call& call, const Finishing& finishing, const InlineView& out);

/// An epilogue whose values stay on the GPU between calls.
class KeptEpilogue {
 public:
  KeptEpilogue(const Gpu& gpu, Epilogue epilogue);
  Finishing finishing(Call& call, detail::Residual residual) const;

 private:
  Epilogue epilogue_;
  std::shared_ptr<Tables> tables_;
  Table<float> bias_;
  Table<float> slope_;
};

/// Whether eight neighbours from any multiple of eight are aligned, given the other `strides`.
bool suits_wide_stores(const Ending& ending, TwoOffsets along, std::span<const TwoOffsets> strides);

/// Chooses the order of the stores. `further` are the strides of a batch.
void choose_order(MatrixOutput& output, std::vector<TwoOffsets> further = {});

/// Where the parts of a split product go, and the launch that then finishes `output`.
MatrixOutput output_of_parts(Call& call, const MatrixOutput& output, int parts);
void queue_finish(Call& call, const MatrixOutput& output, const MatrixOutput& of_parts, int parts,
                  const int* parts_of_shelf = nullptr);

/// Strides count elements. `aligned_steps` is the bitwise or of the strides of a batch.
Matrix matrix_of(const void* data, int64_t size, int64_t depth, int64_t stride,
                 int64_t depth_stride, int64_t aligned_steps = 0);

}  // namespace bandloom::gpu
