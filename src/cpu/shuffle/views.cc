#include "cpu/shuffle/views.h"

#include <cstring>
#include <utility>
#include <vector>

#include "cpu/shuffle/permutation.h"

namespace bandloom::detail {

CopyPlan::CopyPlan(const InlineLayout& from, const InlineLayout& to, int max_workers)
    : bytes_(to.byte_count()) {
  if (bytes_ == 0 || (is_contiguous(from) && is_contiguous(to))) return;
  std::vector<Loop> loops;
  loops.reserve(to.rank());
  for (int axis = 0; axis < to.rank(); ++axis) {
    loops.push_back({to.shape[axis], from.byte_strides[axis], to.byte_strides[axis]});
  }
  permutation_ = std::make_shared<Permutation>(std::move(loops), size_of(to.dtype), max_workers);
}

void CopyPlan::run(const void* from, void* to, Executor& executor) const {
  if (permutation_) {
    permutation_->run(static_cast<const std::byte*>(from), static_cast<std::byte*>(to), executor);
  } else if (bytes_ > 0) {
    std::memcpy(to, from, bytes_);
  }
}

}  // namespace bandloom::detail
