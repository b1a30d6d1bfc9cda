#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/dtypes.h"
#include "core/element.h"
#include "formats/files.h"
#include "formats/text_reader.h"

namespace bandloom::formats {
namespace {

static_assert(std::endian::native == std::endian::little,
              "tensors are read and written as they are");

using detail::fail;
using Json = nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr const char* kMetadataKey = "__metadata__";

int64_t bits_of(const TensorInfo& tensor) {
  static const std::map<std::string_view, int64_t> bits{
      {"F4", 4},          {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},    {"U8", 8},
      {"I8", 8},          {"F8_E5M2", 8}, {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8},
      {"F8_E5M2FNUZ", 8}, {"I16", 16},    {"U16", 16},    {"F16", 16},    {"BF16", 16},
      {"I32", 32},        {"U32", 32},    {"F32", 32},    {"C64", 64},    {"F64", 64},
      {"I64", 64},        {"U64", 64}};
  const auto found = bits.find(tensor.type);
  if (found == bits.end()) {
    fail("tensor ", shown(tensor.name), " has the unknown type ", shown(tensor.type));
  }
  return found->second;
}

Json parse_object(std::string_view text, std::string_view what) {
  // Nothing that we read is deep, and a deep document takes far more memory than its text.
  constexpr int kMaxDepth = 16;
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) fail(what, " is nested too deeply");
    return true;
  };
  Json json = Json::parse(text, limit_depth, false);
  if (!json.is_object()) fail(what, " is not a valid JSON object");
  return json;
}

std::optional<Dims> sizes_at(const Json& entry, const char* key) {
  if (!entry.contains(key) || !entry[key].is_array()) return std::nullopt;
  Dims sizes;
  for (const Json& size : entry[key]) {
    if (!size.is_number_unsigned() || size.get<int64_t>() < 0) return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

TensorInfo read_entry(const std::string& name, const Json& entry) {
  const std::optional<Dims> shape = sizes_at(entry, "shape");
  const std::optional<Dims> offsets = sizes_at(entry, "data_offsets");
  if (!shape || !offsets || offsets->size() != 2 || !entry.contains("dtype") ||
      !entry["dtype"].is_string()) {
    fail("tensor ", shown(name), " lacks a valid dtype, shape or data_offsets");
  }
  TensorInfo tensor = tensor_info(name, entry["dtype"].get<std::string>(), *shape);
  tensor.offset = offsets->front();
  if (offsets->back() - offsets->front() != tensor.bytes) {
    fail("tensor ", shown(name), " has the offsets ", *offsets, ", but its shape and type need ",
         tensor.bytes, " bytes");
  }
  return tensor;
}

Metadata read_strings(const Json& object, std::string_view what) {
  const auto is_string = [](const Json& value) { return value.is_string(); };
  if (!object.is_object() || !std::all_of(object.begin(), object.end(), is_string)) {
    fail(what, " must map names to strings");
  }
  return object.get<Metadata>();
}

}  // namespace

std::optional<DType> float_type(std::string_view type) {
  const auto* found =
      std::ranges::find(detail::kDTypes, type, &detail::DTypeFacts::safetensors_name);
  if (found == detail::kDTypes.end() || detail::is_integer(found->dtype)) return std::nullopt;
  return found->dtype;
}

std::string type_name(DType float_type) {
  return std::string(detail::facts_of(float_type).safetensors_name);
}

TensorInfo tensor_info(std::string name, std::string type, Dims shape) {
  TensorInfo tensor{std::move(name), std::move(type), std::move(shape)};
  int64_t bits = bits_of(tensor);
  for (const int64_t size : tensor.shape) {
    if (__builtin_mul_overflow(bits, size, &bits)) {
      fail("tensor ", shown(tensor.name), " is too large, with shape ", tensor.shape);
    }
  }
  tensor.bytes = bits / 8 + (bits % 8 != 0 ? 1 : 0);
  return tensor;
}

bool looks_like_safetensors(std::string_view start) {
  // No text has these zeros, which are the top of the header's length.
  return std::ssize(start) >= kLengthBytes && start[5] == 0 && start[6] == 0 && start[7] == 0;
}

SafetensorsHeader read_safetensors_header(std::FILE* file) {
  const int64_t size = file_size(file);
  uint64_t length = 0;
  if (size < kLengthBytes) fail("it has only ", size, " bytes, so it is no safetensors file");
  read_at(file, 0, &length, kLengthBytes);
  if (length > kMaxHeaderBytes) {
    fail("it is no safetensors file, or its header is over the limit of ", kMaxHeaderBytes,
         " bytes");
  }
  const int64_t start = kLengthBytes + static_cast<int64_t>(length);
  if (start > size) fail("it is truncated: it ends inside its header");
  std::string text(length, ' ');
  read_at(file, kLengthBytes, text.data(), std::ssize(text));

  SafetensorsHeader header;
  const Json json = parse_object(text, "its header");
  for (const auto& [name, entry] : json.items()) {
    if (name != kMetadataKey) {
      header.tensors.push_back(read_entry(name, entry));
    } else if (!entry.is_null()) {
      header.metadata = read_strings(entry, "its metadata");
    }
  }
  std::ranges::sort(header.tensors, {}, [](const TensorInfo& tensor) {
    return std::pair(tensor.offset, tensor.bytes);
  });
  int64_t end = start;
  for (TensorInfo& tensor : header.tensors) {
    if (tensor.offset != end - start) {
      fail("tensor ", shown(tensor.name), " overlaps another, or follows a gap");
    }
    if (tensor.bytes > size - end) fail("it is truncated: it ends inside ", shown(tensor.name));
    tensor.offset = end;
    end += tensor.bytes;
  }
  if (end != size) fail("it has ", size - end, " bytes after its last tensor");
  return header;
}

void write_safetensors_header(std::FILE* file, const SafetensorsHeader& header) {
  Json json = Json::object();
  json[kMetadataKey] = header.metadata;
  int64_t offset = 0;
  for (const TensorInfo& tensor : header.tensors) {
    if (json.contains(tensor.name)) fail("two tensors would be named ", shown(tensor.name));
    json[tensor.name] = {{"dtype", tensor.type},
                         {"shape", tensor.shape},
                         {"data_offsets", {offset, offset + tensor.bytes}}};
    offset += tensor.bytes;
  }
  std::string text = json.dump();
  const int64_t length = detail::round_up(std::ssize(text), kLengthBytes);
  if (length > kMaxHeaderBytes) fail("its header would be over ", kMaxHeaderBytes, " bytes");
  text.resize(length, ' ');
  write_all(file, &length, kLengthBytes);
  write_all(file, text.data(), length);
}

std::map<std::string, std::string> read_shard_index(std::string_view json) {
  const Json index = parse_object(json, "it");
  if (!index.contains("weight_map")) fail("it has no weight_map, so it is no index of shards");
  return read_strings(index["weight_map"], "its weight_map");
}

}  // namespace bandloom::formats
