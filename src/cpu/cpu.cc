#include "bandloom/cpu.h"

#include "cpu/targets.h"

#include <hwy/detect_targets.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "core/cgroup.h"
#include "core/checks.h"

namespace bandloom {
namespace {

struct IsaEntry {
  Isa isa;
  std::string_view name;
  int64_t built_as;  // the Highway target
};

constexpr std::array<IsaEntry, 6> kIsas{{
    {Isa::avx512_bf16, "avx512_bf16", HWY_AVX3_ZEN4},
    {Isa::avx512_vnni, "avx512_vnni", HWY_AVX3},
    {Isa::avx512, "avx512", HWY_AVX3},
    {Isa::avx2, "avx2", HWY_AVX2},
    {Isa::neon, "neon", HWY_NEON_WITHOUT_AES},
    {Isa::scalar, "scalar", HWY_ARCH_X86 ? HWY_SSE2 : HWY_STATIC_TARGET},
}};

std::string read_cpu_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

// `fallback` is a size that is safe on any recent CPU, for systems that do not tell.
int64_t read_cache_bytes(int wanted_level, int64_t fallback) {
  for (int index = 0;; ++index) {
    const std::string folder = detail::concat("/sys/devices/system/cpu/cpu0/cache/index", index);
    int level = 0;
    std::string type;
    int64_t kibibytes = 0;
    if (!(std::ifstream(folder + "/level") >> level)) return fallback;
    std::ifstream(folder + "/type") >> type;
    std::ifstream(folder + "/size") >> kibibytes;
    if (level == wanted_level && type != "Instruction" && kibibytes > 0) return kibibytes << 10;
  }
}

int count_usable_cores() {
  int cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  // Rounded down: a thread that the quota throttles holds up all the others.
  if (const auto quota = detail::cgroup_cpu_quota(); quota && *quota < cores) {
    cores = static_cast<int>(*quota);
  }
  return std::max(cores, 1);
}

// The features that Highway compiles each target with. Its own test would be the only reason to
// load its library, which needs a newer GCC runtime than a portable wheel may.
bool can_run(Isa isa) {
#if HWY_ARCH_X86
#define BANDLOOM_HAS(feature) (__builtin_cpu_supports(feature) != 0)
  __builtin_cpu_init();
  switch (isa) {
    case Isa::avx512_bf16:
      return can_run(Isa::avx512_vnni) && BANDLOOM_HAS("avx512bf16") &&
             BANDLOOM_HAS("avx512vbmi") && BANDLOOM_HAS("avx512vbmi2") &&
             BANDLOOM_HAS("avx512bitalg") && BANDLOOM_HAS("avx512vpopcntdq") &&
             BANDLOOM_HAS("gfni") && BANDLOOM_HAS("vpclmulqdq");
    case Isa::avx512_vnni:
      return can_run(Isa::avx512) && BANDLOOM_HAS("avx512vnni");
    case Isa::avx512:
      return BANDLOOM_HAS("x86-64-v4");
    case Isa::avx2:
      return BANDLOOM_HAS("x86-64-v3");
    default:
      return isa == Isa::scalar;
  }
#undef BANDLOOM_HAS
#else
  return isa == Isa::neon || isa == Isa::scalar;
#endif
}

CpuInfo describe_cpu() {
  CpuInfo info{.name = read_cpu_name(),
               .l1_bytes = read_cache_bytes(1, 32 << 10),
               .l2_bytes = read_cache_bytes(2, 512 << 10),
               .l3_bytes = read_cache_bytes(3, 8 << 20),
               .usable_cores = count_usable_cores(),
               .isas = {}};
  for (const IsaEntry& entry : kIsas) {
    if ((entry.built_as & (HWY_TARGETS)) != 0 && can_run(entry.isa)) info.isas.push_back(entry.isa);
  }
  return info;
}

Isa runnable_isa(std::string_view name, std::string_view source) {
  std::vector<std::string_view> names;
  for (const Isa isa : cpu_info().isas) {
    if (name_of(isa) == name) return isa;
    names.push_back(name_of(isa));
  }
  detail::fail(source, " is '", name, "'; this machine can run ", names);
}

constexpr int kUnset = -1;
std::atomic<int> chosen_isa{kUnset};

}  // namespace

std::string_view name_of(Isa isa) {
  const auto* entry = std::ranges::find(kIsas, isa, &IsaEntry::isa);
  return entry == kIsas.end() ? "unknown" : entry->name;
}

const CpuInfo& cpu_info() {
  static const CpuInfo info = describe_cpu();
  return info;
}

Isa active_isa() {
  if (chosen_isa.load(std::memory_order_relaxed) == kUnset) {
    const char* name = std::getenv("BANDLOOM_ISA");
    const bool named = name != nullptr && *name != '\0';
    const Isa isa = named ? runnable_isa(name, "BANDLOOM_ISA") : cpu_info().isas.front();
    int unset = kUnset;
    chosen_isa.compare_exchange_strong(unset, static_cast<int>(isa));
  }
  return static_cast<Isa>(chosen_isa.load(std::memory_order_relaxed));
}

void set_isa(Isa isa) {
  chosen_isa = static_cast<int>(runnable_isa(name_of(isa), "isa"));
}

std::string_view version() {
  return BANDLOOM_VERSION;
}

}  // namespace bandloom
