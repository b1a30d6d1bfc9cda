#pragma once

#include <memory>

#include "pipeline/picture_model.h"

namespace bandloom::pipeline {

/// The restoring model of a scale from 1 to 4, at a strength in hundredths.
std::shared_ptr<const PictureModel> restorer(int scale, int strength, Precision precision);

}  // namespace bandloom::pipeline
