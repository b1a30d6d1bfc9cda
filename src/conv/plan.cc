// The public functions, and how a region is cut into tasks.
#include <algorithm>

#include "conv/program.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "simd/epilogue_checks.h"

namespace bandloom {
namespace {

using detail::ceil_div;
using detail::ConvCall;
using detail::ConvPart;
using detail::ConvProgram;

void run_part(const ConvProgram& program, const ConvPart& part, const ConvCall& call,
              std::byte* workspace, Executor& executor) {
  const int64_t tile = part.method->format().tile;
  const Range rows = part.y.positions(call.output_region[2], tile);
  const Range pixels = part.x.positions(call.output_region[3], tile);
  if (rows.size() == 0 || pixels.size() == 0) return;
  const int64_t images = call.output_region[0].size();
  const int64_t strips = ceil_div(pixels.size(), part.strip);
  const double cycles = part.cycles * static_cast<double>(images * rows.size() * pixels.size());
  const int workers = call.output.layout.shape == program.output.shape
                          ? part.workers
                          : detail::workers_for(cycles, part.workers);
  // Several bands per worker, while each is tall enough to share most of its input rows.
  const int64_t per_worker = std::clamp<int64_t>(rows.size() / workers / (8 * part.rows), 1, 8);
  int64_t bands = workers == 1 ? 1 : ceil_div(workers * per_worker, images * strips);
  if (per_worker == 1 && images * strips < 4 * int64_t{workers} && images * strips % workers != 0) {
    bands = workers;
  }
  bands = std::min(bands, rows.size() / tile);

  detail::parallel_for(executor, images * bands * strips, workers, [&](int64_t task, int worker) {
    const int64_t left = pixels.begin + task % strips * part.strip;
    const Range band = detail::even_share(rows.size() / tile, bands, task / strips % bands);
    run_strip(program, part, call, task / (bands * strips),
              {rows.begin + band.begin * tile, rows.begin + band.end * tile},
              {left, std::min(left + part.strip, pixels.end)},
              workspace + worker * program.workspace);
  });
}

detail::Box sources_of(const ConvProgram& program, const detail::Box& output) {
  detail::Box input{output[0], Range{0, program.input.shape[1]}, Range{}, Range{}};
  for (const ConvPart& part : program.parts) {
    const int64_t tile = part.method->format().tile;
    const Range rows = part.y.sources(part.y.reach(part.y.positions(output[2], tile)));
    const Range pixels = part.x.sources(part.x.reach(part.x.positions(output[3], tile)));
    input[2] = detail::hull(input[2], rows);
    input[3] = detail::hull(input[3], pixels);
  }
  return input;
}

detail::Box box_of(const Region& region, const Dims& shape) {
  detail::check_region(region, shape);
  return {region[0], region[1], region[2], region[3]};
}

detail::Box whole(const Dims& shape) {
  return {Range{0, shape[0]}, Range{0, shape[1]}, Range{0, shape[2]}, Range{0, shape[3]}};
}

Dims shape_of(const detail::Box& box) {
  return {box[0].size(), box[1].size(), box[2].size(), box[3].size()};
}

size_t workspace_of(const ConvProgram& program) {
  return program.parts.empty() ? 0 : program.workers * program.workspace + detail::kCacheLine - 1;
}

// The views already have the shapes of their regions.
void check_and_run(const ConvProgram& program, ConvCall call, std::span<std::byte> workspace,
                   Executor& executor) {
  detail::check_disjoint(call.input, call.output, "x");
  detail::check_residual(call.residual, call.output);
  if (call.output.layout.element_count() == 0) return;
  if (const Layout& layout = call.input.layout;
      layout.element_count() == 0 && layout.byte_strides != Dims(4)) {
    // It may have no address to move from.
    const ConstView still{call.input.data, {layout.dtype, layout.shape, Dims(4)}};
    return check_and_run(program,
                         {still, call.output, call.residual, call.input_region, call.output_region},
                         workspace, executor);
  }
  std::byte* const aligned = detail::checked_workspace(workspace, workspace_of(program));
  detail::Converter add_residual;
  if (call.residual) {
    add_residual = detail::residual_adder(program.isa, call.residual->layout.dtype);
    call.add_residual = &add_residual;
  }
  for (const ConvPart& part : program.parts) run_part(program, part, call, aligned, executor);
}

void run_with_scratch(const ConvPlan& plan, const ConstView& input, const View& output,
                      const std::optional<ConstView>& residual) {
  plan.run(input, output, detail::Scratch(plan.workspace_size()).span(), default_executor(),
           residual);
}

}  // namespace

ConvPlan::ConvPlan(const Layout& input, const ConstView& weight, const Layout& output,
                   const ConvOptions& options)
    : program_(detail::compile(input, detail::WeightStore(weight, false), output, options)) {}

ConvPlan::ConvPlan(const Layout& input, const PackedConv& weight, const Layout& output,
                   const ConvOptions& options)
    : program_(detail::compile(input, *weight.store_, output, options)) {}

size_t ConvPlan::workspace_size() const {
  return workspace_of(*program_);
}

int ConvPlan::max_workers() const {
  return program_->workers;
}

std::string ConvPlan::explain() const {
  if (program_->parts.empty()) return "the output is empty\n";
  std::string text = detail::concat(program_->input.shape, " to ", program_->output.shape, " on ",
                                    name_of(program_->isa), '\n');
  for (const ConvPart& part : program_->parts) {
    text += detail::concat("  ", part.y.taps.count, 'x', part.x.taps.count, " taps for ",
                           part.y.block, 'x', part.x.block, " outputs: ", part.method->explain(),
                           "; batches of ", part.rows, 'x', part.strip, '\n');
  }
  return detail::concat(text, "  workers: ", program_->workers, ", workspace: ", workspace_size(),
                        " bytes\n");
}

void ConvPlan::run(const ConstView& input, const View& output, std::span<std::byte> workspace,
                   Executor& executor, const std::optional<ConstView>& residual) const {
  const ConvProgram& program = *program_;
  detail::check_matches(input.layout, program.input.dtype, program.input.shape, "x");
  detail::check_matches(output.layout, program.output.dtype, program.output.shape, "out");
  check_and_run(program,
                {input, output, residual, whole(program.input.shape), whole(program.output.shape)},
                workspace, executor);
}

Region ConvPlan::input_region(const Region& output_region) const {
  const detail::Box box = sources_of(*program_, box_of(output_region, program_->output.shape));
  return {box.begin(), box.end()};
}

void ConvPlan::run_region(const Region& output_region, const ConstView& input, const View& output,
                          std::span<std::byte> workspace, Executor& executor,
                          const std::optional<ConstView>& residual) const {
  const ConvProgram& program = *program_;
  const detail::Box to = box_of(output_region, program.output.shape);
  const detail::Box from = sources_of(program, to);
  detail::check_matches(input.layout, program.input.dtype, shape_of(from), "x");
  detail::check_matches(output.layout, program.output.dtype, shape_of(to), "out");
  check_and_run(program, {input, output, residual, from, to}, workspace, executor);
}

void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const ConvOptions& options, const std::optional<ConstView>& residual) {
  const ConvPlan plan(input.layout, weight, output.layout, options);
  detail::check_disjoint(weight, output, "weight");
  run_with_scratch(plan, input, output, residual);
}

void conv2d(const ConstView& input, const PackedConv& weight, const View& output,
            const ConvOptions& options, const std::optional<ConstView>& residual) {
  run_with_scratch(ConvPlan(input.layout, weight, output.layout, options), input, output, residual);
}

}  // namespace bandloom
