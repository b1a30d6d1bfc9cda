// What an `Upscaler` holds: a model, and its programs for recent pictures.
#pragma once

#include <memory>

#include "core/recent.h"
#include "graph/engine.h"
#include "pipeline/picture_graph.h"

namespace bandloom::pipeline {

class PictureModel {
 public:
  PictureModel(std::shared_ptr<const graph::Engine> engine, const PixelConvention& convention);

  static const PictureModel& of(const Upscaler& upscaler) { return *upscaler.model_; }

  double scale() const { return geometry_.scale; }
  Precision precision() const { return engine_->precision(); }
  bool is_bgr() const { return convention_.bgr; }

  /// To be run in slabs. The job's margin is filled in.
  std::shared_ptr<const graph::Program> program_for(Job job, int max_workers) const;

 private:
  int64_t reach(int max_workers) const;

  std::shared_ptr<const graph::Engine> engine_;
  PixelConvention convention_;
  ModelGeometry geometry_;
  mutable detail::Recent programs_;
};

}  // namespace bandloom::pipeline
