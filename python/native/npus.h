// Sends a call on arrays of the host through the NPU that `bandloom.testing.backend` has chosen.
#pragma once

#include <functional>
#include <vector>

#include "ascend/planners.h"

namespace bandloom::python {

/// Null unless one is chosen.
const ascend::Npu* chosen_npu();

using NpuPlanner = std::function<ascend::Program(const std::vector<detail::InlineLayout>& inputs,
                                                 const detail::InlineLayout& output)>;

/// How the copies of the arrays lie on the device. `pictures` is channels last if the input is.
enum class Packing : uint8_t { contiguous, pictures, same_order };

/// Plans for copies of the views, and returns the plan's explanation. It runs that too, unless
/// `output` has no data.
std::string run_on_npu(const std::vector<detail::InlineConstView>& inputs,
                       const detail::InlineView& output, Packing packing, const NpuPlanner& plan);

}  // namespace bandloom::python
