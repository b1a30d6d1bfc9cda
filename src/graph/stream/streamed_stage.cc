// Runs the tasks of a streamed stage.
#include <cmath>
#include <cstring>
#include <utility>

#include "core/interruption.h"
#include "cpu/parallel.h"
#include "graph/slab.h"
#include "graph/stream/streamed_plan.h"

namespace bandloom::graph {
namespace {

class Task {
 public:
  Task(const StreamedPlan& plan, const StreamedPlan::Share& slab, const StreamedPlan::Share& strip,
       Tensors tensors, int64_t image, std::byte* workspace)
      : plan_(plan),
        slab_(slab),
        strip_(strip),
        workspace_(workspace),
        free_rows_(reinterpret_cast<std::byte***>(workspace + plan.tops_offset)),
        rings_(reinterpret_cast<Ring*>(workspace + plan.rings_offset)) {
    for (size_t i = 0; i < plan.pools.size(); ++i) {
      const StreamedPlan::Pool& pool = plan.pools[i];
      free_rows_[i] = reinterpret_cast<std::byte**>(workspace + pool.stack_offset);
      for (int64_t row = pool.rows - 1; row >= 0; --row) {
        *free_rows_[i]++ = workspace + pool.offset + row * pool.row_bytes;
      }
    }
    for (size_t i = 0; i < plan.chain.size(); ++i) {
      const Plane& plane = plan.chain[i].layer->plane;
      const StreamedPlan::Place& place = plan.places[i];
      rings_[i] = {reinterpret_cast<std::byte**>(workspace + place.table_offset),
                   place.table_size - 1,
                   strip.held[i].begin,
                   plane.pixel_bytes,
                   plane.edges(kDown),
                   plane.margin
                       ? plan.constant_rows.at(plane.margin->fill).data() + place.lead_bytes
                       : nullptr};
    }
    step_.tensors = tensors;
    step_.image = image;
    step_.rings = rings_;
    step_.scratch = workspace + plan.scratch_offset;
    step_.spare = workspace + plan.spare_offset;
  }

  ~Task() {
    for (int layer = 0; layer < begun_; ++layer) {
      if (has_pixels(layer))
        plan_.chain[layer].layer->end(workspace_ + plan_.places[layer].state_offset);
    }
  }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  void run() {
    for (; begun_ < std::ssize(plan_.chain); ++begun_) {
      if (has_pixels(begun_))
        plan_.chain[begun_].layer->begin(step_for(begun_, slab_.made[begun_]));
    }
    Walk(plan_.chain, plan_.readers, slab_.made,
         reinterpret_cast<Range*>(workspace_ + plan_.held_offset), *this)
        .run(plan_.stores);
  }

  void make(int layer, Range rows) {
    if (++steps_ % kStepsPerCheck == 0) detail::check_interruption();
    const StreamedPlan::Place& place = plan_.places[layer];
    const Ring& ring = rings_[layer];
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      ring.rows[y & ring.mask] = *--free_rows_[place.pool] + place.lead_bytes;
    }
    if (has_pixels(layer)) plan_.chain[layer].layer->run(step_for(layer, rows));
    if (!plan_.chain[layer].layer->plane.margin) return;
    for (int64_t y = rows.begin; y < rows.end; ++y) fill_margins(layer, y);
  }

  void drop(int layer, Range rows) {
    const StreamedPlan::Place& place = plan_.places[layer];
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      *free_rows_[place.pool]++ = rings_[layer].rows[y & rings_[layer].mask] - place.lead_bytes;
    }
  }

 private:
  static constexpr int kStepsPerCheck = 8;

  bool has_pixels(int layer) const {
    return slab_.made[layer].size() > 0 && strip_.made[layer].size() > 0;
  }

  const Step& step_for(int layer, Range rows) {
    step_.rows = rows;
    step_.columns = strip_.made[layer];
    step_.inputs = plan_.chain[layer].inputs;
    step_.output = &rings_[layer];
    step_.state = workspace_ + plan_.places[layer].state_offset;
    return step_;
  }

