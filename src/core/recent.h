#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace bandloom::detail {

/// The values that were used last. One that is dropped may hold a user's operator, so it is
/// destroyed outside the lock.
template <class Key, class Value>
class Recent {
 public:
  struct Size {
    size_t entries = 0;
    size_t bytes = 0;
  };

  Recent(std::mutex& mutex, Size most) : mutex_(mutex), most_(most) {}

  /// `wanted` is anything that compares with a key.
  template <class Wanted>
  std::optional<Value> find(const Wanted& wanted) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.key == wanted; });
    if (found == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found);
    return found->value;
  }

  void add(Key key, Value value, size_t bytes = 0) {
    if (bytes > most_.bytes) return;
    std::list<Entry> outside;
    outside.push_back({std::move(key), std::move(value), bytes});
    const std::scoped_lock lock(mutex_);
    entries_.splice(entries_.begin(), outside);
    for (bytes_ += bytes; entries_.size() > most_.entries || bytes_ > most_.bytes;) {
      bytes_ -= entries_.back().bytes;
      outside.splice(outside.end(), entries_, std::prev(entries_.end()));
    }
  }

  Size size() const {
    const std::scoped_lock lock(mutex_);
    return {entries_.size(), bytes_};
  }

 private:
  struct Entry {
    Key key;
    Value value;
    size_t bytes;
  };

  std::mutex& mutex_;
  Size most_;
  std::list<Entry> entries_;  ///< the last used first
  size_t bytes_ = 0;
};

}  // namespace bandloom::detail
