// The three ways to multiply one axis of a tensor by a matrix with many zeros, and what each costs.
#pragma once

#include <functional>
#include <optional>

#include "ascend/program.h"

namespace bandloom::ascend {

/// Row by row.
struct Weights {
  std::vector<int64_t> starts{0};
  std::vector<Entry> entries;
  int64_t inputs = 0;

  int64_t outputs() const { return std::ssize(starts) - 1; }
  std::span<const Entry> of(int64_t output) const {
    return {entries.data() + starts[output], entries.data() + starts[output + 1]};
  }
  /// The inputs that these outputs read, or the first input if they read none.
  Span span_of(int64_t first, int64_t count) const;
};

/// From [planes][inputs][length] to [planes][outputs][length].
struct Pass {
  const Weights* weights;
  int64_t planes;
  int64_t length;
  Type from;
  Ending ending;
  /// The next pass may take sums that are too large by a power of two.
  bool may_leave_scaled = false;
};

struct Method {
  std::string description;
  /// Of one Cube core and its two Vector cores, so that no choice depends on the number of cores.
  double cycles;
  /// Adds its tables, and returns a job that lacks its addresses, for launches of about so many
  /// planes. It multiplies its weights by `gain`, and sets that to what the next pass must do so
  /// by.
  std::function<AnyJob(Program&, int64_t planes, float& gain)> prepare;
};

Method by_rows(const Pass& pass);
std::optional<Method> by_filter(const Pass& pass);

/// The two settings are there to be measured against.
struct CubeSettings {
  bool skips_zeros = true;
  int buffers = 2;
};
std::optional<Method> by_cube(const Pass& pass, CubeSettings settings);

/// For a part of the planes that the job was prepared for.
void set_planes(AnyJob& job, const Pass& pass, int64_t planes);

}  // namespace bandloom::ascend
