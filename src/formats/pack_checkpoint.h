#pragma once

#include <cstdint>
#include <filesystem>

namespace bandloom::formats {

/// Below this share of zeros, packing saves too little to be worth it.
inline constexpr double kDefaultMinSparsity = 0.3;

struct PackedCheckpoint {
  int64_t tensors = 0;
  int64_t packed_tensors = 0;
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
};

/// Copies a checkpoint one tensor at a time, and stores as sparse each f32, f16 or bf16 matrix that
/// has at least `min_sparsity` zeros. If `in` is a folder or an index, and `out` does not end in
/// .safetensors, `out` is a new folder, which also gets the configuration and the tokenizer.
PackedCheckpoint pack_checkpoint(const std::filesystem::path& in, const std::filesystem::path& out,
                                 double min_sparsity);

}  // namespace bandloom::formats
