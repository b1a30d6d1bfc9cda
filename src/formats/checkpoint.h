// Named tensors, dense or sparse, in one safetensors file or in the shards of a model.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/sparse.h"
#include "formats/files.h"
#include "formats/safetensors.h"
#include "formats/stored_matrix.h"

namespace bandloom::formats {

/// Holds the headers alone, and reads a tensor when asked. For one thread at a time.
class Checkpoint {
 public:
  struct Tensor {
    /// Of a sparse one, as if it were dense; `bytes` is what it takes in the file.
    TensorInfo info;
    std::optional<StoredMatrix> sparse;
  };

  /// A safetensors file, an index of shards, or a folder that has either.
  explicit Checkpoint(const std::filesystem::path& path);
  /// `name` is for errors.
  Checkpoint(File file, const std::filesystem::path& name);

  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  const std::map<std::string, Tensor>& tensors() const { return tensors_; }
  const Tensor& at(const std::string& name) const;
  /// Of all shards together.
  const Metadata& metadata() const { return metadata_; }
  bool reads_from(const std::filesystem::path& path) const;

  /// Into `info.bytes` of memory.
  void read_dense(const Tensor& tensor, void* data) const;
  /// A dense one is packed.
  SparseMatrix read_sparse(const Tensor& tensor, std::optional<DType> dtype = {}) const;

 private:
  struct Shard {
    std::filesystem::path path;
    File file;
  };

  void add_shard(File file, const std::filesystem::path& path);
  void add_indexed_shards(const std::filesystem::path& index);
  void join_foreign_matrices();
  void add_matrix(const std::string& name, StoredMatrix stored);
  void add_tensor(Tensor tensor);
  FileOf files() const;

  std::vector<Shard> shards_;
  std::map<std::string, Tensor> tensors_;
  Metadata metadata_;
};

/// Whether `Checkpoint` is what reads this, and not a reader of text.
bool is_checkpoint(const std::filesystem::path& path);

}  // namespace bandloom::formats
