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

nb::tuple tune_callable(nb::handle work, nb::handle max_seconds) {
  const TuneReport report = tune([&] { work(); }, {as_real(max_seconds, "max_seconds")});
  nb::list changes;
  for (const TuneChoice& each : report.changes) {
    changes.append(nb::make_tuple(each.problem, each.name, each.untuned, each.tuned));
  }
  return nb::make_tuple(report.untuned_seconds, report.tuned_seconds, report.candidates,
                        report.is_complete, changes);
}

nb::object cache_path() {
  const auto path = default_tuning_path();
  return path ? nb::bytes(path->c_str()) : nb::none();
}

// Returns the warning, or None.
template <auto kAction>
nb::object on_cache(const nb::bytes& encoded) {
  const std::filesystem::path path = as_path(encoded);
  std::optional<std::string> warning;
  {
    const Unlocked unlocked;
    warning = kAction(path);
  }
  return warning ? decoded(*warning) : nb::none();
}

}  // namespace

void define_tuning(nb::module_& module) {
  define(module, "tune", tune_callable);
  module.def("default_tuning_path", cache_path);
  module.def("load_tuning", on_cache<load_tuning>);
  module.def("save_tuning", on_cache<save_tuning>);
  module.def("clear_tuning", clear_tuning);
}

}  // namespace bandloom::python
