// Resize by a cursor, so that the enlarged picture never exists whole.
#include <algorithm>
#include <memory>

#include "bandloom/resize_cursor.h"
#include "core/arithmetic.h"
#include "graph/ops/resize.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

// Beyond this, a plan no longer takes channels as part of a pixel.
constexpr int64_t kMostChannels = 4096;
constexpr int64_t kStepRows = 4;
constexpr int64_t kCursorBytes = detail::round_up(sizeof(ResizeCursor), detail::kCacheLine);

// The unused elements of a pixel are resized too, which keeps rows gapless.
Layout as_layout(const Plane& plane) {
  return Layout::contiguous(DType::f32, {plane.size[0], plane.size[1], plane.pixel_bytes / 4});
}

class ResizeLayer final : public Layer {
 public:
  ResizeLayer(const Plane& input, const Plane& output, const ResizeOptions& options)
      : plan_(as_layout(input), as_layout(output), options) {
    plane = output;
    label = concat("Resize, ", name_of(options.filter));
    cycles =
        (options.filter == Filter::nearest ? 0.1 : 0.3) * static_cast<double>(plane.pixel_bytes);
    step_rows = kStepRows;
    rows_.reserve(plane.size[kDown]);
    for (int64_t y = 0; y < plane.size[kDown]; ++y) rows_.push_back(inputs_of(kDown, {y, y + 1}));
    // A row that lies on an input row has fewer taps than its neighbours.
    for (size_t y = 1; y < rows_.size(); ++y)
      rows_[y].end = std::max(rows_[y].end, rows_[y - 1].end);
    for (size_t y = rows_.size() - 1; y > 0; --y) {
      rows_[y - 1].begin = std::min(rows_[y - 1].begin, rows_[y].begin);
    }
    for (const Range rows : rows_) most_rows_ = std::max(most_rows_, kStepRows * (rows.size() + 1));
    most_rows_ += kStepRows * detail::ceil_div(input.size[kDown], output.size[kDown]);
    growth.fill(static_cast<double>(rows_[rows_.size() / 2].size() - 1));
  }

  Range reach(size_t /*input*/, int axis, Range outputs) const override {
    if (axis == kAcross) return inputs_of(axis, outputs);
    return {rows_[outputs.begin].begin, rows_[outputs.end - 1].end};
  }

  int64_t state_size(Range columns) const override {
    return kCursorBytes + static_cast<int64_t>(ResizeCursor::workspace_size(plan_, columns));
  }
  int64_t scratch_size(Range /*columns*/) const override {
    return most_rows_ * int64_t{sizeof(void*)};
  }

  void begin(const Step& task) const override {
    const size_t size = ResizeCursor::workspace_size(plan_, task.columns);
    std::construct_at(cursor_in(task.state), plan_, task.columns, task.rows.begin,
                      std::span(task.state + kCursorBytes, size));
  }
  void end(std::byte* state) const override { std::destroy_at(cursor_in(state)); }

  void run(const Step& step) const override {
    ResizeCursor& cursor = *cursor_in(step.state);
    const Range needed = cursor.rows_needed(step.rows.size());
    const int64_t first = cursor.input_columns().begin;
    const std::span in(reinterpret_cast<const void**>(step.scratch),
                       std::max<int64_t>(needed.size(), 0));
    for (size_t i = 0; i < in.size(); ++i) in[i] = step.in(0, needed.begin + i, first);
    std::array<void*, kStepRows> out{};
    for (int64_t i = 0; i < step.rows.size(); ++i) {
      out[i] = step.out(step.rows.begin + i, step.columns.begin);
    }
    cursor.advance({in, needed.begin, plane.pixel_bytes, 4},
                   {std::span(out).first(step.rows.size()), step.rows.begin, plane.pixel_bytes, 4});
  }

 private:
  static ResizeCursor* cursor_in(std::byte* state) {
    return reinterpret_cast<ResizeCursor*>(state);
  }

  Range inputs_of(int axis, Range outputs) const {
    Region region{{0, 1}, {0, 1}, {0, plane.pixel_bytes / 4}};
    region[axis] = outputs;
    return plan_.input_region(region)[axis];
  }

  ResizePlan plan_;
  std::vector<Range> rows_;  ///< that each output row reads, widened until both ends ascend
  int64_t most_rows_ = 0;
};

// A plan gives a side of one pixel no role of its own.
bool accepts_resize(const Graph& graph, const Node& node) {
  if (!node.is("Resize")) return false;
  const Call call = call_of(graph, node);
  const ResizeOptions options = resize_options_of(call);
  const Dims& out = graph.shape(node.outputs[0]);
  return call.dtype() == DType::f32 && options.axes == Dims{2, 3} && out[1] <= kMostChannels &&
         options.coordinates != Coordinates::tf_crop_and_resize &&
         std::min({call.shape()[2], call.shape()[3], out[2], out[3]}) > 1;
}

void lower_resize(Builder& builder, const Node& node) {
  const int input = builder.layer_of(node.inputs[0]);
  ResizeOptions options = resize_options_of(call_of(builder.graph, node));
  options.axes = {kDown, kAcross};
  options.max_workers = 1;
  auto layer = std::make_shared<ResizeLayer>(builder.plane(input),
                                             builder.plane_for(node.outputs[0]), options);
  builder.define(node.outputs[0], builder.add(std::move(layer), {input}));
}

}  // namespace

const Lowering kResizeLowering{accepts_resize, lower_resize};

}  // namespace bandloom::graph
