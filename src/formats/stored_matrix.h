// A sparse matrix as tensors of a safetensors file. docs/sparse.md describes them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bandloom/sparse.h"
#include "formats/safetensors.h"

namespace bandloom::formats {

/// In the metadata of every file that holds such matrices.
inline constexpr const char* kVersionKey = "bandloom_sparse_format_version";
inline constexpr const char* kFormatVersion = "1";

/// Of the matrix in a file that `save_sparse` wrote.
inline constexpr const char* kSingleName = "matrix";

/// A matrix called `name` has tensors called `name:part`. This part is always one of them.
inline constexpr std::string_view kShapeSuffix = ":shape";

/// The tensors that `write_matrix` writes, which can be known before the matrix is packed.
std::vector<TensorInfo> parts_of(const std::string& name, DType dtype, const Dims& shape,
                                 int64_t nonzeros);
void write_matrix(std::FILE* file, const SparseMatrix& matrix);

using FileOf = std::function<std::FILE*(const TensorInfo& part)>;

struct StoredMatrix {
  DType dtype = DType::f32;
  Dims shape;
  std::vector<TensorInfo> parts;  ///< as `parts_of` gives them, with their offsets
  /// It is of the library compressed-tensors, and its parts are its values and its mask.
  bool is_foreign = false;
};

/// Takes the parts of matrix `name` out of `tensors`, and checks their types and shapes.
StoredMatrix take_matrix(std::FILE* file, const std::string& name,
                         std::map<std::string, TensorInfo>& tensors);
/// The same for a layer in the formats sparse-bitmask and sparse-24-bitmask of compressed-tensors.
/// `file_of` gives the file of a tensor, since a layer's may be spread over shards.
inline constexpr std::string_view kBitmaskSuffix = ".bitmask";
StoredMatrix take_foreign_matrix(const FileOf& file_of, const std::string& layer,
                                 std::map<std::string, TensorInfo>& tensors);

/// Checks all the rest.
SparseMatrix read_matrix(const FileOf& file_of, const StoredMatrix& stored,
                         std::optional<DType> dtype);

}  // namespace bandloom::formats
