#include "core/recent.h"

#include <algorithm>
#include <vector>

#include "core/fork_safe_mutex.h"
#include "core/hash.h"
#include "core/per_thread.h"

namespace bandloom::detail {
namespace {

// Several times what the caches of a process hold at once.
constexpr size_t kMostMet = 4096;

ForkSafeMutex recent_mutex;
std::atomic<uint64_t> last_cache_id{0};

}  // namespace

Recent::Recent(Size most) : id_(++last_cache_id), most_(most) {}

void Recent::remember(uint64_t hash, const std::shared_ptr<const Entry>& entry) const {
  Met* const met = per_thread<Met, Recent>();
  if (met == nullptr) return;
  if (met->size() >= kMostMet) met->clear();
  (*met)[hash_of(id_, hash)] = entry;
}

std::shared_ptr<const Recent::Entry> Recent::entry_of(uint64_t hash) {
  std::shared_ptr<const Entry> entry;
  if (const Met* const met = per_thread<Met, Recent>()) {
    const auto found = met->find(hash_of(id_, hash));
    if (found != met->end()) entry = found->second.lock();
  }
  if (entry == nullptr || entry->owner != id_) {
    entry.reset();
    {
      const std::scoped_lock lock(recent_mutex);
      const auto found = entries_.find(hash);
      if (found == entries_.end()) return nullptr;
      entry = found->second;
    }
    remember(hash, entry);
  }
  const uint64_t now = clock_.load(std::memory_order_relaxed);
  if (entry->last_use.load(std::memory_order_relaxed) != now) entry->last_use = now;
  return entry;
}

void Recent::insert(uint64_t hash, const std::shared_ptr<const Entry>& entry) {
  if (entry->bytes > most_.bytes) return;
  remember(hash, entry);
  // A value may hold a user's operator, so it is destroyed outside the lock.
  std::vector<std::shared_ptr<const Entry>> dropped;
  const std::scoped_lock lock(recent_mutex);
  const auto drop = [&](auto place) {
    bytes_ -= dropped.emplace_back(place->second)->bytes;
    entries_.erase(place);
  };
  if (const auto same = entries_.find(hash); same != entries_.end()) drop(same);
  while (entries_.size() >= most_.entries || bytes_ + entry->bytes > most_.bytes) {
    drop(std::ranges::min_element(entries_, {},
                                  [](const auto& old) { return old.second->last_use.load(); }));
  }
  // It is newer than all that were used so far, and older than any that is used from now on.
  entry->last_use = clock_.fetch_add(2) + 1;
  entries_[hash] = entry;
  bytes_ += entry->bytes;
}

Recent::Size Recent::size() const {
  const std::scoped_lock lock(recent_mutex);
  return {entries_.size(), bytes_};
}

}  // namespace bandloom::detail
