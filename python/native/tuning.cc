// The bindings of the tuner.
#include <nanobind/stl/string.h>

#include <optional>
#include <string>

#include "arguments.h"
#include "errors.h"
#include "module.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

nb::object text_or_none(const std::optional<std::string>& warning) {
  return warning ? decoded(*warning) : nb::none();
}

// Saves the results unless `cache` is None. Returns the report's fields and the warning.
nb::tuple tune_callable(nb::handle work, nb::handle max_seconds, nb::handle cache) {
  const auto path =
      cache.is_none() ? std::nullopt : std::optional(as_path(nb::cast<nb::bytes>(cache)));
  const TuneReport report = tune([&] { work(); }, {as_real(max_seconds, "max_seconds")});
  std::optional<std::string> warning;
  if (path) {
    const Unlocked unlocked;
    warning = save_tuning(*path, report);
  }
  nb::list changes;
  for (const TuneChoice& each : report.changes) {
    changes.append(nb::make_tuple(each.problem, each.name, each.untuned, each.tuned));
  }
  return nb::make_tuple(report.untuned_seconds, report.tuned_seconds, report.candidates,
                        report.is_complete, changes, text_or_none(warning));
}

nb::object cache_path() {
  const auto path = default_tuning_path();
  if (!path) return nb::none();
  return nb::bytes(path->c_str());
}

nb::object load_cache(const nb::bytes& path) {
  return text_or_none(load_tuning(as_path(path)));
}

}  // namespace

void define_tuning(nb::module_& module) {
  define(module, "tune", tune_callable);
  module.def("default_tuning_path", cache_path);
  module.def("load_tuning", load_cache);
  module.def("clear_tuning", clear_tuning);
}

}  // namespace bandloom::python
