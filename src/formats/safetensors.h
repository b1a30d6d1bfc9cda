// The safetensors container: 8 bytes of length, a JSON header, and the tensors without a gap.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bandloom/tensor.h"

namespace bandloom::formats {

/// The reference implementation's limit.
inline constexpr int64_t kMaxHeaderBytes = 100'000'000;

using Metadata = std::map<std::string, std::string>;

struct TensorInfo {
  std::string name;
  std::string type;  ///< such as "BF16"
  Dims shape;
  int64_t bytes = 0;
  int64_t offset = 0;  ///< in the file that it was read from
  size_t shard = 0;    ///< which file of a checkpoint that is
};

struct SafetensorsHeader {
  Metadata metadata;
  std::vector<TensorInfo> tensors;  ///< in the order of the file
};

/// Of the floating-point types that we compute with, or f64.
std::optional<DType> float_type(std::string_view type);
std::string type_name(DType float_type);
/// With its size worked out.
TensorInfo tensor_info(std::string name, std::string type, Dims shape);

/// Given the first eight bytes of a file, or all if it is shorter.
bool looks_like_safetensors(std::string_view start);

/// Checks that the tensors fill the file exactly.
SafetensorsHeader read_safetensors_header(std::FILE* file);
/// The tensors' bytes must follow, in this order.
void write_safetensors_header(std::FILE* file, const SafetensorsHeader& header);

/// The tensors that a model.safetensors.index.json lists, each with the name of its file.
std::map<std::string, std::string> read_shard_index(std::string_view json);

}  // namespace bandloom::formats
