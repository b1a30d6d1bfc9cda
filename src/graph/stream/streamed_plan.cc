#include "graph/stream/streamed_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/workspace.h"
#include "cpu/conv/kernels.h"

namespace bandloom::graph {
namespace {

using detail::hull;
using detail::kCacheLine;
using detail::round_up;

// A walk that computes nothing.
struct RowCounter {
  StreamedPlan& plan;
  Dims of_layer = Dims(plan.chain.size());
  Dims of_pool = Dims(plan.pools.size());

  void make(int layer, Range rows) {
    StreamedPlan::Place& place = plan.places[layer];
    int64_t& most = plan.pools[place.pool].rows;
    place.table_size = std::max(place.table_size, of_layer[layer] += rows.size());
    most = std::max(most, of_pool[place.pool] += rows.size());
  }
  void drop(int layer, Range rows) {
    of_layer[layer] -= rows.size();
    of_pool[plan.places[layer].pool] -= rows.size();
  }
};

}  // namespace

StreamedPlan::StreamedPlan(Chain layers, const Tiling& tiling, std::span<const Range> stored_rows)
    : chain(std::move(layers)), readers(chain.size()), places(chain.size()) {
  for (int layer = 0; layer < std::ssize(chain); ++layer) {
    const Link& link = chain[layer];
    for (size_t i = 0; i < link.inputs.size(); ++i) readers[link.inputs[i]].emplace_back(layer, i);
    if (!link.layer->tensor_writes.empty()) stores.push_back(layer);
  }
  slabs = share_out(kDown, tiling.slabs, stored_rows);
  strips = share_out(kAcross, tiling.strips, {});
  size_rows();
  count_rows();
  lay_out_workspace();
}

// Each layer's region follows from those of its readers, so the overlap is just what is needed.
std::vector<StreamedPlan::Share> StreamedPlan::share_out(int axis, int64_t count,
                                                         std::span<const Range> stored) const {
  const auto time_of = [](const Link& link) {
    const Layer& layer = *link.layer;
    return layer.cycles * static_cast<double>(layer.plane.size[0] * layer.plane.size[1]);
  };
  const int64_t main_size = std::ranges::max(chain, {}, time_of).layer->plane.size[axis];
  std::vector<Share> shares(count,
                            {std::vector<Range>(chain.size()), std::vector<Range>(chain.size())});
  for (int64_t index = 0; index < count; ++index) {
    Share& share = shares[index];
    for (const int store : stores) {
      const int64_t size = chain[store].layer->plane.size[axis];
      // Whole tiles of the layer that takes longest.
      int64_t unit = detail::kWinogradTile * ((2 * size / main_size + 1) / 2);
      if (unit == 0) unit = std::max<int64_t>(detail::kWinogradTile * size / main_size, 1);
      const Range all = stored.empty() ? Range{0, size} : stored[store];
      if (unit * count > all.size()) unit = 1;
      const auto start = [&](int64_t i) {
        if (i == 0 || i == count) return i == 0 ? all.begin : all.end;
        return (all.begin + all.size() * i / count + unit / 2) / unit * unit;
      };
      share.made[store] = {start(index), start(index + 1)};
    }
    for (int64_t layer = std::ssize(chain) - 1; layer >= 0; --layer) {
      const Link& link = chain[layer];
      share.held[layer] = hull(share.held[layer], share.made[layer]);
      for (size_t i = 0; i < link.inputs.size() && share.made[layer].size() > 0; ++i) {
        const int input = link.inputs[i];
        const Range reach = link.layer->reach(i, axis, share.made[layer]);
        share.held[input] = hull(share.held[input], reach);
        share.made[input] =
            hull(share.made[input], chain[input].layer->plane.edges(axis).sources(reach));
      }
    }
  }
  return shares;
}

void StreamedPlan::size_rows() {
  std::map<int64_t, size_t> by_size;
  for (size_t layer = 0; layer < chain.size(); ++layer) {
    const int64_t pixel_bytes = chain[layer].layer->plane.pixel_bytes;
    int64_t pixels = 0;
    for (const Share& strip : strips) pixels = std::max(pixels, strip.held[layer].size());
    Place& place = places[layer];
    place.lead_bytes = round_up(kSlackPixels * pixel_bytes, kCacheLine);
    const int64_t bytes =
        detail::round_up_to_odd_lines(2 * place.lead_bytes + pixels * pixel_bytes + kSlackBytes);
    // Planes with one kind of pixel and about one width are told apart by their halos alone.
    const auto width = static_cast<double>(chain[layer].layer->plane.size[kAcross] * pixel_bytes);
    const auto [found, is_new] =
        by_size.try_emplace(std::lround(2 * std::log2(width + 1)), pools.size());
    if (is_new) pools.emplace_back();
    place.pool = found->second;
    pools[place.pool].row_bytes = std::max(pools[place.pool].row_bytes, bytes);
  }
}

void StreamedPlan::count_rows() {
  std::vector<Range> held(chain.size());
  for (const Share& slab : slabs) {
    RowCounter counter{*this};
    Walk(chain, readers, slab.made, held.data(), counter).run(stores);
  }
}

void StreamedPlan::lay_out_workspace() {
  detail::Carver carver;
  const int64_t longest = std::ranges::max(pools, {}, &Pool::row_bytes).row_bytes;
  for (Pool& pool : pools) pool.offset = carver.take(pool.rows, pool.row_bytes);
  spare_offset = carver.take(1, longest);
  int64_t scratch = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    const Layer& layer = *chain[i].layer;
    int64_t state = 0;
    for (const Share& strip : strips) {
      if (strip.made[i].size() == 0) continue;
      state = std::max(state, layer.state_size(strip.made[i]));
      scratch = std::max(scratch, layer.scratch_size(strip.made[i]));
    }
    Place& place = places[i];
    place.table_size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(place.table_size)));
    place.table_offset = carver.take(place.table_size, sizeof(std::byte*));
    place.state_offset = carver.take(1, state);
    if (!layer.plane.margin || constant_rows.contains(layer.plane.margin->fill)) continue;
    const Buffer& row = constant_rows[layer.plane.margin->fill] = Buffer(longest);
    fill_bytes(row.data(), longest, layer.plane.margin->fill);
  }
  for (Pool& pool : pools) pool.stack_offset = carver.take(pool.rows, sizeof(std::byte*));
  tops_offset = carver.take(std::ssize(pools), sizeof(std::byte**));
  rings_offset = carver.take(std::ssize(chain), sizeof(Ring));
  held_offset = carver.take(std::ssize(chain), sizeof(Range));
  scratch_offset = carver.take(scratch);
  worker_bytes = carver.size();
}

double StreamedPlan::overlap() const {
  double all = 0;
  double once = 0;
  for (size_t layer = 0; layer < chain.size(); ++layer) {
    double repeated = chain[layer].layer->cycles;
    double distinct = repeated;
    for (const std::vector<Share>* shares : {&slabs, &strips}) {
      Range whole;
      int64_t total = 0;
      for (const Share& share : *shares) {
        whole = hull(whole, share.made[layer]);
        total += share.made[layer].size();
      }
      repeated *= static_cast<double>(total);
      distinct *= static_cast<double>(std::min(whole.size(), total));
    }
    all += repeated;
    once += distinct;
  }
  return all / once - 1;
}

void fill_bytes(std::byte* to, int64_t bytes, uint32_t fill) {
  if (fill == (fill & 0xFF) * 0x01010101U) {
    std::memset(to, static_cast<int>(fill & 0xFF), bytes);
    return;
  }
  for (int64_t at = 0; at < bytes; at += 4) std::memcpy(to + at, &fill, 4);
}

}  // namespace bandloom::graph
