// Which Highway targets are built. Include this before any Highway header.
#pragma once

// Highway's fallback under GCC is one lane wide, which permutes and transposes cannot use. Its
// emulated 128-bit vectors are used instead; the tests run every kernel on them.
#define HWY_BROKEN_EMU128 0
#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_AVX2 | HWY_NEON_WITHOUT_AES | HWY_EMU128))
