// The public functions of models that read or write a file.
#include <utility>

#include "bandloom/model.h"
#include "bandloom/quantize.h"
#include "formats/files.h"
#include "formats/onnx.h"
#include "graph/engine.h"
#include "graph/quantize/quantize.h"

namespace bandloom {
namespace {

formats::OnnxModel prepared(std::string_view bytes, const formats::Source& source) {
  formats::OnnxModel model = formats::read_onnx(bytes, source);
  graph::prepare(model.graph);
  return model;
}

formats::OnnxModel load(const std::filesystem::path& path) {
  return formats::reading(
      path, [&] { return prepared(formats::read_whole(path, formats::kMaxOnnxBytes), path); });
}

}  // namespace

Model::Model(const std::filesystem::path& path, const ModelOptions& options) {
  graph::Graph graph = load(path).graph;
  engine_ = detail::with_context("cannot run '" + path.string() + "'", [&] {
    return std::make_shared<const graph::Engine>(std::move(graph), options);
  });
}

Model Model::from_bytes(std::string_view bytes, const ModelOptions& options) {
  return detail::with_context("cannot read the model", [&] {
    return Model(std::make_shared<const graph::Engine>(prepared(bytes, {}).graph, options));
  });
}

QuantizeReport quantize(const std::filesystem::path& model, const std::filesystem::path& out,
                        std::span<const std::vector<ConstView>> samples,
                        const QuantizeOptions& options) {
  std::error_code ignored;
  if (std::filesystem::equivalent(model, out, ignored)) {
    detail::fail("cannot write '", out.string(), "': it is the float model, which would be lost");
  }
  formats::OnnxModel loaded = load(model);
  QuantizeReport report = graph::quantize(loaded.graph, samples, options);
  formats::writing(out, [&] {
    const std::string bytes = formats::write_onnx(loaded);
    formats::write_atomically(
        out, [&](std::FILE* file) { formats::write_all(file, bytes.data(), std::ssize(bytes)); });
  });
  return report;
}

}  // namespace bandloom
