#include "graph/stream/builder.h"

#include <utility>

namespace bandloom::graph {

int Builder::add(std::shared_ptr<Layer> layer, std::vector<int> inputs) {
  chain.push_back({std::move(layer), std::move(inputs)});
  return static_cast<int>(chain.size()) - 1;
}

int Builder::layer_of(int value) {
  if (!has(value)) define(value, add(load_layer(target.isa, value, plane_for(value)), {}));
  return layers_[value];
}

int Builder::with_margin(int layer, Margin margin) {
  Plane same = plane(layer);
  if (same.margin.value_or(margin) != margin) {
    const int64_t elements = same.pixel_bytes / size_of(same.dtype);
    layer =
        add_copy(*this, {"copy", same, {{.count = elements}}, {same.dtype, same.dtype}}, {layer});
  }
  chain[layer].layer->plane.margin = margin;
  return layer;
}

int Builder::with_margin_for(const Layer& reader, int layer, Margin margin) {
  for (const int axis : {kDown, kAcross}) {
    const Range reach = reader.reach(0, axis, {0, reader.plane.size[axis]});
    if (reach.begin < 0 || reach.end > plane(layer).size[axis]) return with_margin(layer, margin);
  }
  return layer;
}

}  // namespace bandloom::graph
