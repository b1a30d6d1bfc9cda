// Reads a ModelProto.
#include "core/warnings.h"
#include "formats/onnx.h"
#include "formats/onnx_fields.h"
#include "formats/onnx_messages.h"

namespace bandloom::formats {
namespace {

using detail::fail;

constexpr std::string_view kHowToConvert =
    "; `bandloom convert MODEL OUT.onnx` makes ONNX of an upscaler's weights";

// Files that are often taken for a model.
void refuse_other_formats(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer, not the model itself");
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02")) {
    fail("it is a torch checkpoint or a zip archive, not ONNX", kHowToConvert);
  }
  if (bytes.size() > 10 && bytes.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6)) {
    fail("it is a safetensors file, which has no graph", kHowToConvert);
  }
}

}  // namespace

OnnxModel read_onnx(std::string_view bytes, const Source& source) {
  namespace f = field::model;
  refuse_other_formats(bytes);
  OnnxModel model;
  if (!last_of(bytes, f::graph)) fail("it has no graph, so it is truncated or not an ONNX file");
  for (const std::string_view opset : all_of(bytes, f::opset_import)) {
    model.opsets[domain_of(opset, field::entry::key)] = integer_of(opset, field::entry::value, 0);
  }
  if (model.opsets.empty()) fail("it names no opset, so it may be truncated");
  // A model of custom operators alone needs none.
  const int64_t opset = model.opsets.try_emplace("", kLeastOpset).first->second;
  if (opset < kLeastOpset) fail("its opset is ", opset, "; it must be ", kLeastOpset, " or later");
  for (const std::string_view entry : all_of(bytes, f::metadata_props)) {
    model.metadata[text_of(entry, field::entry::key)] = text_of(entry, field::entry::value);
  }
  read_onnx_graph(model, bytes, source);
  const auto keeps_size = model.metadata.find("bandloom.keeps_size");
  model.graph.keeps_size = keeps_size != model.metadata.end() && keeps_size->second == "1";
  if (opset > kLatestOpset) {
    detail::warn(detail::concat("the model's opset is ", opset,
                                ", and the latest that is known is ", kLatestOpset,
                                "; its operators are taken to mean what they did then"));
  }
  return model;
}

}  // namespace bandloom::formats
