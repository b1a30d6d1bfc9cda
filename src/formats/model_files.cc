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

formats::OnnxModel read_file(const std::filesystem::path& path) {
  return formats::reading(path, [&] {
    return formats::read_onnx(formats::read_whole(path, formats::kMaxOnnxBytes), path);
  });
}

// The copy shares the weights.
std::shared_ptr<const graph::Engine> engine_for(graph::Graph graph, const ModelOptions& options) {
  graph::prepare(graph);
  return std::make_shared<const graph::Engine>(std::move(graph), options);
}

}  // namespace

Model::Model(const std::filesystem::path& path, const ModelOptions& options)
    : file_(std::make_shared<formats::OnnxModel>(read_file(path))) {
  engine_ = detail::with_context("cannot run " + detail::in_quotes(path.string()),
                                 [&] { return engine_for(file_->graph, options); });
}

Model Model::from_bytes(std::string_view bytes, const ModelOptions& options) {
  return detail::with_context("cannot read the model", [&] {
    Model model;
    model.file_ = std::make_shared<formats::OnnxModel>(formats::read_onnx(bytes, {}));
    model.engine_ = engine_for(model.file_->graph, options);
    return model;
  });
}

std::string Model::to_bytes() const {
  return formats::write_onnx(*file_);
}

QuantizeReport quantize(const std::filesystem::path& model, const std::filesystem::path& out,
                        std::span<const std::vector<ConstView>> samples,
                        const QuantizeOptions& options) {
  std::error_code ignored;
  if (std::filesystem::equivalent(model, out, ignored)) {
    detail::fail("cannot write ", detail::in_quotes(out.string()),
                 ": it is the float model, which would be lost");
  }
  formats::OnnxModel loaded = read_file(model);
  formats::reading(model, [&] { graph::prepare(loaded.graph); });
  QuantizeReport report = graph::quantize(loaded.graph, samples, options);
  formats::writing(out, [&] {
    const std::string bytes = formats::write_onnx(loaded);
    formats::write_atomically(
        out, [&](std::FILE* file) { formats::write_all(file, bytes.data(), std::ssize(bytes)); });
  });
  return report;
}

}  // namespace bandloom
