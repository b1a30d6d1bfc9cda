// A program for each problem that an NPU takes. They throw UnsupportedError for the others.
#pragma once

#include "ascend/program.h"
#include "bandloom/sparse.h"
#include "ops/resize/problem.h"
#include "ops/shuffle.h"

namespace bandloom::ascend {

Program plan_resize(const Npu& npu, const detail::ResizeProblem& problem);
Program plan_shuffle(const Npu& npu, const detail::ShuffleProblem& problem);
Program plan_matmul(const Npu& npu, const InlineLayout& a, const InlineLayout& b,
                    const InlineLayout& out, const detail::EpilogueView& values);
Program plan_spmm(const Npu& npu, const SparseMatrix& w, const InlineLayout& x,
                  const InlineLayout& y, const detail::EpilogueView& values);

/// For a tensor of three axes or more that is not contiguous.
bool has_channels_last(const InlineLayout& layout);

}  // namespace bandloom::ascend
