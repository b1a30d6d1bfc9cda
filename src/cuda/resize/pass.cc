#include "cuda/resize/pass.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

namespace bandloom::gpu {
namespace {

BandTable band_table(const PassAxis& axis, Tables& tables, bool as_pillow, bool by_output) {
  BandTable table;
  table.outputs = checked_count(static_cast<double>(axis.outputs), "entries on an axis");
  if (axis.band == nullptr) return table;
  const Band& band = *axis.band;
  checked_count(static_cast<double>(std::max(band.position_count(), band.in_size)),
                "entries on an axis");
  check_table_size(static_cast<double>(band.max_taps) * table.outputs * sizeof(float));
  table.output_step = by_output ? 1 : static_cast<int>(band.max_taps);
  table.tap_step = by_output ? table.outputs : 1;

  std::vector<Span> taps;
  std::vector<Span> reach;
  std::vector<uint32_t> weights(band.max_taps * table.outputs);
  for (int output = 0; output < table.outputs; ++output) {
    const detail::Taps& own = band.taps[output];
    taps.push_back({static_cast<int>(own.first), static_cast<int>(own.count)});
    reach.push_back(
        {static_cast<int>(band.reach[output].begin), static_cast<int>(band.reach[output].size())});
    for (int place = output * table.output_step; const double weight : band.weights_of(own)) {
      weights[std::exchange(place, place + table.tap_step)] =
          as_pillow ? fixed_weight(weight) : std::bit_cast<uint32_t>(static_cast<float>(weight));
    }
  }
  table.taps = tables.add(taps);
  table.reach = tables.add(reach);
  table.weights = tables.add(weights);
  if (!band.source.empty())
    table.sources = tables.add(std::vector<int>(band.source.begin(), band.source.end()));
  return table;
}

}  // namespace

int32_t fixed_weight(double weight) {
  return static_cast<int32_t>(std::lround(std::ldexp(weight, kFixedBits)));
}

double PassAxis::step() const {
  if (band == nullptr) return 1;
  return static_cast<double>(band->positions({0, outputs}).size()) / static_cast<double>(outputs);
}

Pass::Pass(const InlineLayout& input, const InlineLayout& output,
           std::span<const ResizedAxis* const> resized, const Arithmetic& sums)
    : from(input.dtype), to(output.dtype), result_bytes(output.byte_count()), arithmetic(&sums) {
  const bool input_leads = input.byte_count() >= output.byte_count();
  std::vector<PassAxis> sides;
  for (int axis = 0; axis < input.rank(); ++axis) {
    // The stride of an axis of one entry means nothing, and may be anything.
    const auto stride_of = [&](const InlineLayout& layout) {
      return layout.shape[axis] == 1 ? 0 : layout.byte_strides[axis] / size_of(layout.dtype);
    };
    const CarriedAxis own{output.shape[axis], {stride_of(input), stride_of(output)}};
    const auto found = std::ranges::find(resized, axis, &ResizedAxis::index);
    if (found != resized.end()) {
      sides.push_back({&(*found)->band, axis, own.size, own.stride});
    } else if (axis == sums.channel_axis) {
      channels = own;
    } else {
      planes.push_back(own);
    }
  }
  planes = merged(std::move(planes), input_leads);
  const auto take_innermost = [&] {
    if (planes.empty()) return CarriedAxis{};
    const CarriedAxis innermost = planes.front();
    planes.erase(planes.begin());
    return innermost;
  };
  if (!sums.channel_axis) channels = take_innermost();
  while (sides.size() < 2) {
    const CarriedAxis carried = take_innermost();
    sides.push_back({nullptr, -1, carried.size, carried.stride});
  }
  const auto step_in_memory = [&](const PassAxis& axis) {
    const auto [in, out] = axis.stride;
    const int64_t step = std::abs((input_leads && in != 0) || out == 0 ? in : out);
    return step == 0 ? INT64_MAX : step;
  };
  const bool swaps = step_in_memory(sides[1]) <= step_in_memory(sides[0]);
  x = sides[swaps ? 1 : 0];
  y = sides[swaps ? 0 : 1];
  checked_count(static_cast<double>(channels.size), "entries on an axis");
}

double Pass::plane_count() const {
  double count = 1;
  for (const CarriedAxis& axis : planes) count *= static_cast<double>(axis.size);
  return count;
}

bool Pass::allows_first(const PassAxis& axis) const {
  const PassAxis& other = &axis == &x ? y : x;
  return axis.band == nullptr || arithmetic->first_axis != other.index;
}

bool Pass::maps_positions() const {
  const auto maps = [](const PassAxis& axis) {
    return axis.band != nullptr && !axis.band->source.empty();
  };
  return maps(x) || maps(y);
}

Filtering Pass::filtering(Tables& tables, bool x_by_output) const {
  const std::vector<Affine>& affine = arithmetic->affine;
  return {.from = from,
          .to = to,
          .as_pillow = arithmetic->as_pillow,
          .x = band_table(x, tables, arithmetic->as_pillow, x_by_output),
          .y = band_table(y, tables, arithmetic->as_pillow, false),
          .channels = static_cast<int>(channels.size),
          .in = in(),
          .out = out(),
          .fill = arithmetic->fill,
          .affine = affine.empty() ? Table<Affine>{} : tables.add(affine),
          .affine_step = affine.size() > 1 ? 1 : 0};
}

bool has_channels_inside(const Pass& pass, const Strides& strides) {
  return pass.channels.size > 1 && strides.channel != 0 &&
         std::abs(strides.channel) < std::abs(strides.x != 0 ? strides.x : strides.y);
}

}  // namespace bandloom::gpu
