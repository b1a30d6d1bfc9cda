// A fuzzer's input may be refused with an Error. Any other exception is a fault.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "bandloom/bandloom.h"
#include "formats/files.h"

namespace bandloom::fuzz {

/// Each fuzzer defines this.
void take(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline formats::File as_file(std::string_view input) {
  const char* const first = input.data();
  return formats::File(fmemopen(const_cast<char*>(first), input.size(), "rb"));
}

/// Little enough to compute with at once.
inline bool is_small(const Dims& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size > 0 ? size : 1);
  return count <= 1 << 14;
}

/// Gapless, and of exactly its size, so that the sanitizer sees any access beyond it.
struct Filled {
  explicit Filled(const Layout& layout, uint8_t byte = 1)
      : bytes(layout.byte_count(), byte), view{bytes.data(), layout} {}

  std::vector<uint8_t> bytes;
  View view;
};

/// A matrix that was accepted must be fit to multiply with.
inline void use(const SparseMatrix& matrix) {
  const Dims shape = matrix.shape();
  if (!is_small({shape[0]}) || !is_small({shape[1]})) return;
  const Filled x(Layout::contiguous(DType::f32, {shape[1], 2}));
  const Filled y(Layout::contiguous(DType::f32, {shape[0], 2}));
  spmm(matrix, x.view, y.view);
}

}  // namespace bandloom::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    if (size > 0) bandloom::fuzz::take({reinterpret_cast<const char*>(data), size});
  } catch (const bandloom::Error& error) {
    bandloom::fuzz::require(*error.what() != '\0');
  }
  return 0;
}
