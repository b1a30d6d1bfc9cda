// Lets the plans of a model share their packed weights.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/constant.h"
#include "graph/lock.h"

namespace bandloom::graph {

/// The plans own the packings; a model always keeps its last plan.
class WeightCache {
 public:
  /// What `make` returned for this constant, `form` and `gain`, if that is still in use. A form
  /// stands for one type.
  template <class Make>
  auto get(const ConstantPtr& source, std::string form, const std::vector<float>& gain,
           const Make& make) {
    using Packed = typename decltype(make())::element_type;
    form.append(reinterpret_cast<const char*>(gain.data()), sizeof(float) * gain.size());
    const Key key{source.get(), std::move(form)};
    {
      const std::scoped_lock lock(shared_mutex());
      const Entry& entry = entries_[key];
      const auto found = entry.source.expired() ? nullptr : entry.packed.lock();
      if (found) return std::static_pointer_cast<const Packed>(found);
    }
    std::shared_ptr<const Packed> packed = make();
    const std::scoped_lock lock(shared_mutex());
    entries_[key] = {source, packed};
    return packed;
  }

  void drop_unused() {
    const std::scoped_lock lock(shared_mutex());
    std::erase_if(entries_, [](const auto& item) { return item.second.packed.expired(); });
  }

 private:
  using Key = std::pair<const Constant*, std::string>;
  struct Entry {
    std::weak_ptr<const Constant> source;
    std::weak_ptr<const void> packed;
  };
  std::map<Key, Entry> entries_;
};

}  // namespace bandloom::graph
