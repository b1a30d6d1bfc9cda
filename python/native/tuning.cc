// The bindings of the tuner.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>

#include "arguments.h"
#include "core/choices.h"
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

nb::object run_in_trial(const detail::Trial& trial, nb::handle work) {
  const detail::Trial::Scope scope(trial);
  return work();
}

// Of the plans that the trial has not made before.
nb::list knobs_of(const detail::Trial& trial, nb::handle work) {
  std::vector<detail::Knob> knobs;
  {
    const detail::Trial::Scope scope(trial, &knobs);
    work();
  }
  nb::list list;
  for (const detail::Knob& knob : knobs)
    list.append(nb::make_tuple(knob.problem, knob.name, knob.others));
  return list;
}

}  // namespace

void define_tuning(nb::module_& module) {
  nb::class_<detail::Trial>(module, "Trial")
      .def(nb::init<detail::Tuning>())
      .def("run", run_in_trial)
      .def("knobs_of", knobs_of);
  define(module, "tune", tune_callable);
  module.def("default_tuning_path", cache_path);
  module.def("load_tuning", load_cache);
  module.def("clear_tuning", clear_tuning);
}

}  // namespace bandloom::python
