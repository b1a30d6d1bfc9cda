#include "cpu/core_rates.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace bandloom::detail {
namespace {

constexpr unsigned kZen3And4 = 0x19;

// 0 for another maker's.
unsigned amd_family() {
#ifdef __x86_64__
  unsigned signature = 0;
  unsigned unused = 0;
  __builtin_cpu_init();
  if (__builtin_cpu_is("amd") && __get_cpuid(1, &signature, &unused, &unused, &unused) != 0) {
    return (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
  }
#endif
  return 0;
}

}  // namespace

CoreRates core_rates(Isa isa) {
  static const unsigned family = amd_family();
  if (family == 0 || family > kZen3And4 || isa < Isa::avx2) return {};
  const bool is_zen4 = cpu_info().isas.front() != Isa::avx2;
  if (!is_zen4) return {.permute = 2};
  return isa == Isa::avx2 ? CoreRates() : CoreRates{.multiply_add = 1, .load = 1};
}

}  // namespace bandloom::detail
