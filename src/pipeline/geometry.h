// What a graph does to the size of a picture, found by inferring its shapes.
#pragma once

#include "graph/engine.h"
#include "pipeline/rows.h"

namespace bandloom::pipeline {

struct ModelGeometry {
  /// The engine must outlive it. Throws Error unless the graph takes one picture of 1 or 3
  /// channels, and gives one like it.
  explicit ModelGeometry(const graph::Engine& engine);

  /// The least size from `least` up that the model takes. Throws Error if there is none.
  Size size_that_fits(Size least) const;
  /// The least border from `least` up that makes up for what the model loses.
  int64_t margin_from(int64_t least) const;
  /// Of the model's input, for one picture.
  Dims input_shape(Size size) const;

  int64_t channels = 0;
  bool takes_channels_last = false;
  bool gives_channels_last = false;
  double scale = 0;
  /// The output pixels that a model without padding lacks, on both sides together.
  int64_t lost = 0;
  /// 0 for a side that is free.
  Size fixed;

 private:
  Size allowed_from(Size least) const;
  Dims output_shape(Size size) const;
  Size output_size(Size size) const;
  void measure();
  bool is_as_expected(Size input, Size output) const;

  const graph::Engine& engine_;
};

}  // namespace bandloom::pipeline
