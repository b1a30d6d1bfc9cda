// Matmul on the Cube, and sparse matmul on the Vector cores.
#include "ascend/passes.h"
#include "ascend/planners.h"
#include "ops/matmul.h"
#include "ops/sparse/problem.h"

namespace bandloom::ascend {
namespace {

// B is a band whose blocks are all of full depth.
ProductJob job_of(Program& program, const detail::Matrices& sides,
                  const detail::ChannelValues& bias, Ending ending) {
  std::vector<DenseBlock> blocks;
  std::vector<float> biases;
  for (int64_t first = 0; first < sides.n; first += kTile) {
    blocks.push_back({first, 0, static_cast<int>(sides.k)});
    for (int i = 0; i < kBlock && !bias.empty(); ++i)
      biases.push_back(bias.of_channel<float>(std::min(first + i % kTile, sides.n - 1)));
  }
  if (!bias.empty()) ending.bias = program.add_table(biases);
  const bool is_direct = bias.empty() && ending.type == Type::f32 && ending.curve == Curve::none;
  return {.at = {},
          .ending = ending,
          .part = is_direct ? ProductJob::Part::direct : ProductJob::Part::fused,
          .in_stride = static_cast<int>(sides.k),
          .weight_stride = static_cast<int>(sides.n),
          .blocks = program.add_table(blocks),
          .outputs = sides.n,
          .lines = sides.m};
}

Weights weights_of(const SparseMatrix& w) {
  const int64_t size = size_of(w.dtype());
  Weights weights{std::vector<int64_t>(w.shape()[0] + 1), {}, w.shape()[1]};
  std::vector<int32_t> columns(w.nonzero_count());
  std::vector<std::byte> values(columns.size() * size);
  w.to_csr(weights.starts, columns, values.data());
  weights.entries.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    weights.entries.push_back(
        {columns[i], static_cast<float>(detail::load_element(&values[i * size], w.dtype()))});
  }
  return weights;
}

}  // namespace

Program plan_matmul(const Npu& npu, const InlineLayout& a, const InlineLayout& b,
                    const InlineLayout& out, const detail::EpilogueView& values) {
  const detail::MatmulProblem problem(a, b, false, out, values);
  const Type type = type_of(a, "a");
  const Ending ending = ending_of(values, out);
  for (const auto& [layout, name] : {std::pair{&a, "a"}, {&b, "b"}, {&out, "out"}})
    check_contiguous(*layout, name);
  Program program(npu, {a, b}, out);
  if (out.element_count() == 0) return program;
  detail::Matrices sides = matrices_of(problem);
  if (sides.k == 0) fail<UnsupportedError>("an NPU makes no sums of no terms");
  check_count(sides.k, kMostCubeStride, "terms in a sum");
  check_count(sides.n, kMostCubeStride, "columns");

  ProductJob job = job_of(program, sides, values.bias, ending);
  job.type = type;
  // A launch takes the last axis of the batch.
  std::vector<detail::Matrices::BatchAxis>& axes = sides.batch_axes;
  axes.resize(axes.size() - sides.folded_axes);
  if (!axes.empty()) {
    job.batch = axes.back().size;
    job.in_batch_stride = axes.back().a_stride / size_of(a.dtype);
    job.weight_batch_stride = axes.back().b_stride / size_of(a.dtype);
    axes.pop_back();
  }
  using Part = ProductJob::Part;
  std::vector parts{job.part};
  if (job.part == Part::fused &&
      !detail::Choices::of("matmul on an NPU: ", a, " by ", b).flag("fused", true))
    parts = {Part::sums, Part::ending};
  const int64_t launches = sides.batch / job.batch;
  for (int64_t launch = 0; launch < launches; ++launch) {
    job.at = {kInput, kSecondInput, kOutput + launch * (out.byte_count() / launches)};
    for (int64_t i = std::ssize(axes) - 1, rest = launch; i >= 0; rest /= axes[i--].size) {
      job.at.in += rest % axes[i].size * axes[i].a_stride;
      job.at.weights += rest % axes[i].size * axes[i].b_stride;
    }
    for (const Part part : parts) {
      job.part = part;
      program.add(job, part == Part::ending  ? "Vector, the epilogue"
                       : part == Part::fused ? "Cube, with the epilogue on its Vector cores"
                                             : "Cube");
    }
  }
  return std::move(program).finish();
}

Program plan_spmm(const Npu& npu, const SparseMatrix& w, const InlineLayout& x,
                  const InlineLayout& y, const detail::EpilogueView& values) {
  const detail::SpmmProblem problem(storage_of(w), x, y, values, SpmmStrategy::automatic);
  const Type type = type_of(x, "x");
  Ending ending = ending_of(values, y);
  check_contiguous(x, "x");
  check_contiguous(y, "out");
  Program program(npu, {x}, y);
  if (y.element_count() == 0) return program;
  if (!values.bias.empty()) {
    std::vector<float> bias(y.shape[0]);
    for (int64_t row = 0; row < y.shape[0]; ++row) bias[row] = values.bias.of_channel<float>(row);
    ending.bias = program.add_table(bias);
  }
  const Weights weights = weights_of(w);
  const Method method = by_rows({&weights, 1, y.shape[1], type, ending});
  float gain = 1;
  auto job = std::get<RowsJob>(method.prepare(program, 1, gain));
  job.at = {.in = kInput, .out = kOutput};
  program.add(job, method.description);
  return std::move(program).finish();
}

}  // namespace bandloom::ascend
