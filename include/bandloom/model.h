// Runs an ONNX model, fused and in cache. Loading one needs the target `bandloom::formats`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bandloom/executor.h"
#include "bandloom/option_names.h"
#include "bandloom/tensor.h"

namespace bandloom::formats {
struct OnnxModel;
}
namespace bandloom::graph {
class Engine;
struct Program;
}  // namespace bandloom::graph

#pragma GCC visibility push(default)
namespace bandloom {

/// The least precision that a layer may have. The quantised layers of a file are quantised under
/// each; `int8` only insists that there are some. The CPU runs `f16` as `f32`.
enum class Precision : uint8_t { f32, bf16, int8, f16 };

struct ModelOptions {
  Precision precision = Precision::f32;
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
};

inline constexpr int64_t kAnySize = -1;

/// An input or an output.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  /// With `kAnySize` where any will do. Empty if the file gives no rank.
  std::optional<Dims> shape = {};
  /// Of an input that is a batch of pictures: 1 or 3.
  std::optional<int> channel_axis = {};
};

/// A model compiled for the shapes of its inputs. Immutable, cheap to copy, and safe to run from
/// several threads with a workspace each.
class ModelPlan {
 public:
  /// Contiguous ones; the views of a run may have other strides.
  const std::vector<Layout>& outputs() const;
  /// The bytes that `run` needs, at any alignment.
  size_t workspace_size() const;
  int max_workers() const;
  /// The stages, their layers, tiles and memory.
  std::string explain() const;

  /// The views have the planned types and shapes, and any strides.
  void run(std::span<const ConstView> inputs, std::span<const View> outputs,
           std::span<std::byte> workspace, Executor& executor = default_executor()) const;
  /// Runs a few times, and explains with the best time of each stage.
  std::string profile(std::span<const ConstView> inputs) const;

 private:
  friend class Model;
  explicit ModelPlan(std::shared_ptr<const graph::Program> program);
  std::shared_ptr<const graph::Program> program_;
};

/// Cheap to copy, and safe to share between threads.
class Model {
 public:
  explicit Model(const std::filesystem::path& path, const ModelOptions& options = {});
  /// Of a file that has no external data.
  static Model from_bytes(std::string_view bytes, const ModelOptions& options = {});
  /// A file for `from_bytes`, external data included.
  std::string to_bytes() const;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  Precision precision() const;

  /// Recent plans are cached. An input's data is read only if it decides a shape, as the scales of
  /// a Resize do; the plan then holds for those values alone.
  ModelPlan plan(std::span<const ConstView> inputs) const;
  /// `outputs` have the types and shapes of `plan(inputs).outputs()`.
  void run(std::span<const ConstView> inputs, std::span<const View> outputs) const;

 private:
  friend class Upscaler;
  friend const graph::Engine& engine_of(const Model& model) { return *model.engine_; }
  Model() = default;

  std::shared_ptr<const formats::OnnxModel> file_;
  std::shared_ptr<const graph::Engine> engine_;
};

/// The operators of ONNX's own domain that a model may have.
std::vector<std::string> supported_operators();

}  // namespace bandloom
#pragma GCC visibility pop
