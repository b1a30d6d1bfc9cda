#pragma once

#include <cstddef>

#include "bandloom/resize.h"
#include "resize/program.h"

namespace bandloom::detail {

/// The cache drops the least recently used plans beyond these bounds.
inline constexpr size_t kMaxCachedPlans = 128;
inline constexpr size_t kMaxCachedBytes = size_t{256} << 20;

ResizePlan cached_plan(const Layout& input, const Layout& output, const ResizeOptions& options,
                       Direction direction);

struct PlanCacheSize {
  size_t plans = 0;
  size_t bytes = 0;
};
PlanCacheSize plan_cache_size();

}  // namespace bandloom::detail
