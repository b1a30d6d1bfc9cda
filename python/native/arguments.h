// From Python's arguments to options. A wrong one gets an error that names it.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "bandloom/bandloom.h"

namespace bandloom::python {

namespace nb = nanobind;

int64_t as_integer(nb::handle value, std::string_view name);
double as_real(nb::handle value, std::string_view name);
bool as_flag(nb::handle value, std::string_view name);
/// Valid while `value` lives.
std::string_view as_text(nb::handle value, std::string_view name);

/// None gives no entries, and a scalar one.
Dims as_integers(nb::handle value, std::string_view name);
std::vector<double> as_reals(nb::handle value, std::string_view name);

/// Of what `os.fsencode` gives.
std::filesystem::path as_path(const nb::bytes& encoded);

ShuffleOrder as_shuffle_order(nb::handle value, std::string_view name);

InterpolateOptions interpolate_options(nb::handle size, nb::handle scale_factor, nb::handle mode,
                                       nb::handle align_corners, nb::handle recompute_scale_factor,
                                       nb::handle antialias);
/// For an input of `rank` dimensions.
ResizeOptions resize_options(const nb::dict& keywords, int rank);
PreprocessOptions preprocess_options(const nb::dict& keywords);

}  // namespace bandloom::python
