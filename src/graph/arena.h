// Places tensors in one piece of memory, as they come and go.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "core/arithmetic.h"

namespace bandloom::graph {

class Arena {
 public:
  // The lowest gap that is large enough.
  int64_t take(int64_t bytes) {
    bytes = detail::round_up(std::max<int64_t>(bytes, 1), detail::kCacheLine);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken_) {
      if (offset + bytes <= begin) break;
      offset = end;
    }
    taken_[offset] = offset + bytes;
    holders_[offset] = 1;
    size_ = std::max(size_, offset + bytes);
    return offset;
  }
  int64_t share(int64_t offset) {
    ++holders_[offset];
    return offset;
  }
  void give_back(int64_t offset) {
    if (--holders_[offset] == 0) taken_.erase(offset);
  }
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> taken_;
  std::map<int64_t, int> holders_;
  int64_t size_ = 0;
};

}  // namespace bandloom::graph
