// What torch's arguments mean. The bindings and `bandloom.torch` have their checks from here.
#pragma once

#include "bandloom/interpolate.h"
#include "core/views.h"

namespace bandloom::detail {

using Factors = InlineVector<double, 4>;

/// Fills default options as `to_resize_options` would, with `size` and `scale_factor` in place of
/// those in `options`.
void describe_interpolation(const Shape& input_shape, const Shape& size,
                            const Factors& scale_factor, const InterpolateOptions& options,
                            ResizeOptions& result);

}  // namespace bandloom::detail
