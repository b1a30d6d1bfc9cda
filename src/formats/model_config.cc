#include "formats/model_config.h"

#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "formats/safetensors.h"
#include "formats/text_reader.h"

namespace bandloom::formats {
namespace {

using Config = nlohmann::ordered_json;

std::string text_at(const Config& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

void check_is_only_sparse(const Config& described) {
  const auto has = [&](const char* key) {
    return described.contains(key) && !described[key].empty();
  };
  if (has("config_groups") || has("kv_cache_scheme")) {
    detail::fail("the model is quantised by compressed-tensors, in the format ",
                 shown(text_at(described, "format")), "; only unquantised sparse weights are read");
  }
  if (has("transform_config"))
    detail::fail("the model's layers are rotated by its transform_config, which is not read");
}

}  // namespace

std::optional<std::string> without_compression(std::string_view text) {
  const auto limit_depth = [](int depth, Config::parse_event_t, Config&) {
    if (depth > 64) detail::fail("it is nested more than 64 deep");
    return true;
  };
  Config config = Config::parse(text, limit_depth, false);
  // Python also writes what is not JSON, such as Infinity. That matters only in this case.
  if (config.is_discarded() && text.find("compressed-tensors") != std::string_view::npos)
    detail::fail("it is not strict JSON, so it cannot show whether the model is quantised");
  bool has_changed = false;
  for (const char* key : {"quantization_config", "compression_config"}) {
    if (!config.contains(key)) continue;
    if (text_at(config[key], "quant_method") != "compressed-tensors" &&
        !config[key].contains("sparsity_config"))
      continue;
    check_is_only_sparse(config[key]);
    has_changed = config.erase(key) > 0;
  }
  return has_changed ? std::optional(config.dump(2) + '\n') : std::nullopt;
}

std::optional<std::string> config_without_compression(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "config.json";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  return reading(
      path, [&] { return without_compression(as_plain_text(read_whole(path, kMaxHeaderBytes))); });
}

}  // namespace bandloom::formats
