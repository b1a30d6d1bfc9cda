#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace bandloom {

/// The instruction sets that kernels are compiled for.
enum class Isa : uint8_t {
  scalar,  ///< what every CPU has: SSE2 on x86-64, and the same as `neon` on aarch64
  neon,
  avx2,         ///< with FMA and F16C
  avx512,       ///< F, BW, DQ and VL
  avx512_vnni,  ///< also the 8-bit dot product: Cascade Lake and Ice Lake
  avx512_bf16,  ///< also VBMI and BF16: Zen 4, Sapphire Rapids and later
};

std::string_view name_of(Isa isa);

struct CpuInfo {
  std::string name;
  int64_t l1_bytes = 0;  ///< data cache of one core
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;
  int usable_cores = 1;   ///< the lesser of the affinity mask and the cgroup's CPU quota
  std::vector<Isa> isas;  ///< those that this build can run here, best first
};

const CpuInfo& cpu_info();

/// The instruction set of new plans: the last `set_isa`, else BANDLOOM_ISA, else the best.
Isa active_isa();
/// Throws Error if this machine cannot run `isa`.
void set_isa(Isa isa);

std::string_view version();

}  // namespace bandloom
#pragma GCC visibility pop
