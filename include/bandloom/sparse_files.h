// Sparse matrices in files. Link `bandloom::formats` for these.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "bandloom/sparse.h"

#pragma GCC visibility push(default)
namespace bandloom {

struct LoadSparseOptions {
  /// Of a tensor in a safetensors file, which may then be a dense one too.
  std::optional<std::string> name = {};
  /// By default, the stored type; f32 for the text formats.
  std::optional<DType> dtype = {};
};

/// Reads what `save_sparse` wrote, Matrix Market or .smtx. The content decides which.
SparseMatrix load_sparse(const std::filesystem::path& path, const LoadSparseOptions& options = {});

/// Writes a safetensors file that loads on any machine. It appears whole or not at all.
void save_sparse(const std::filesystem::path& path, const SparseMatrix& matrix);

}  // namespace bandloom
#pragma GCC visibility pop
