// How a program gets its values, and how a region is cut into tasks.
#include "cpu/conv/conv.h"

#include <algorithm>
#include <memory>

#include "core/scratch.h"

namespace bandloom::detail {
namespace {

void run_part(const ConvProgram& program, const ConvPart& part, const ConvOperands& operands,
              const ConvCall& call, std::byte* workspace, Executor& executor) {
  const int64_t tile = part.method->format().tile;
  const Range rows = part.y.positions(call.output_region[2], tile);
  const Range pixels = part.x.positions(call.output_region[3], tile);
  if (rows.size() == 0 || pixels.size() == 0) return;
  const int64_t images = call.output_region[0].size();
  const int64_t strips = ceil_div(pixels.size(), part.strip);
  const double cycles = part.cycles * static_cast<double>(images * rows.size() * pixels.size());
  const int workers = call.output.layout.shape == program.problem.output.shape
                          ? part.workers
                          : workers_for(cycles, part.workers);
  // Several slabs per worker, while each is tall enough to share most of its input rows.
  const int64_t per_worker = std::clamp<int64_t>(rows.size() / workers / (8 * part.rows), 1, 8);
  int64_t slabs = workers == 1 ? 1 : ceil_div(workers * per_worker, images * strips);
  if (per_worker == 1 && images * strips < 4 * int64_t{workers} && images * strips % workers != 0) {
    slabs = workers;
  }
  slabs = std::min(slabs, rows.size() / tile);

  parallel_for(executor, images * slabs * strips, workers, [&](int64_t task, int worker) {
    const int64_t left = pixels.begin + task % strips * part.strip;
    const Range slab = even_share(rows.size() / tile, slabs, task / strips % slabs);
    run_strip(program, part, operands, call, task / (slabs * strips),
              {rows.begin + slab.begin * tile, rows.begin + slab.end * tile},
              {left, std::min(left + part.strip, pixels.end)},
              workspace + worker * program.workspace);
  });
}

}  // namespace

const ConvOperands* bind_conv(const ConvProgram& program, const ConvWeight& weight,
                              const EpilogueView& epilogue, std::byte* memory,
                              std::byte* workspace) {
  const ChannelValues zero_points =
      program.problem.epilogue.has_b_zero_point ? epilogue.b_zero_point : ChannelValues();
  auto* const operands = reinterpret_cast<ConvOperands*>(memory);
  for (ConvOperands* next = operands; const ConvPart& part : program.parts) {
    const std::byte* packed = nullptr;
    if (weight.store != nullptr) {
      packed = weight.store->packing(*part.method, zero_points);
    } else {
      pack_weight(*part.method, weight.view, zero_points, memory + part.packed_offset, workspace);
      packed = memory + part.packed_offset;
    }
    std::construct_at(next++, part.method->bind(packed, epilogue, memory + part.tables_offset));
  }
  return operands;
}

size_t workspace_of(const ConvProgram& program) {
  return program.parts.empty() ? 0 : with_room_to_align(program.workers * program.workspace);
}

Box whole_box(const Shape& shape) {
  return {Range{0, shape[0]}, Range{0, shape[1]}, Range{0, shape[2]}, Range{0, shape[3]}};
}

Box sources_of(const ConvProgram& program, const Box& output) {
  Box input{output[0], Range{0, program.problem.input.shape[1]}, Range{}, Range{}};
  for (const ConvPart& part : program.parts) {
    const int64_t tile = part.method->format().tile;
    const Range rows = part.y.sources(part.y.reach(part.y.positions(output[2], tile)));
    const Range pixels = part.x.sources(part.x.reach(part.x.positions(output[3], tile)));
    input[2] = hull(input[2], rows);
    input[3] = hull(input[3], pixels);
  }
  return input;
}

void run_bound_conv(const ConvProgram& program, const ConvOperands* operands, ConvCall call,
                    std::span<std::byte> workspace, Executor& executor) {
  check_disjoint(call.input, call.output, "x");
  check_residual(call.residual, call.output);
  if (call.output.layout.element_count() == 0) return;
  if (const InlineLayout& layout = call.input.layout;
      layout.element_count() == 0 && layout.byte_strides != Shape(4)) {
    // It may have no address to move from.
    const InlineConstView still{call.input.data, {layout.dtype, layout.shape, Shape(4)}};
    return run_bound_conv(
        program, operands,
        {still, call.output, call.residual, call.input_region, call.output_region}, workspace,
        executor);
  }
  std::byte* const aligned = checked_workspace(workspace, workspace_of(program));
  Converter add_residual;
  if (call.residual) {
    add_residual = residual_adder(program.machine.isa, call.residual->layout.dtype);
    call.add_residual = &add_residual;
  }
  for (const ConvPart& part : program.parts) {
    run_part(program, part, *operands++, call, aligned, executor);
  }
}

void run_conv(const InlineConstView& input, const ConvWeight& weight, const InlineView& output,
              const ConvSettings& settings, const EpilogueView& epilogue, const Residual& residual,
              int max_workers) {
  const ConvProblem problem(input.layout, weight.view.layout, output.layout, settings, epilogue);
  const Machine machine(max_workers);
  const auto program = cached_program<ConvProgram>(
      problem, machine, [&] { return std::make_shared<const ConvProgram>(problem, machine); });
  if (weight.store == nullptr) check_disjoint(weight.view, output, "weight");
  const int64_t bound = weight.binding_bytes(*program);
  const size_t for_packing = weight.store == nullptr ? program->packing_bytes : 0;
  const Scratch scratch(bound + std::max(for_packing, workspace_of(*program)));
  const std::span<std::byte> workspace = scratch.span().subspan(bound);
  run_bound_conv(
      *program, bind_conv(*program, weight, epilogue, scratch.span().data(), workspace.data()),
      {input, output, residual, whole_box(input.layout.shape), whole_box(output.layout.shape)},
      workspace, default_executor());
}

std::string explain(const ConvProgram& program) {
  if (program.parts.empty()) return "the output is empty\n";
  std::string text = concat(program.problem.input.shape, " to ", program.problem.output.shape,
                            " on ", name_of(program.machine.isa), '\n');
  for (const ConvPart& part : program.parts) {
    text += concat("  ", part.y.taps.count, 'x', part.x.taps.count, " taps for ", part.y.block, 'x',
                   part.x.block, " outputs: ", part.method->explain(), "; batches of ", part.rows,
                   'x', part.strip, '\n');
  }
  return concat(text, "  workers: ", program.workers, ", workspace: ", workspace_of(program),
                " bytes\n");
}

}  // namespace bandloom::detail
