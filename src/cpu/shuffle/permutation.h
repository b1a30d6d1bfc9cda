// A copy between two strided views of the same elements, cut into tiles that suit a kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "bandloom/executor.h"
#include "core/choices.h"
#include "cpu/shuffle/kernels.h"

namespace bandloom::detail {

struct Permutation {
  Isa isa = Isa::scalar;
  std::string_view name;
  ShuffleKernel kernel = nullptr;
  Tile tile;
  std::vector<Loop> outer;  // at least one; innermost first
  bool streams = false;     // if the output is aligned
  int workers = 1;
  int64_t tasks = 1;

  /// No loop may be empty.
  Permutation(std::vector<Loop> loops, int64_t element_size, int max_workers,
              const Choices& choices = {});

  void run(const std::byte* src, std::byte* dst, Executor& executor) const;
};

}  // namespace bandloom::detail
