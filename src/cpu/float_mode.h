#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include <cstdint>

namespace bandloom::detail {

/// The rounding and denormal mode of the calling thread.
inline uint64_t float_mode() {
#if defined(__x86_64__)
  constexpr unsigned kStatusFlags = 0x3F;
  return _mm_getcsr() & ~kStatusFlags;
#else
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
#endif
}

inline void set_float_mode(uint64_t mode) {
#if defined(__x86_64__)
  _mm_setcsr(static_cast<unsigned>(mode));
#else
  asm volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

}  // namespace bandloom::detail
