#include <algorithm>
#include <optional>

#include "graph/ops/broadcast.h"
#include "graph/ops/copies.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace bandloom::graph {
namespace {

class AssignmentFinder {
 public:
  explicit AssignmentFinder(Graph& graph) : graph_(graph), uses_(graph), rewriter_(graph) {}

  void run() {
    rewriter_.replace_each([&](const Node& node) {
      const bool assigns = node.is("ScatterND") && node.text("reduction", "none") == "none";
      const std::optional<Region> box = assigns ? box_of(node) : std::nullopt;
      if (!box) return kAbsent;
      Dims shape(box->size());
      std::ranges::transform(*box, shape.begin(), &Range::size);
      const int updates = node.inputs[2];
      return assigned(node.inputs[0],
                      graph_.shape(updates) == shape ? updates : rewriter_.reshaped(updates, shape),
                      *box);
    });
  }

 private:
  // A value that was too large to fold, as a constant with strides of 0.
  std::optional<ConstView> spread_constant(int value) const {
    if (const Constant* const constant = graph_.constant(value)) return constant->view();
    const Node* const node = uses_.producer(value);
    if (node == nullptr || (!node->is("Expand") && !node->is("Unsqueeze"))) return std::nullopt;
    std::optional<ConstView> view = spread_constant(node->inputs[0]);
    if (!view) return view;
    Layout& layout = view->layout;
    const Dims& shape = graph_.shape(value);
    if (node->is("Expand")) return ConstView{view->data, broadcast_to(layout, shape)};
    if (!std::ranges::equal(std::span(shape).first(shape.size() - 1), layout.shape)) return {};
    layout.shape.push_back(1);
    layout.byte_strides.push_back(0);
    return view;
  }

  // One member of all tuples of indices, with a last axis of 1.
  std::optional<ConstView> member_of(int indices, int64_t member) const {
    const Dims& shape = graph_.shape(indices);
    const Node* const parts = uses_.producer(indices, "Concat");
    if (parts != nullptr && std::ssize(parts->inputs) == shape.back() &&
        std::ranges::all_of(parts->inputs,
                            [&](int part) { return graph_.shape(part).back() == 1; })) {
      return spread_constant(parts->inputs[member]);
    }
    const std::optional<ConstView> all = spread_constant(indices);
    if (!all) return {};
    Region region;
    for (const int64_t size : shape) region.push_back({0, size});
    region.back() = {member, member + 1};
    return all->slice(region);
  }

  // The first element, if each is that plus its index along `axis`, which may be beyond the rank.
  static std::optional<int64_t> start_of_ramp(ConstView view, int axis) {
    Dims& shape = view.layout.shape;
    for (int i = 0; i < std::ssize(shape); ++i) {
      if (i != axis && view.layout.byte_strides[i] == 0) shape[i] = 1;
    }
    const Dims values = integers_of(copy_of(view)->view());
    const bool climbs = axis < std::ssize(shape);
    const int64_t inner = climbs ? product(shape, axis + 1, view.layout.rank()) : 1;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (Wide{values[i]} - values[0] != (climbs ? i / inner % shape[axis] : 0))
        return std::nullopt;
    }
    return values[0];
  }

  std::optional<Region> box_of(const Node& node) const {
    const Dims& sizes = graph_.shape(node.inputs[0]);
    const Dims& tuples = graph_.shape(node.inputs[1]);
    const int last = static_cast<int>(tuples.size()) - 1;
    if (graph_.layout(node.inputs[2]).element_count() == 0) return std::nullopt;
    Region box;
    for (const int64_t size : sizes) box.push_back({0, size});
    // The axes of the indices that are longer than 1 must each move one member, in their order.
    const auto next_long = [&](int axis) {
      while (axis < last && tuples[axis] == 1) ++axis;
      return axis;
    };
    int axis = next_long(0);
    for (int64_t member = 0; member < tuples.back(); ++member) {
      const std::optional<ConstView> view = member_of(node.inputs[1], member);
      if (!view) return std::nullopt;
      std::optional<int64_t> start = start_of_ramp(*view, kMaxRank);
      int64_t length = 1;
      if (!start && axis < last) {
        start = start_of_ramp(*view, axis);
        length = tuples[axis];
        axis = next_long(axis + 1);
      }
      if (start && *start < 0) *start += sizes[member];
      if (!start || *start < 0 || *start > sizes[member] - length) return std::nullopt;
      box[member] = {*start, *start + length};
    }
    return axis == last ? std::optional(box) : std::nullopt;
  }

  int assigned(int data, int updates, const Region& box) {
    // torch's default exporter first moves the assigned axis to the front.
    const Node* const first = uses_.producer(data, "Transpose");
    const Node* const second = uses_.producer(updates, "Transpose");
    if (first != nullptr && second != nullptr) {
      const Dims order = order_of(call_of(graph_, *first));
      if (order == order_of(call_of(graph_, *second))) {
        Region before(box.size());
        for (size_t i = 0; i < box.size(); ++i) before[order[i]] = box[i];
        return rewriter_.transposed(joined(first->inputs[0], second->inputs[0], before, 0), order);
      }
    }
    return joined(data, updates, box, 0);
  }

  // `data` has the box's sizes before `axis`.
  int joined(int data, int updates, const Region& box, int64_t axis) {
    if (axis == std::ssize(box)) return updates;
    const int64_t size = graph_.shape(data)[axis];
    const auto [begin, end] = box[axis];
    if (end - begin == size) return joined(data, updates, box, axis + 1);
    const auto part = [&](int64_t from, int64_t to) {
      return rewriter_.add("Slice", {data, rewriter_.integers({from}), rewriter_.integers({to}),
                                     rewriter_.integers({axis})});
    };
    std::vector parts{joined(part(begin, end), updates, box, axis + 1)};
    if (begin > 0) parts.insert(parts.begin(), part(0, begin));
    if (end < size) parts.push_back(part(end, size));
    return rewriter_.add("Concat", parts, {{"axis", axis}});
  }

  Graph& graph_;
  const Uses uses_;
  Rewriter rewriter_;
};

}  // namespace

void find_assignments(Graph& graph) {
  if (std::ranges::count(graph.nodes, "ScatterND", &Node::op) == 0) return;
  AssignmentFinder(graph).run();
  // A mask that was too large to fold by its indices may not be so now.
  fold_constants(graph);
}

}  // namespace bandloom::graph
