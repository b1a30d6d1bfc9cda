#include "formats/pack_checkpoint.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/checks.h"
#include "core/element.h"
#include "cpu/sparse/compress.h"
#include "formats/checkpoint.h"
#include "formats/model_config.h"

namespace bandloom::formats {
namespace {

namespace fs = std::filesystem;
using detail::fail;

// Not model.safetensors, which other loaders would take for a model with most weights missing.
constexpr const char* kWeightsName = "model.sparse.safetensors";

// The count of non-zeros, if the tensor is to be stored as sparse.
std::optional<int64_t> sparse_count(const Checkpoint& checkpoint, const Checkpoint::Tensor& tensor,
                                    double min_sparsity) {
  if (tensor.sparse) return checkpoint.read_sparse(tensor).nonzero_count();
  const TensorInfo& info = tensor.info;
  const std::optional<DType> dtype = float_type(info.type);
  if (!dtype || !detail::is_narrow_float(*dtype) || info.shape.size() != 2 || info.bytes == 0) {
    return std::nullopt;
  }
  const Buffer data(info.bytes);
  checkpoint.read_dense(tensor, data.data());
  const ConstView dense{data.data(), Layout::contiguous(*dtype, info.shape)};
  const int64_t count = detail::count_nonzeros(dense);
  const auto elements = static_cast<double>(dense.layout.element_count());
  // Pruning to a share rounds to a whole number of zeros.
  if (elements - static_cast<double>(count) + 0.5 < min_sparsity * elements) return std::nullopt;
  return count;
}

// The header comes first and has every size, so each matrix is read twice.
PackedCheckpoint write_weights(const Checkpoint& checkpoint, const fs::path& path,
                               const fs::path& shown_path, double min_sparsity) {
  PackedCheckpoint result;
  SafetensorsHeader header{checkpoint.metadata(), {}};
  header.metadata[kVersionKey] = kFormatVersion;
  std::vector<bool> packs;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    const TensorInfo& info = tensor.info;
    const std::optional<int64_t> count = sparse_count(checkpoint, tensor, min_sparsity);
    packs.push_back(count.has_value());
    for (const TensorInfo& part :
         count ? parts_of(name, *float_type(info.type), info.shape, *count) : std::vector{info}) {
      header.tensors.push_back(part);
      result.bytes_after += part.bytes;
    }
    result.bytes_before += info.bytes;
  }
  result.tensors = std::ssize(packs);
  result.packed_tensors = std::ranges::count(packs, true);
  writing(shown_path, [&] {
    write_atomically(path, [&](std::FILE* file) {
      write_safetensors_header(file, header);
      auto is_packed = packs.begin();
      for (const auto& [name, tensor] : checkpoint.tensors()) {
        if (*is_packed++) {
          write_matrix(file, checkpoint.read_sparse(tensor));
        } else {
          const Buffer data(tensor.info.bytes);
          checkpoint.read_dense(tensor, data.data());
          write_all(file, data.data(), tensor.info.bytes);
        }
      }
    });
  });
  return result;
}

// All but other weights: the configuration, the tokenizer, the model card and the licence.
void copy_side_files(const fs::path& from, const fs::path& to) {
  constexpr std::array<std::string_view, 14> kWeights{
      ".safetensors", ".bin",  ".pt",        ".pth",  ".ckpt",   ".h5",  ".msgpack",
      ".ot",          ".onnx", ".onnx_data", ".gguf", ".tflite", ".npz", ".index.json"};
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const std::string name = entry.path().filename().string();
    const bool has_weights =
        std::ranges::any_of(kWeights, [&](std::string_view end) { return name.ends_with(end); });
    if (!has_weights && entry.is_regular_file() && !name.starts_with('.'))
      fs::copy_file(entry.path(), to / name);
  }
}

}  // namespace

PackedCheckpoint pack_checkpoint(const fs::path& in, const fs::path& out, double min_sparsity) {
  const fs::path source = fs::is_directory(in) ? in : fs::absolute(in).parent_path();
  const bool has_folder = fs::is_directory(in) || in.extension() == ".json";
  const auto config = has_folder ? config_without_compression(source) : std::nullopt;
  const Checkpoint checkpoint(in);
  if (!has_folder || out.extension() == ".safetensors") {
    if (checkpoint.reads_from(out))
      fail("cannot write ", detail::in_quotes(out.string()), ": it is the input");
    return write_weights(checkpoint, out, out, min_sparsity);
  }
  const fs::path folder = fs::weakly_canonical(fs::absolute(out) / "." / "x").parent_path();
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    fail("cannot write ", detail::in_quotes(out.string()),
         ": it exists, and is not an empty folder");
  }
  // The long part goes to a file that has no name until it is whole. The folder is then filled
  // under another name, so that it too appears whole or not at all.
  const fs::path weights = temporary_beside(folder);
  const fs::path staging = temporary_beside(folder);
  try {
    const PackedCheckpoint result = write_weights(checkpoint, weights, out, min_sparsity);
    fs::create_directory(staging);
    fs::rename(weights, staging / kWeightsName);
    copy_side_files(source, staging);
    if (config)
      write_atomically(staging / "config.json", [&](std::FILE* file) {
        write_all(file, config->data(), std::ssize(*config));
      });
    fs::rename(staging, folder);
    return result;
  } catch (...) {
    std::error_code ignored;
    fs::remove(weights, ignored);
    fs::remove_all(staging, ignored);
    throw;
  }
}

}  // namespace bandloom::formats
