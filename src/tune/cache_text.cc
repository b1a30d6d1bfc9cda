#include "tune/cache_text.h"

#include <nlohmann/json.hpp>

#include "bandloom/cpu.h"
#include "core/checks.h"

namespace bandloom::detail {
namespace {

constexpr std::string_view kTuningFormat = "bandloom tuning";
constexpr int kTuningVersion = 1;

const nlohmann::json& member(const nlohmann::json& object, const char* name) {
  static const nlohmann::json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

}  // namespace

std::string cpu_signature() {
  const CpuInfo& cpu = cpu_info();
  return concat(cpu.name, ", ", name_of(cpu.isas.front()), ", caches of ", cpu.l1_bytes >> 10, ' ',
                cpu.l2_bytes >> 10, ' ', cpu.l3_bytes >> 10, " KiB");
}

Tuning parse_tuning(std::string_view text) {
  const auto file = nlohmann::json::parse(text, nullptr, false);
  if (file.is_discarded()) fail("it is damaged, or is not JSON");
  const nlohmann::json& version = member(file, "version");
  if (member(file, "format") != kTuningFormat || !version.is_number_unsigned()) {
    fail("it is not a tuning cache of Bandloom's");
  }
  if (version != kTuningVersion) {
    fail("it has version ", version.dump(), ", and this release reads ", kTuningVersion);
  }
  const nlohmann::json& cpu = member(file, "cpu");
  const nlohmann::json& problems = member(file, "problems");
  if (!cpu.is_string() || !problems.is_object()) fail("it is damaged");
  if (cpu != cpu_signature()) fail("it is for another CPU, ", shown(cpu.get<std::string>()));
  Tuning tuning;
  for (const auto& [problem, picks] : problems.items()) {
    if (!picks.is_object()) fail("it is damaged");
    for (const auto& [knob, value] : picks.items()) {
      if (!value.is_string()) fail("it is damaged");
      tuning[problem][knob] = value.get<std::string>();
    }
  }
  return tuning;
}

std::string format_tuning(const Tuning& tuning) {
  nlohmann::json problems = nlohmann::json::object();
  for (const auto& [problem, picks] : tuning) {
    for (const auto& [knob, value] : picks) problems[problem][knob] = value;
  }
  const nlohmann::json file{{"format", kTuningFormat},
                            {"version", kTuningVersion},
                            {"cpu", cpu_signature()},
                            {"problems", problems}};
  return file.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace bandloom::detail
