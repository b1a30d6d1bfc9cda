// What a resize plan holds. Every resize is a set of planes; a plane is cut into strips of columns;
// and a strip's rows flow through a chain of steps, one kernel each:
//
//   input -> [steps] -> ring -> blend of rows -> [steps] -> output
//
// A ring exists only where rows are blended and something must happen to them first.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/resize_options.h"
#include "core/choices.h"
#include "cpu/plan_cache.h"
#include "cpu/resize/kernels/kernels.h"
#include "cpu/resize/pack.h"
#include "ops/resize/problem.h"

namespace bandloom::detail {

inline constexpr int kNoAxis = -1;

/// An axis of the tensors. Without a band it is copied; without an index it has one entry.
struct Axis {
  int index = kNoAxis;
  int64_t in_size = 1;
  int64_t out_size = 1;
  std::optional<Band> band = {};
  PackedBand packed = {};
  /// Of one that is resized, before any crop.
  AxisGeometry geometry = {};

  bool is_filtered() const { return band && !band->is_pick(); }
  Range positions(Range outputs) const { return band ? band->positions(outputs) : outputs; }
  Range inputs(Range outputs) const {
    return band ? band->inputs(band->positions(outputs)) : outputs;
  }
  int64_t max_span(int64_t outputs) const {
    return band ? band->max_span(outputs) : std::min(outputs, out_size);
  }
  /// This axis's entry of a list with one per axis.
  template <class List, class T = typename List::value_type>
  T of(const List& values, T otherwise = {}) const {
    return index == kNoAxis ? otherwise : values[index];
  }
};

struct Step {
  std::string_view name;
  RowKernel kernel = nullptr;
  DType from = DType::f32;
  DType to = DType::f32;
  bool loose = false;
  bool writes_output_columns = false;
  /// The step comes before the blend of planes, so it has a row for each of its taps.
  bool per_plane_tap = false;
  bool blends_planes = false;
};

/// Gather, convert, decode, blend planes, convert, blend rows, columns, encode, convert, affine,
/// convert and scatter.
inline constexpr int kMaxSteps = 12;

/// Where one worker keeps what, in bytes from its aligned share of the workspace.
struct WorkspaceLayout {
  struct Rows {
    int64_t count = 0;
    int64_t pointers = 0;
    int64_t first = 0;
    int64_t stride = 0;
  };
  std::array<Rows, kMaxSteps> results{};
  int64_t input_pointers = 0;
  int64_t output_pointers = 0;
  int64_t plane_offsets = 0;
  int64_t plane_weights = 0;
  int64_t plane_taps = 0;
  int64_t transposed = 0;
  Rows spare;
  int64_t size = 0;
};

struct ResizeProgram {
  ResizeProgram(ResizeProblem given, const Machine& target)
      : problem(std::move(given)), machine(target) {}
  size_t byte_count() const;
  /// At any alignment.
  size_t workspace_size() const;
  template <class Visit>
  void for_each_band(const Visit& visit) const {
    for (const Axis* axis : {&x, &y}) {
      if (axis->band) visit(*axis);
    }
    for (const Axis& axis : planes) {
      if (axis.band) visit(axis);
    }
  }

  ResizeProblem problem;
  Machine machine;
  /// Those of the problem, but with another type of the same size if elements are only picked.
  Layout input;
  Layout output;
  Region whole_input;
  Region whole_output;
  Isa isa = Isa::scalar;
  bool streams = false;  // a whole output

  // roles.cc
  Axis x;
  Axis y;
  Axis channel;
  std::vector<Axis> planes;  // outermost first
  bool columns_first = true;

  // steps.cc. The last step is a scatter, which is skipped if the output's rows are gapless; if
  // not, a closing copy before it is skipped.
  std::vector<Step> steps;
  int ring_steps = 0;        // how many steps lie before the ring
  bool blends_rows = false;  // in the step after those
  bool accumulates = false;  // that step takes its rows in pieces, so the ring holds only one piece
  bool gathers = false;      // in the first step
  bool ends_with_copy = false;
  DType sum = DType::f32;
  int64_t max_plane_taps = 1;
  int64_t column_block = 1;  // rows that the kernel along x takes at once
  int64_t transposed_pixels = 0;
  int64_t transposed_pixel_bytes = 0;
  int64_t spare_rows = 0;
  int64_t piece_rows = 1;  // that the steps before an accumulation take at once
  double cycles = 0;
  std::array<std::byte, sizeof(double)> fill{};
  Buffer gain;
  Buffer offset;
  BandView x_view;
  BandView y_view;
  RowJob job;  // the fields that never change

  // tiles.cc
  int64_t strip_width = 1;
  int64_t ring_batch = 1;    // rows per call of the steps before the ring
  int64_t output_batch = 1;  // and of the others
  int64_t batch_span = 1;    // the most positions that an output batch reads
  int64_t tasks = 1;
  int workers = 1;
  WorkspaceLayout workspace;
};

std::shared_ptr<const ResizeProgram> compile(const ResizeArguments& arguments,
                                             const Machine& machine);

// The stages of `compile`, in order. `resized` is sorted by axis.
void assign_roles(ResizeProgram& program, std::vector<Axis> resized, const ResizeOptions& options,
                  Direction direction, const Choices& choices);
void choose_steps(ResizeProgram& program, const ResizeOptions& options, Direction direction,
                  const Choices& choices);
void choose_tiles(ResizeProgram& program, int max_workers, const Choices& schedule);

/// For a call of these sizes, once the roles are assigned.
bool suits_streaming(const ResizeProgram& program, int64_t input_bytes, int64_t output_bytes);

/// For strips of at most these many input positions and output pixels.
WorkspaceLayout lay_out_workspace(const ResizeProgram& program, int64_t in_width,
                                  int64_t out_width);
/// Whether a row of `pixels` with these strides is an array of elements.
bool is_gapless(PixelStrides strides, int64_t pixels, int64_t channels, DType dtype);

std::string explain(const ResizeProgram& program);

}  // namespace bandloom::detail