  void fill_margins(int layer, int64_t y) const {
    const Plane& plane = plan_.chain[layer].layer->plane;
    const Ring& ring = rings_[layer];
    const Range held = strip_.held[layer];
    for (const Range side : {Range{held.begin, std::min<int64_t>(held.end, 0)},
                             Range{std::max(held.begin, plane.size[kAcross]), held.end}}) {
      if (side.size() <= 0) continue;
      if (plane.margin->mode == PaddingMode::zeros) {
        fill_bytes(ring.at(y, side.begin), side.size() * plane.pixel_bytes, plane.margin->fill);
        continue;
      }
      const detail::SlidingWindow edges = plane.edges(kAcross);
      for (int64_t x = side.begin; x < side.end; ++x) {
        // Between the margins that two readers need, there may be columns that neither does.
        const int64_t source = std::clamp(edges.source(x), held.begin, held.end - 1);
        std::memmove(ring.at(y, x), ring.at(y, source), plane.pixel_bytes);
      }
    }
  }

  const StreamedPlan& plan_;
  const StreamedPlan::Share& slab_;
  const StreamedPlan::Share& strip_;
  std::byte* workspace_;
  std::byte*** free_rows_;  ///< the top of each pool's stack
  Ring* rings_;
  Step step_;
  int begun_ = 0;
  int64_t steps_ = 0;
};

class StreamedStage final : public Stage {
 public:
  StreamedStage(Chain chain, int64_t images, const Tiling& tiling,
                std::span<const Range> stored_rows = {})
      : plan_(std::move(chain), tiling, stored_rows), images_(images), tiling_(tiling) {
    for (const Link& link : plan_.chain) {
      reads.insert(reads.end(), link.layer->tensor_reads.begin(), link.layer->tensor_reads.end());
      writes.insert(writes.end(), link.layer->tensor_writes.begin(),
                    link.layer->tensor_writes.end());
    }
  }

  std::string explain() const override {
    std::string text =
        concat("streamed in ", tiling_.slabs, 'x', tiling_.strips, " tiles, overlap ",
               std::round(1000 * plan_.overlap()) / 10, "%, workers: ", tiling_.workers, " with ",
               show_bytes(plan_.worker_bytes), " each\n");
    for (const Link& link : plan_.chain) {
      const Plane& plane = link.layer->plane;
      text += concat("  ", link.layer->label, "; to ", plane.channels, 'x', plane.size[kDown], 'x',
                     plane.size[kAcross], ' ', plane.dtype, '\n');
    }
    return text;
  }

  int64_t workspace_size() const override { return tiling_.workers * plan_.worker_bytes; }

  void run(Tensors tensors, std::byte* workspace, Executor& executor) const override {
    const int64_t tiles = tiling_.slabs * tiling_.strips;
    detail::parallel_for(executor, images_ * tiles, tiling_.workers, [&](int64_t task, int worker) {
      Task(plan_, plan_.slabs[task % tiles / tiling_.strips], plan_.strips[task % tiling_.strips],
           tensors, task / tiles, workspace + worker * plan_.worker_bytes)
          .run();
    });
  }

  std::shared_ptr<const Stage> narrowed(Demand& demand) const override {
    std::vector<Range> stored(plan_.chain.size());
    double share = 0;
    for (const int store : plan_.stores) {
      const Layer& layer = *plan_.chain[store].layer;
      stored[store] = demand.rows(layer.tensor_writes[0], *layer.tensor_axis);
      demand.want_rows(layer.tensor_writes[0], *layer.tensor_axis, stored[store]);
      share = std::max(share, static_cast<double>(std::max<int64_t>(stored[store].size(), 1)) /
                                  static_cast<double>(layer.plane.size[kDown]));
    }
    const Tiling tiling =
        share == 1 ? tiling_ : choose_tiling(plan_.chain, images_, share, tiling_.workers);
    auto stage = std::make_shared<StreamedStage>(plan_.chain, images_, tiling, stored);
    for (size_t i = 0; i < plan_.chain.size(); ++i) {
      const Layer& layer = *plan_.chain[i].layer;
      for (const int value : layer.tensor_reads) {
        const Dims& shape = demand.shape(value);
        if (!layer.tensor_axis || shape.size() != 4 || shape[*layer.tensor_axis] == 1) {
          demand.want_all(value);
          continue;
        }
        for (const auto& slab : stage->plan_.slabs)
          demand.want_rows(value, *layer.tensor_axis, slab.made[i]);
      }
    }
    return stage;
  }

 private:
  StreamedPlan plan_;
  int64_t images_;
  Tiling tiling_;
};

}  // namespace

std::shared_ptr<Stage> streamed_stage(Chain chain, int64_t images, const Tiling& tiling) {
  return std::make_shared<StreamedStage>(std::move(chain), images, tiling);
}

}  // namespace bandloom::graph
