#include "cuda/program.h"

#include <algorithm>

namespace bandloom::gpu {
namespace {

constexpr int64_t kWorkspaceAlignment = 256;

}  // namespace

int64_t Program::part_bytes(size_t part) const {
  int64_t most = 0;
  for (size_t i = part; i + 1 < launches_.size(); i += 2) {
    most = std::max(most, launches_[i].result_bytes);
  }
  return round_up(most, kWorkspaceAlignment);
}

size_t Program::workspace_size() const {
  return launches_.size() < 2 ? 0 : part_bytes(0) + part_bytes(1) + kWorkspaceAlignment - 1;
}

std::string Program::describe(const Grid& grid) {
  return concat(int64_t{grid.blocks} * grid.slices, " blocks of ", grid.threads, " threads, with ",
                grid.shared_bytes, " bytes of shared memory");
}

std::string Program::explain() const {
  if (launches_.empty()) return "  the output is empty\n";
  std::string text;
  for (size_t i = 0; i < launches_.size(); ++i) {
    text += concat("  launch ", i + 1, ": ", launches_[i].description, '\n');
  }
  return concat(text, "  tables: ", tables_.size(), " bytes, workspace: ", workspace_size(),
                " bytes\n");
}

void Program::run(const void* input, void* output, std::byte* workspace, Stream stream) const {
  workspace += -reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment;
  const Tables::Use tables(tables_, stream);
  input = static_cast<const std::byte*>(input) + input_offset_;
  for (size_t i = 0; i < launches_.size(); ++i) {
    void* const result =
        i + 1 == launches_.size() ? output : workspace + (i % 2 == 0 ? 0 : part_bytes(0));
    launches_[i].queue({input, result, tables.address()}, stream);
    input = result;
  }
}

detail::Recent& program_cache() {
  // Never destroyed, since CUDA's runtime may be gone by then.
  static auto& cache = *new detail::Recent({.entries = 1024, .bytes = size_t{64} << 20});
  return cache;
}

}  // namespace bandloom::gpu
