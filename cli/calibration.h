// Inputs for a model, from a folder of pictures.
#pragma once

#include <filesystem>
#include <vector>

#include "bandloom/upscale.h"
#include "graph/constant.h"

namespace bandloom::cli {

/// A bounded number, spread over the pictures. A model of one channel gets their luma. A file that
/// cannot be read is named on standard error, and left out.
std::vector<graph::ConstantPtr> calibration_crops(const std::filesystem::path& folder,
                                                  const Port& input,
                                                  const PixelConvention& convention);

}  // namespace bandloom::cli
