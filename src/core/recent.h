#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <typeinfo>
#include <unordered_map>
#include <utility>

namespace bandloom::detail {

/// The values that were used last, of any types, by the hashes of their keys. A thread that has
/// met a value before finds it again without a lock or an allocation.
class Recent {
 public:
  struct Size {
    size_t entries = 0;
    size_t bytes = 0;
  };

  explicit Recent(Size most);

  /// Null unless there is a value with this hash for which `is_wanted` holds.
  template <class Value, class IsWanted>
  std::shared_ptr<const Value> find(uint64_t hash, const IsWanted& is_wanted) {
    std::shared_ptr<const Entry> entry = entry_of(hash);
    if (entry == nullptr || *entry->type != typeid(Value)) return nullptr;
    const auto* const value = static_cast<const Value*>(entry->value.get());
    if (!is_wanted(*value)) return nullptr;
    return {std::move(entry), value};
  }

  /// Replaces any value with this hash. One that exceeds the bound by itself is not kept.
  template <class Value>
  void add(uint64_t hash, std::shared_ptr<const Value> value, size_t bytes = 0) {
    insert(hash, std::make_shared<const Entry>(id_, &typeid(Value), std::move(value), bytes));
  }

  Size size() const;

 private:
  struct Entry {
    Entry(uint64_t cache, const std::type_info* kind, std::shared_ptr<const void> kept, size_t size)
        : owner(cache), type(kind), value(std::move(kept)), bytes(size) {}

    uint64_t owner;
    const std::type_info* type;
    std::shared_ptr<const void> value;
    size_t bytes;
    mutable std::atomic<uint64_t> last_use{0};
  };
  /// What one thread has met, in all caches. It keeps nothing alive.
  using Met = std::unordered_map<uint64_t, std::weak_ptr<const Entry>>;

  std::shared_ptr<const Entry> entry_of(uint64_t hash);
  void insert(uint64_t hash, const std::shared_ptr<const Entry>& entry);
  void remember(uint64_t hash, const std::shared_ptr<const Entry>& entry) const;

  uint64_t id_;
  Size most_;
  /// Ticks only when a value is added, so that threads which just look share no written line.
  std::atomic<uint64_t> clock_{0};
  std::unordered_map<uint64_t, std::shared_ptr<const Entry>> entries_;
  size_t bytes_ = 0;
};

}  // namespace bandloom::detail
