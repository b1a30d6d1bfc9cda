#include "ops/conv/problem.h"

#include <numeric>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"

namespace bandloom::detail {

ConvProblem::ConvProblem(InlineLayout x, const InlineLayout& weight, InlineLayout out,
                         const ConvSettings& options, const EpilogueView& values)
    : input(std::move(x)),
      weight_type(weight.dtype),
      weight_shape(weight.shape),
      output(std::move(out)),
      settings(options) {
  check_layout(input, "x");
  check_matches(output, output.dtype, convolved_shape(input.shape, weight_shape, options), "out");
  const auto taps_per_output = [&](int axis) {
    if (!options.transposed) return weight_shape[2 + axis];
    const int64_t stride = options.stride[axis];
    return ceil_div(weight_shape[2 + axis], stride / std::gcd(stride, options.dilation[axis]));
  };
  epilogue =
      check_product({"x", "weight", input.dtype, weight_type, output.dtype,
                     output.shape[1] * options.shuffle * options.shuffle,
                     input.shape[1] / options.groups * taps_per_output(0) * taps_per_output(1)},
                    values);
}

}  // namespace bandloom::detail
