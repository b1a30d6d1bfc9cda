#include "ops/resize/band.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "core/arithmetic.h"
#include "core/memory_limit.h"

namespace bandloom::detail {
namespace {

constexpr int64_t kFar = std::numeric_limits<int64_t>::max() / 2;
constexpr Range kNothing{kFar, -kFar};

void include(Range& range, int64_t begin, int64_t end) {
  range = {std::min(range.begin, begin), std::max(range.end, end)};
}

// It has an entry for each position between the taps too, so few taps can make it long.
std::vector<int64_t> empty_source_table(int64_t positions) {
  check_fits_in_memory(static_cast<double>(positions) * sizeof(int64_t), "the filter's table");
  std::vector<int64_t> table;
  table.reserve(positions);
  return table;
}

}  // namespace

Range Band::inputs(Range positions) const {
  if (source.empty()) return positions;
  Range hull = kNothing;
  for (int64_t position = positions.begin; position < positions.end; ++position) {
    if (source[position] != kFill) include(hull, source[position], source[position] + 1);
  }
  return hull == kNothing ? Range{} : hull;
}

int64_t Band::max_span(int64_t count) const {
  count = std::min(count, out_size());
  int64_t most = 0;
  for (int64_t i = 0; i + count <= out_size(); ++i) {
    most = std::max(most, positions({i, i + count}).size());
  }
  return most;
}

double Band::mean_taps() const {
  return static_cast<double>(taps.back().offset + taps.back().count) /
         static_cast<double>(out_size());
}

bool Band::is_pick() const {
  return std::ranges::all_of(
      taps, [&](const Taps& output) { return output.count == 1 && weights[output.offset] == 1; });
}

bool Band::is_identity() const {
  if (out_size() != in_size || !is_pick()) return false;
  for (int64_t i = 0; i < in_size; ++i) {
    if (source_of(taps[i].first) != i) return false;
  }
  return true;
}

bool Band::reads_fill() const {
  return std::ranges::find(source, kFill) != source.end();
}

size_t Band::table_size() const {
  return taps.capacity() * sizeof(Taps) + weights.capacity() * sizeof(double) +
         source.capacity() * sizeof(int64_t) + reach.capacity() * sizeof(Range);
}

void Band::measure() {
  reach.assign(taps.size(), Range{});
  max_taps = 0;
  Range all = kNothing;
  for (size_t i = taps.size(); i-- > 0;) {
    if (taps[i].count > 0) include(all, taps[i].first, taps[i].first + taps[i].count);
    reach[i].begin = all.begin;
    max_taps = std::max(max_taps, taps[i].count);
  }
  int64_t end = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    reach[i].begin = std::min(reach[i].begin, std::max<int64_t>(all.end, 0));
    // An output without taps sits where the next one starts.
    if (taps[i].count == 0) taps[i].first = reach[i].begin;
    end = std::max(end, taps[i].first + taps[i].count);
    reach[i].end = end;
  }
}

void Band::skip_unused() {
  std::vector<int64_t> dropped(taps.size());  // positions dropped before each output's reach
  int64_t seen = 0;
  int64_t gaps = 0;
  for (size_t i = 0; i < taps.size(); ++i) {
    gaps += std::max<int64_t>(reach[i].begin - seen, 0);
    seen = reach[i].end;
    dropped[i] = gaps;
  }
  if (dropped.back() == dropped.front()) return;
  std::vector<int64_t> kept = empty_source_table(seen - gaps);
  InterruptionCounter counter;
  for (size_t i = 0; i < taps.size(); ++i) {
    for (int64_t position = std::ssize(kept) + dropped[i]; position < reach[i].end; ++position) {
      kept.push_back(source_of(position));
      counter.add(0);
    }
    taps[i].first -= dropped[i];
  }
  source = std::move(kept);
  measure();
}

BandBuilder::BandBuilder(int64_t in_size, Edge edge, int64_t outputs, double taps) : edge_(edge) {
  // The band and its packed forms together take about this much.
  check_fits_in_memory((static_cast<double>(outputs) * (64 + 16 * taps)), "the filter's table");
  band_.in_size = in_size;
  band_.taps.reserve(outputs);
  band_.weights.reserve(
      static_cast<size_t>(static_cast<double>(outputs) * std::min<double>(taps, in_size)));
}

void BandBuilder::add(int64_t first, std::span<const double> weights) {
  const bool inside = first >= 0 && first + std::ssize(weights) <= band_.in_size;
  if (inside || weights.empty() || edge_ == Edge::wrap || edge_ == Edge::constant) {
    append(first, weights);
  } else {
    fold(first, weights);
  }
}

