// Which axes are the pixels of a row, their channels, the rows and the planes; and which pass comes
// first.
#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "core/element.h"
#include "cpu/resize/program.h"
#include "ops/resize/conventions.h"

namespace bandloom::detail {
namespace {

// From this length on, an inner axis fills vectors by itself and makes a row of its own.
constexpr int64_t kShortestRow = 64;
// Beyond this, a few pixels of a few rows no longer fit the cache.
constexpr int64_t kMaxChannels = 4096;

// For floats the untuned order depends on the shapes alone, so that a layout never changes their
// result.
bool width_first(const Axis& height, const Axis& width, const ResizeOptions& options, DType dtype,
                 int64_t channels, Direction direction, const Choices& choices) {
  if (!height.is_filtered() || !width.band) return true;
  if (direction == Direction::forward) {
    if (options.convention == Convention::torch && options.filter == Filter::linear &&
        !options.antialias && !is_integer(dtype)) {
      return true;  // as torch, whose order decides the result where a sum cancels
    }
    if (options.convention == Convention::pillow && dtype == DType::u8) {
      return pillow_goes_width_first(height.geometry, width.geometry, options.version);
    }
  }
  // Bytes whose taps fit a window of 64 stay 16 bits wide to the end; others are widened first.
  const double shrink = static_cast<double>(width.in_size) / static_cast<double>(width.out_size);
  const bool fits_byte_window = dtype == DType::u8 && 31 * shrink + 2.0 * channels <= 62 &&
                                std::max(width.band->max_taps, height.band->max_taps) <= 8;
  // Cycles per vector of results. Taps along a row need shuffles, and more windows the further
  // apart the outputs are; taps across rows need neither.
  const double windows = std::clamp(shrink / 1.6, 1.0, 2.5) * (dtype == DType::u8 ? 1.4 : 1);
  const double along = (fits_byte_window ? 0.4 : windows) * (2 + 1.5 * width.band->mean_taps());
  const double across = 1 + 0.6 * height.band->mean_taps();
  // The input's rows are not aligned.
  const double across_input = 1.25 * across + 1;
  const double closing = fits_byte_window ? 5 : 2.5;
  const auto out_rows = static_cast<double>(height.out_size);
  const auto out_columns = static_cast<double>(width.out_size);
  const double in_rows = std::min<double>(height.in_size, out_rows * height.band->mean_taps());
  const double width_then_height = (in_rows * along + out_rows * across) * out_columns;
  const double height_then_width = out_rows * (static_cast<double>(width.in_size) * across_input +
                                               out_columns * (along + closing));
  return choices.flag("width first", width_then_height <= height_then_width);
}

class RoleChooser {
 public:
  // Where the two layouts disagree, the smaller tensor pays for the gather or scatter.
  RoleChooser(ResizeProgram& program, std::vector<Axis> resized)
      : program_(program),
        lead_(program.input.byte_count() >= program.output.byte_count() ? program.input
                                                                        : program.output),
        resized_(std::move(resized)) {
    for (size_t i = 0; i < resized_.size() && resized_.size() > 2;) {
      if (resized_[i].band) {
        ++i;
      } else {
        resized_.erase(resized_.begin() + static_cast<int64_t>(i));
      }
    }
    // A lone row that stays as it is should not keep the batch from filling blocks of rows.
    if (resized_.size() == 2 && !resized_[0].band && resized_[0].in_size == 1) {
      resized_.erase(resized_.begin());
    }
    for (int axis = 0; axis < lead_.rank(); ++axis) {
      const int64_t size = lead_.shape[axis];
      if (size > 1 && std::ranges::find(resized_, axis, &Axis::index) == resized_.end()) {
        others_.push_back({axis, size, size});
      }
    }
    std::ranges::stable_sort(others_, std::greater{}, [&](const Axis& a) { return stride(a); });
  }

  void choose(const ResizeOptions& options, Direction direction, const Choices& choices) {
    const bool per_channel = options.alpha || options.gain.size() > 1 || options.offset.size() > 1;
    if (per_channel) {
      const int index = (options.channel_axis.value_or(0) + lead_.rank()) % lead_.rank();
      program_.channel = take(others_, std::ranges::find(others_, index, &Axis::index));
    }
    if (resized_.size() == 1) {
      choose_for_one(per_channel);
    } else {
      choose_for_several(per_channel, options, direction, choices);
    }
    // The resized planes go last, so that neighbours in turn read the same input.
    program_.planes = std::move(others_);
    for (Axis& axis : resized_) program_.planes.push_back(std::move(axis));
    if (program_.y.is_filtered()) program_.y.band->skip_unused();
  }

