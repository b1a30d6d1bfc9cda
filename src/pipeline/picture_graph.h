// Puts the handling of pixels around a model's graph, so that it is fused with the model.
#pragma once

#include "bandloom/upscale.h"
#include "graph/graph.h"
#include "pipeline/geometry.h"

namespace bandloom::pipeline {

/// From one (1, C, H, W) picture to another. Each is u8, or f32 from 0 to 1.
struct Job {
  /// Of 1 or 3 channels, in the model's order.
  PictureShape input;
  Size output_size;
  DType output_dtype = DType::u8;
  /// The picture is an alpha channel, which must stay exact where it is even.
  bool is_alpha = false;
  UpscaleEdge edge = UpscaleEdge::none;
  /// How many pixels of that border to add.
  int64_t margin = 0;

  bool operator==(const Job&) const = default;
};

struct PictureGraph {
  graph::Graph graph;
  /// Of the picture that the model itself gets.
  Size padded;
};

PictureGraph picture_graph(const graph::Graph& model, const ModelGeometry& geometry,
                           const PixelConvention& convention, const Job& job);

}  // namespace bandloom::pipeline
