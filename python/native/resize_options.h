#pragma once

#include "arguments.h"

namespace bandloom::python {

/// None if it is absent.
nb::handle keyword(const nb::dict& keywords, const char* name);

InterpolateOptions interpolate_options(nb::handle size, nb::handle scale_factor, nb::handle mode,
                                       nb::handle align_corners, nb::handle recompute_scale_factor,
                                       nb::handle antialias);
/// For an input of `rank` dimensions.
ResizeOptions resize_options(const nb::dict& keywords, int rank);
PreprocessOptions preprocess_options(const nb::dict& keywords);

}  // namespace bandloom::python