 private:
  static constexpr int64_t kOutermost = std::numeric_limits<int64_t>::max();

  static Axis take(std::vector<Axis>& axes, std::vector<Axis>::iterator at) {
    Axis axis = std::move(*at);
    axes.erase(at);
    return axis;
  }
  static Axis take_last(std::vector<Axis>& axes) { return take(axes, axes.end() - 1); }

  int64_t stride(const Axis& axis) const {
    const int64_t bytes = std::abs(lead_.byte_strides[axis.index]);
    return lead_.shape[axis.index] > 1 && bytes != 0 ? bytes : kOutermost;
  }

  // Whether the innermost of the other axes lies inside a step of `bytes`.
  bool has_other_inside(int64_t bytes) const {
    return !others_.empty() && stride(others_.back()) < bytes;
  }

  void choose_for_one(bool has_channel) {
    Axis axis = take_last(resized_);
    if (!has_channel && has_other_inside(stride(axis)) && others_.back().in_size < kShortestRow) {
      program_.channel = take_last(others_);
    }
    if (has_other_inside(stride(axis))) {
      program_.x = take_last(others_);
      program_.y = std::move(axis);
      return;
    }
    program_.x = std::move(axis);
    if (!others_.empty()) {
      program_.y = take(others_, std::ranges::max_element(others_, {}, &Axis::in_size));
    }
  }

  // Planes so small that each costs more to begin than to gather into the lanes.
  bool suits_lanes_of_planes(const Axis& height, const Axis& width, const Choices& choices) const {
    constexpr int64_t kLeastPlanes = 16;
    constexpr double kMostPixels = 400;
    if (others_.empty() || others_.back().in_size < kLeastPlanes ||
        others_.back().in_size > kMaxChannels || program_.input.dtype == DType::u8) {
      return false;
    }
    const int64_t rows = std::min(height.in_size, height.max_span(1) * height.out_size);
    const double pixels =
        static_cast<double>(rows) * static_cast<double>(width.in_size) +
        static_cast<double>(height.out_size) * static_cast<double>(width.out_size);
    return pixels <= kMostPixels &&
           choices.flag("planes in the lanes",
                        pixels <= kMostPixels / 2 && height.out_size * width.out_size <= 64);
  }

  void choose_for_several(bool has_channel, const ResizeOptions& options, Direction direction,
                          const Choices& choices) {
    Axis width = take_last(resized_);
    Axis height = take_last(resized_);
    const bool interleaves =
        !has_channel && has_other_inside(std::min(stride(width), stride(height)));
    const int64_t channels = interleaves ? others_.back().in_size : program_.channel.in_size;
    const bool first =
        width_first(height, width, options, program_.input.dtype, channels, direction, choices);
    if (interleaves) {
      const bool rounds_each_pass = options.convention == Convention::pillow;
      if (others_.back().in_size > kMaxChannels && resized_.empty() && !rounds_each_pass) {
        program_.x = take_last(others_);
        resized_.push_back(std::move(first ? width : height));
        program_.y = std::move(first ? height : width);
        return;
      }
      program_.channel = take_last(others_);
    } else if (!has_channel && suits_lanes_of_planes(height, width, choices)) {
      program_.channel = take_last(others_);
    }
    const bool transposed = stride(width) != kOutermost && stride(height) < stride(width);
    if (transposed) std::swap(width, height);
    program_.x = std::move(width);
    program_.y = std::move(height);
    program_.columns_first = first != transposed;
  }

  ResizeProgram& program_;
  const Layout& lead_;
  std::vector<Axis> resized_;
  std::vector<Axis> others_;  // outermost first
};

}  // namespace

void assign_roles(ResizeProgram& program, std::vector<Axis> resized, const ResizeOptions& options,
                  Direction direction, const Choices& choices) {
  RoleChooser(program, std::move(resized)).choose(options, direction, choices);
}

}  // namespace bandloom::detail
