// What an `Upscaler` holds: a model, and its programs for recent pictures.
#pragma once

#include <atomic>
#include <memory>

#include "core/recent.h"
#include "graph/engine.h"
#include "pipeline/picture_graph.h"

namespace bandloom::pipeline {

class PictureModel {
 public:
  PictureModel(std::shared_ptr<const graph::Engine> engine, const PixelConvention& convention,
               bool has_restorer = false);

  static const std::shared_ptr<const PictureModel>& of(const Upscaler& upscaler) {
    return upscaler.model_;
  }

  double scale() const { return geometry_.scale; }
  Precision precision() const { return engine_->precision(); }
  bool is_bgr() const { return convention_.bgr; }
  /// Whether a built-in restoring model of its scale takes its place for a damaged picture.
  bool has_restorer() const { return has_restorer_; }
  /// The most of a picture that one run takes.
  Size tile_for(Size picture) const;
  /// Only the first call says anything.
  void warn_of_tiles(Size tile) const;

  /// To be run in slabs. The job's margin is filled in.
  std::shared_ptr<const graph::Program> program_for(Job job, int max_workers) const;
  std::shared_ptr<const graph::GpuProgram> gpu_program_for(Job job, const gpu::Gpu& gpu) const;

 private:
  /// `compile` takes the graph, and returns a program for `machine`.
  template <class Machine, class Compile>
  auto kept_program(Job job, const Machine& machine, uint64_t machine_hash, int max_workers,
                    const Compile& compile) const;
  int64_t reach(int max_workers) const;

  std::shared_ptr<const graph::Engine> engine_;
  PixelConvention convention_;
  ModelGeometry geometry_;
  bool has_restorer_;
  mutable detail::Recent programs_;
  mutable std::atomic<bool> has_warned_{false};
};

/// The checks of `Upscaler::run`.
void check_pictures(const Upscaler& upscaler, const ConstView& image, const View& output,
                    const UpscaleOptions& options);

}  // namespace bandloom::pipeline
