// Gives each tensor between stages its place.
#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "graph/program.h"

namespace bandloom::graph {
namespace {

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
    size_ = std::max(size_, offset + bytes);
    check_fits_in_memory(static_cast<double>(size_), "the tensors between stages");
    return offset;
  }
  void give_back(int64_t offset) { taken_.erase(offset); }
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> taken_;
  int64_t size_ = 0;
};

}  // namespace

void place_tensors(const Graph& graph, Program& program) {
  std::map<int, Slot> slots;
  for (const auto& [home, values] : {std::pair{Slot::Home::input, &graph.inputs},
                                     std::pair{Slot::Home::output, &graph.outputs}}) {
    for (int64_t i = 0; i < std::ssize(*values); ++i) {
      slots[(*values)[i]] = {(*values)[i], home, i, graph.layout((*values)[i])};
    }
  }
  std::map<int, const Stage*> last_users;
  for (const auto& stage : program.stages) {
    for (const int value : stage->reads) last_users[value] = stage.get();
  }

  Arena arena;
  for (const auto& stage : program.stages) {
    std::vector<int> used = stage->reads;
    used.insert(used.end(), stage->writes.begin(), stage->writes.end());
    for (const int value : used) {
      if (slots.contains(value)) continue;
      const auto& [name, layout, constant, quantized] = graph.values[value];
      slots[value] =
          constant ? Slot{value, Slot::Home::constant, 0, *layout, constant}
                   : Slot{value, Slot::Home::arena, arena.take(layout->byte_count()), *layout};
    }
    for (const int value : used) {
      const bool is_last = last_users.try_emplace(value, stage.get()).first->second == stage.get();
      if (is_last && slots[value].home == Slot::Home::arena) arena.give_back(slots[value].place);
    }
  }
  for (auto& [value, slot] : slots) program.slots.push_back(std::move(slot));
  program.value_count = graph.values.size();
  program.arena_bytes = arena.size();
}

}  // namespace bandloom::graph