void BandBuilder::add_pick(int64_t index) {
  add(index, std::array{1.0});
}

void BandBuilder::add_fill(bool after_input) {
  append(after_input ? band_.in_size : -1, std::array{1.0});
}

// Moves the outside taps onto the pixels that they read.
void BandBuilder::fold(int64_t first, std::span<const double> weights) {
  const int64_t size = band_.in_size;
  const auto target = [&](int64_t index) {
    if (edge_ != Edge::reflect) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t phase = floor_mod(index, 2 * size);
    return phase < size ? phase : 2 * size - 1 - phase;
  };
  Range targets = kNothing;
  for (int64_t index = first; index < first + std::ssize(weights); ++index) {
    include(targets, target(index), target(index) + 1);
  }
  folded_.assign(targets.size(), 0);
  for (int64_t index = first; index < first + std::ssize(weights); ++index) {
    if (edge_ != Edge::exclude || target(index) == index) {
      folded_[target(index) - targets.begin] += weights[index - first];
    }
  }
  const double sum = std::accumulate(folded_.begin(), folded_.end(), 0.0);
  if (folded_.size() == 1 || sum == 0) {
    // Also where nothing of the filter is left inside: the edge pixel is the best there is.
    append(target(first + std::ssize(weights) / 2), std::array{1.0});
    return;
  }
  if (edge_ == Edge::exclude) {
    for (double& weight : folded_) weight /= sum;
  }
  append(targets.begin, folded_);
}

void BandBuilder::append(int64_t first, std::span<const double> weights) {
  for (; !weights.empty() && weights.front() == 0; ++first) weights = weights.subspan(1);
  while (!weights.empty() && weights.back() == 0) weights = weights.first(weights.size() - 1);
  counter_.add(std::ssize(weights));
  band_.taps.push_back({first, std::ssize(weights), std::ssize(band_.weights)});
  band_.weights.insert(band_.weights.end(), weights.begin(), weights.end());
}

Band BandBuilder::finish() && {
  Range all = kNothing;
  for (const Taps& output : band_.taps) {
    if (output.count > 0) include(all, output.first, output.first + output.count);
  }
  if (all.begin < 0 || all.end > band_.in_size) {
    band_.source = empty_source_table(all.size());
    for (int64_t index = all.begin; index < all.end; ++index) {
      counter_.add(0);
      const int64_t wrapped = floor_mod(index, band_.in_size);
      band_.source.push_back(wrapped == index || edge_ == Edge::wrap ? wrapped : kFill);
    }
    for (Taps& output : band_.taps) output.first -= all.begin;
  }
  band_.measure();
  return std::move(band_);
}

Band transpose(const Band& band) {
  // A tap that has wrapped around the input `turns` times belongs to an output that lies as many
  // turns the other way, which keeps the transposed taps next to each other.
  const auto for_each_tap = [&](const auto& visit) {
    for (int64_t output = 0; output < band.out_size(); ++output) {
      const Taps& taps = band.taps[output];
      for (int64_t position = taps.first; position < taps.first + taps.count; ++position) {
        const int64_t input = band.source_of(position);
        if (input == kFill) continue;
        const int64_t turns = floor_div(position - input, band.in_size);
        visit(input, output - turns * band.out_size(),
              band.weights[taps.offset + position - taps.first]);
      }
    }
  };
  BandBuilder builder(band.out_size(), Edge::wrap, band.in_size,
                      static_cast<double>(band.weights.size()) / static_cast<double>(band.in_size));
  std::vector<Range> readers(band.in_size, kNothing);
  for_each_tap([&](int64_t input, int64_t output, double /*weight*/) {
    include(readers[input], output, output + 1);
  });
  std::vector<int64_t> offsets(band.in_size + 1);
  for (int64_t input = 0; input < band.in_size; ++input) {
    if (readers[input] == kNothing) readers[input] = {};
    offsets[input + 1] = offsets[input] + readers[input].size();
  }
  std::vector<double> weights(offsets.back());
  for_each_tap([&](int64_t input, int64_t output, double weight) {
    weights[offsets[input] + output - readers[input].begin] += weight;
  });
  for (int64_t input = 0; input < band.in_size; ++input) {
    builder.add(readers[input].begin,
                std::span(weights).subspan(offsets[input], readers[input].size()));
  }
  return std::move(builder).finish();
}

}  // namespace bandloom::detail
