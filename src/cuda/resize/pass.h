// What one launch of a resize computes, and the ways to compute it.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cuda/axes.h"
#include "cuda/program.h"
#include "ops/resize/band.h"

namespace bandloom::gpu {

using detail::Band;

struct ResizedAxis {
  int index;
  Band band;
};

/// The arithmetic of a launch, besides its bands.
struct Arithmetic {
  bool as_pillow = false;
  /// Bytes may be summed with Pillow's weights, although without its rounding.
  bool allows_fixed_point = false;
  float fill = 0;
  /// One entry for all channels, one for each along `channel_axis`, or none.
  std::vector<Affine> affine = {};
  std::optional<int> channel_axis = {};
  /// The axis that a peer's numbers need filtered first.
  std::optional<int> first_axis = {};
};

/// Without a band it is carried.
struct PassAxis {
  const Band* band = nullptr;
  int index = -1;
  int64_t outputs = 1;
  Offsets stride = {};

  int64_t inputs() const { return band != nullptr ? band->in_size : outputs; }
  double taps() const { return band != nullptr ? band->mean_taps() : 1; }
  /// The inputs that one output moves on by.
  double step() const;
};

/// It refers to the bands, and to `Arithmetic`.
struct Pass {
  /// x is the axis with the shorter steps in memory. There are at most two `resized`.
  Pass(const InlineLayout& input, const InlineLayout& output,
       std::span<const ResizedAxis* const> resized, const Arithmetic& sums);

  DType from;
  DType to;
  int64_t result_bytes;
  const Arithmetic* arithmetic;
  PassAxis x;
  PassAxis y;
  CarriedAxis channels;
  std::vector<CarriedAxis> planes;

  double plane_count() const;
  Strides in() const { return {x.stride.in, y.stride.in, channels.stride.in}; }
  Strides out() const { return {x.stride.out, y.stride.out, channels.stride.out}; }
  bool allows_first(const PassAxis& axis) const;
  /// Whether a band wraps around or reads the fill value.
  bool maps_positions() const;

  /// Adds the bands and the gains to `tables`. The weights of neighbouring taps lie side by side,
  /// except along x if `x_by_output`, where those of neighbouring outputs do.
  Filtering filtering(Tables& tables, bool x_by_output) const;
};

/// Whether the channels lie inside a pixel on the side that has these strides.
bool has_channels_inside(const Pass& pass, const Strides& strides);

/// Pillow's weight.
int32_t fixed_weight(double weight);

/// A way to compute a pass. Nothing is built until it is chosen.
struct Route {
  std::string_view name;  ///< for the tuner, which stores it
  double cycles = 0;
  std::function<void(Program&, const Choices&)> add_to;
};

/// Each of these is empty if its kernel cannot take the pass. The route keeps a copy of `pass`.
std::optional<Route> route_by_strips(const Pass& pass, bool columns_first, const DeviceFacts& gpu);
std::optional<Route> route_by_band_blocks(const Pass& pass, const DeviceFacts& gpu);
std::optional<Route> route_by_gathering(Pass pass, const DeviceFacts& gpu);
/// For a pass with one band.
Route route_by_long_taps(Pass pass, const DeviceFacts& gpu);

/// The nearest filters. `alignment` is that of both addresses, and `fill` one element.
void add_picking(Program& program, const InlineLayout& input, const InlineLayout& output,
                 std::span<const ResizedAxis* const> resized, std::span<const std::byte> fill,
                 int64_t alignment);

/// Deals `rows` by the other counts out to threads, and gives their grid.
Spread spread_of(int64_t inner, int64_t columns, int64_t rows, int64_t outer,
                 const std::vector<CarriedAxis>& planes, const DeviceFacts& gpu, Grid& grid);

}  // namespace bandloom::gpu
