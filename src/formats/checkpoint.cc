#include "formats/checkpoint.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/checks.h"
#include "formats/text_reader.h"

namespace bandloom::formats {
namespace {

namespace fs = std::filesystem;
using detail::fail;

// The files that hold a folder's model: an index, or else safetensors files.
std::vector<fs::path> model_files(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> indexes;
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    const std::string name = path.filename().string();
    // macOS leaves "._" companions on foreign disks.
    if (name.starts_with('.')) continue;
    if (name.ends_with(".safetensors.index.json")) indexes.push_back(path);
    if (name.ends_with(".safetensors")) files.push_back(path);
  }
  if (error) throw FileError(error.message(), error.value());
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(folder / usual, error)) return {folder / usual};
  }
  if (indexes.size() > 1) fail("it has several indexes of shards; name one of them");
  if (indexes.empty() && files.empty()) fail("it has no .safetensors file");
  std::ranges::sort(files);
  return indexes.empty() ? files : indexes;
}

}  // namespace

bool is_checkpoint(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || path.extension() == ".json") return true;
  // Looking into a pipe would take its first bytes.
  if (!fs::is_regular_file(path, ignored)) return false;
  return reading(path, [&] {
    std::string start(8, ' ');
    start.resize(std::fread(start.data(), 1, start.size(), open_for_reading(path).get()));
    return looks_like_safetensors(start);
  });
}

Checkpoint::Checkpoint(const fs::path& path) {
  std::error_code ignored;
  std::vector<fs::path> files{path};
  if (fs::is_directory(path, ignored)) files = reading(path, [&] { return model_files(path); });
  for (const fs::path& file : files) {
    if (file.extension() == ".json") {
      add_indexed_shards(file);
    } else {
      reading(file, [&] { add_shard(open_for_reading(file), file); });
    }
  }
  reading(path, [&] { join_foreign_matrices(); });
}

Checkpoint::Checkpoint(File file, const fs::path& name) {
  reading(name, [&] {
    add_shard(std::move(file), name);
    join_foreign_matrices();
  });
}

void Checkpoint::add_indexed_shards(const fs::path& index) {
  std::map<std::string, std::string> listed;
  std::set<fs::path> names;
  reading(index, [&] {
    listed = read_shard_index(as_plain_text(read_whole(index, kMaxHeaderBytes)));
    for (const auto& [tensor, shard] : listed) {
      const fs::path name = fs::path(shard).lexically_normal();
      if (name.empty() || name.is_absolute() || *name.begin() == "..") {
        fail("the shard ", shown(shard), " is outside its folder");
      }
      names.insert(name);
    }
  });
  for (const fs::path& name : names) {
    const fs::path path = index.parent_path() / name;
    reading(path, [&] { add_shard(open_for_reading(path), path); });
  }
  reading(index, [&] {
    for (const auto& [tensor, shard] : listed) {
      if (!tensors_.contains(tensor)) fail("tensor ", shown(tensor), " is not in ", shown(shard));
    }
  });
}

void Checkpoint::add_shard(File file, const fs::path& path) {
  SafetensorsHeader header = read_safetensors_header(file.get());
  const auto version = header.metadata.find(kVersionKey);
  const bool is_ours = version != header.metadata.end();
  if (is_ours && version->second != kFormatVersion) {
    fail("it has format version ", shown(version->second), ", and this Bandloom reads version ",
         kFormatVersion);
  }
  std::map<std::string, TensorInfo> rest;
  for (TensorInfo& tensor : header.tensors) {
    tensor.shard = shards_.size();
    rest.emplace(tensor.name, tensor);
  }
  for (const TensorInfo& tensor : header.tensors) {
    if (!tensor.name.ends_with(kShapeSuffix)) continue;
    if (!is_ours) fail("it has a sparse matrix, but its metadata has no ", kVersionKey);
    const std::string name = tensor.name.substr(0, tensor.name.size() - kShapeSuffix.size());
    StoredMatrix stored = take_matrix(file.get(), name, rest);
    add_matrix(name, std::move(stored));
  }
  for (auto& [name, info] : rest) add_tensor({std::move(info), std::nullopt});
  metadata_.merge(header.metadata);
  shards_.push_back({path, std::move(file)});
}

FileOf Checkpoint::files() const {
  return [this](const TensorInfo& part) { return shards_[part.shard].file.get(); };
}

void Checkpoint::join_foreign_matrices() {
  std::map<std::string, TensorInfo> rest;
  std::vector<std::string> layers;
  for (const auto& [name, tensor] : tensors_) {
    if (tensor.sparse) continue;
    rest.emplace(name, tensor.info);
    const std::string layer = name.substr(0, name.rfind('.'));
    if (name.ends_with(kBitmaskSuffix) && tensors_.contains(layer + ".compressed"))
      layers.push_back(layer);
  }
  for (const std::string& layer : layers) {
    // Early releases kept the weight's own name before those of its parts.
    add_matrix(layer.ends_with(".weight") ? layer : layer + ".weight",
               take_foreign_matrix(files(), layer, rest));
  }
  std::erase_if(tensors_, [&](const auto& entry) {
    return !entry.second.sparse && !rest.contains(entry.first);
  });
}

void Checkpoint::add_matrix(const std::string& name, StoredMatrix stored) {
  TensorInfo info{name, type_name(stored.dtype), stored.shape, 0, 0, stored.parts[0].shard};
  for (const TensorInfo& part : stored.parts) info.bytes += part.bytes;
  add_tensor({std::move(info), std::move(stored)});
}

void Checkpoint::add_tensor(Tensor tensor) {
  const std::string name = tensor.info.name;
  if (!tensors_.emplace(name, std::move(tensor)).second) {
    fail("the checkpoint has tensor ", shown(name), " twice");
  }
}

const Checkpoint::Tensor& Checkpoint::at(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) fail("the checkpoint has no tensor ", shown(name));
  return found->second;
}

bool Checkpoint::reads_from(const fs::path& path) const {
  std::error_code ignored;
  return std::ranges::any_of(
      shards_, [&](const Shard& shard) { return fs::equivalent(shard.path, path, ignored); });
}

void Checkpoint::read_dense(const Tensor& tensor, void* data) const {
  const Shard& shard = shards_[tensor.info.shard];
  reading(shard.path,
          [&] { read_at(shard.file.get(), tensor.info.offset, data, tensor.info.bytes); });
}

SparseMatrix Checkpoint::read_sparse(const Tensor& tensor, std::optional<DType> dtype) const {
  const Shard& shard = shards_[tensor.info.shard];
  const TensorInfo& info = tensor.info;
  return with_context(detail::concat("cannot read ", shown(info.name), " of ",
                                     detail::in_quotes(shard.path.string())),
                      [&] {
                        if (tensor.sparse) return read_matrix(files(), *tensor.sparse, dtype);
                        const std::optional<DType> type = float_type(info.type);
                        if (!type || info.shape.size() != 2) {
                          fail("it is ", info.type, " of shape ", info.shape,
                               ", and no floating-point matrix");
                        }
                        const Buffer dense(info.bytes);
                        read_at(shard.file.get(), info.offset, dense.data(), info.bytes);
                        return SparseMatrix::from_dense(
                            {dense.data(), Layout::contiguous(*type, info.shape)}, dtype);
                      });
}

}  // namespace bandloom::formats
