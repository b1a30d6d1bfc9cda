// Copies views of any type.
#pragma once

#include <memory>

#include "bandloom/executor.h"
#include "core/views.h"

namespace bandloom::detail {

struct Permutation;

/// Between layouts of one type and shape.
class CopyPlan {
 public:
  CopyPlan(const InlineLayout& from, const InlineLayout& to, int max_workers);
  void run(const void* from, void* to, Executor& executor) const;

 private:
  int64_t bytes_;
  std::shared_ptr<const Permutation> permutation_;  ///< null if both are contiguous
};

inline void copy_view(const InlineConstView& from, const InlineView& to,
                      Executor& executor = default_executor(), int max_workers = 0) {
  CopyPlan(from.layout, to.layout, max_workers).run(from.data, to.data, executor);
}

}  // namespace bandloom::detail
