// Moves one strip's rows through a program's steps. Whole tensors, regions and cursors all use it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "cpu/resize/program.h"

namespace bandloom::detail {

/// The rows of one plane: `table[row - first]` if there is a table, else evenly spaced.
struct RowAddresses {
  const void* const* table = nullptr;
  const std::byte* base = nullptr;
  int64_t stride = 0;
  int64_t first = 0;
};

/// The input planes that an output plane reads.
struct PlaneTaps {
  /// The offset of a plane that is all fill.
  static constexpr int64_t kFillPlane = std::numeric_limits<int64_t>::min();

  int64_t count = 0;
  int64_t* offsets = nullptr;  // in bytes from the rows' addresses
  double* weights = nullptr;
};

struct StripShape {
  Range columns;        // the output's rows point to the first of these
  Range input_columns;  // those that may be read; the input's rows point to the first
  Range channels;       // those to write
  PixelStrides input;
  PixelStrides output;
  bool stream = false;
  bool prefetch = false;
};

/// Throws Error if the program cannot read rows of `pixels` with these strides.
void check_input_strides(const ResizeProgram& program, PixelStrides strides, int64_t pixels);

class StripRunner {
 public:
  StripRunner(const ResizeProgram& program, const WorkspaceLayout& layout, std::byte* workspace);

  void set_shape(const StripShape& shape);

  /// One tap at offset 0, until the caller changes it and calls `commit_plane_taps`.
  PlaneTaps& plane_taps() { return plane_; }
  void commit_plane_taps();

  /// Computes `rows` of the output. The ring holds what is needed of the positions before
  /// `filtered`; returns the new such bound.
  int64_t run(const RowAddresses& input, const RowAddresses& output, Range rows, int64_t filtered);

 private:
  template <class T>
  T* at(int64_t offset) const {
    return reinterpret_cast<T*>(workspace_ + offset);
  }
  template <class RowOf>
  const void* const* point_at_input(const RowAddresses& input, Range range, const RowOf& row_of);
  const void* const* point_at_positions(const RowAddresses& input, Range positions);
  const void* const* point_at_picks(const RowAddresses& input, Range rows);
  void* const* point_at_output(const RowAddresses& output, Range rows);
  void* const* ring_at(int64_t position) const;
  void run_step(int index, const void* const* src, void* const* dst, int64_t rows);
  void run_steps(int begin, int end, const void* const* src, void* const* dst, int64_t rows);
  void foresee_input(const RowAddresses& input, int64_t position);
  const void* const* accumulate(const RowAddresses& input, Range rows);
  void finish_rows(int begin, const void* const* src, void* const* dst, int64_t rows);

  const ResizeProgram& program_;
  const WorkspaceLayout& layout_;
  std::byte* workspace_;
  RowJob job_;
  PlaneTaps plane_;
  BandView plane_view_;
  StripShape shape_;
  int64_t input_offset_ = 0;
  bool scatters_ = false;
};

}  // namespace bandloom::detail
