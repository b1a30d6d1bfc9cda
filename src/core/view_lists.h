#pragma once

#include <span>
#include <vector>

#include "core/checks.h"

namespace bandloom::detail {

/// The views have the types and shapes of a model's plan, and no output shares a byte with another
/// view.
inline void check_views(const std::vector<Layout>& inputs, const std::vector<Layout>& outputs,
                        std::span<const ConstView> in, std::span<const View> out) {
  if (in.size() != inputs.size() || out.size() != outputs.size()) {
    fail("the model has ", inputs.size(), " inputs and ", outputs.size(), " outputs, but ",
         in.size(), " and ", out.size(), " were given");
  }
  for (size_t i = 0; i < in.size(); ++i)
    check_matches(in[i].layout, inputs[i].dtype, inputs[i].shape, "an input");
  for (size_t i = 0; i < out.size(); ++i) {
    check_matches(out[i].layout, outputs[i].dtype, outputs[i].shape, "out");
    check_output(out[i]);
    for (const ConstView& input : in) check_disjoint(input, out[i]);
    for (size_t j = 0; j < i; ++j) check_disjoint(out[j], out[i], "another output");
  }
}

}  // namespace bandloom::detail
