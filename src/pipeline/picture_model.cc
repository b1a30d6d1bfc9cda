#include "pipeline/picture_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/context.h"
#include "core/warnings.h"
#include "cpu/plan_cache.h"
#include "graph/slab.h"

namespace bandloom::pipeline {
namespace {

constexpr size_t kMaxPrograms = 8;
// Deep models reach hundreds of pixels, but what lies that far changes next to nothing.
constexpr int64_t kMostMargin = 64;

template <class Machine, class Program>
struct KeptProgram {
  Job job;
  Machine machine;
  Program program;
};

}  // namespace

PictureModel::PictureModel(std::shared_ptr<const graph::Engine> engine,
                           const PixelConvention& convention, bool has_restorer)
    : engine_(std::move(engine)),
      convention_(convention),
      geometry_(*engine_),
      has_restorer_(has_restorer),
      programs_({kMaxPrograms}) {
  if (!(convention.max_value > 0) || std::isinf(convention.max_value)) {
    detail::fail("max_value is ", convention.max_value, "; it must be a finite number above 0");
  }
}

Size PictureModel::tile_for(Size picture) const {
  const auto side = [&](int64_t length, int64_t fixed) {
    return fixed == 0 ? length
                      : std::clamp<int64_t>(fixed - 2 * geometry_.margin_from(0), 1, length);
  };
  return {side(picture.height, geometry_.fixed.height), side(picture.width, geometry_.fixed.width)};
}

void PictureModel::warn_of_tiles(Size tile) const {
  if (has_warned_.exchange(true)) return;
  const std::string& node = engine_->size_rules()->sides.fixed_by;
  detail::warn(
      detail::concat("the model keeps its declared size, so the picture is upscaled in "
                     "overlapping tiles of ",
                     tile.width, 'x', tile.height, ", which are blended",
                     node.empty() ? "" : ". That size is fixed by " + node));
}

// How many input pixels an output depends on, to each side.
int64_t PictureModel::reach(int max_workers) const {
  if (geometry_.fixed != Size{}) return 0;
  const Size size{4 * kMostMargin, 4 * kMostMargin};
  const Job job{{size, geometry_.channels, DType::f32}, size.scaled(scale()), DType::f32};
  const int64_t middle = job.output_size.height / 2;
  const Range rows =
      graph::slab_of(*program_for(job, max_workers), {middle, middle + 1}).input_rows;
  return std::min(std::max(size.height / 2 - rows.begin, rows.end - size.height / 2), kMostMargin);
}

template <class Machine, class Compile>
auto PictureModel::kept_program(Job job, const Machine& machine, uint64_t machine_hash,
                                int max_workers, const Compile& compile) const {
  using Program = std::invoke_result_t<Compile, graph::Graph>;
  using Kept = KeptProgram<Machine, Program>;
  const Job wanted = job;
  const uint64_t hash =
      detail::hash_of(job.input.size, job.input.channels, job.input.dtype, job.output_size,
                      job.output_dtype, job.is_alpha, job.edge, job.margin, machine_hash);
  auto kept = programs_.find<Kept>(
      hash, [&](const Kept& known) { return known.job == wanted && known.machine == machine; });
  if (kept == nullptr) {
    if (job.edge != UpscaleEdge::none) job.margin = reach(max_workers);
    const Size size = job.input.size;
    kept = detail::with_context(
        detail::concat("for a picture of ", size.width, 'x', size.height), [&] {
          auto [graph, padded] = picture_graph(engine_->graph(), geometry_, convention_, job);
          Program program = compile(std::move(graph));
          program.size_rules = engine_->size_rules();
          program.model_shapes = {geometry_.input_shape(padded)};
          return std::make_shared<const Kept>(Kept{wanted, machine, std::move(program)});
        });
    engine_->target().weights.drop_unused();
    programs_.add(hash, kept);
  }
  return std::shared_ptr<const Program>(kept, &kept->program);
}

std::shared_ptr<const graph::Program> PictureModel::program_for(Job job, int max_workers) const {
  graph::Target target = engine_->target(max_workers);
  target.runs_in_slabs = true;
  const detail::Machine machine(target.max_workers, target.isa);
  return kept_program(job, machine, detail::hash_of(machine), max_workers,
                      [&](graph::Graph graph) { return graph::compile(std::move(graph), target); });
}

std::shared_ptr<const graph::GpuProgram> PictureModel::gpu_program_for(Job job,
                                                                       const gpu::Gpu& gpu) const {
  const gpu::Target target{&gpu};
  return kept_program(job, target,
                      detail::hash_of(reinterpret_cast<uintptr_t>(&gpu), target.tuning), 0,
                      [&](graph::Graph graph) {
                        return graph::GpuProgram(std::move(graph), engine_->target_on(gpu));
                      });
}

}  // namespace bandloom::pipeline
