// Which Highway targets are built. Include this before any Highway header.
#pragma once

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "Bandloom has kernels for x86-64 and aarch64 only"
#endif

// `Isa::scalar` is the baseline of the architecture. Highway's emulated vectors are slower than
// that, and take GCC longer to compile than all other targets together.
#define HWY_COMPILE_ALL_ATTAINABLE
#ifdef BANDLOOM_BASELINE_ONLY
#define HWY_DISABLED_TARGETS (~(HWY_SSE2 | HWY_NEON_WITHOUT_AES))
#else
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES))
#endif
