#pragma once

#include <memory>

#include "bandloom/upscale.h"
#include "graph/engine.h"

namespace bandloom::pipeline {

/// A file does not say whether its white is 1 or 255, and the wrong one gives a plausible but worse
/// picture. This tries the model on a tiny one, and warns if the other value is plainly its own.
void check_white(const std::shared_ptr<const graph::Engine>& engine,
                 const PixelConvention& convention);

}  // namespace bandloom::pipeline
