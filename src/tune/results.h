#pragma once

#include "bandloom/tune.h"
#include "core/choices.h"

namespace bandloom::detail {

/// As `update_tuning` takes them.
inline Tuning results_of(const TuneReport& report) {
  Tuning results;
  for (const std::string& problem : report.problems) results.try_emplace(problem);
  for (const TuneChoice& each : report.changes) results[each.problem][each.name] = each.tuned;
  return results;
}

}  // namespace bandloom::detail
