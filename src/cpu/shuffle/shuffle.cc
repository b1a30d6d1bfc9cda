#include "cpu/shuffle/shuffle.h"

#include "core/checks.h"

namespace bandloom::detail {

ShuffleProgram::ShuffleProgram(const ShuffleProblem& given, const Machine& target)
    : problem(given), machine(target) {
  if (problem.output.element_count() == 0) return;
  permutation.emplace(problem.loops(), size_of(problem.input.dtype), machine.max_workers,
                      Choices::of("shuffle on ", name_of(machine.isa), ": ", problem.input, " to ",
                                  problem.output));
}

size_t ShuffleProgram::byte_count() const {
  if (!permutation) return sizeof(*this);
  const Tile& tile = permutation->tile;
  return sizeof(*this) + sizeof(Offsets) * tile.offsets.size() +
         sizeof(MixedVector) * tile.vectors.size() + sizeof(int64_t) * tile.window_offsets.size() +
         tile.window_indices.size();
}

void ShuffleProgram::run(const InlineConstView& input, const InlineView& output,
                         Executor& executor) const {
  check_disjoint(input, output);
  if (!permutation) return;
  permutation->run(static_cast<const std::byte*>(input.data), static_cast<std::byte*>(output.data),
                   executor);
}

void run_shuffle(const InlineConstView& input, const InlineView& output,
                 const ShuffleOptions& options, Shuffling direction) {
  const ShuffleProblem problem(input.layout, output.layout, options, direction);
  const Machine machine(options.max_workers);
  cached_program<ShuffleProgram>(problem, machine, [&] {
    return std::make_shared<const ShuffleProgram>(problem, machine);
  })->run(input, output, default_executor());
}

}  // namespace bandloom::detail
