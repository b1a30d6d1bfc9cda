// The public functions and the plan.
#include "bandloom/pixel_shuffle.h"
#include "core/checks.h"
#include "cpu/shuffle/shuffle.h"

namespace bandloom {

using detail::Shuffling;

ShufflePlan::ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options,
                         bool inverse)
    : program_(std::make_shared<detail::ShuffleProgram>(
          detail::ShuffleProblem(input, output, options,
                                 inverse ? Shuffling::to_channels : Shuffling::to_pixels),
          detail::Machine(options.max_workers))) {}

ShufflePlan::ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options)
    : ShufflePlan(input, output, options, false) {}

ShufflePlan ShufflePlan::unshuffle(const Layout& input, const Layout& output,
                                   const ShuffleOptions& options) {
  return {input, output, options, true};
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): as in the other plans.
size_t ShufflePlan::workspace_size() const {
  return 0;
}

int ShufflePlan::max_workers() const {
  return program_->permutation ? program_->permutation->workers : 1;
}

std::string ShufflePlan::explain() const {
  if (!program_->permutation) return "the output is empty\n";
  const detail::Permutation& plan = *program_->permutation;
  return detail::concat(program_->problem.input.shape, " to ", program_->problem.output.shape,
                        " on ", name_of(plan.isa), "\n  ", plan.name, ": tiles of ",
                        plan.tile.offsets.size(), " by ", plan.tile.along.size, " units of ",
                        plan.tile.unit, " bytes", plan.streams ? ", streamed past the cache" : "",
                        "\n  tasks: ", plan.tasks, ", workers: ", plan.workers, '\n');
}

void ShufflePlan::run(const ConstView& input, const View& output,
                      std::span<std::byte> /*workspace*/, Executor& executor) const {
  detail::check_planned(input.layout, program_->problem.input, "the input");
  detail::check_planned(output.layout, program_->problem.output, "out");
  program_->run(input, output, executor);
}

void pixel_shuffle(const ConstView& input, const View& output, const ShuffleOptions& options) {
  detail::run_shuffle(input, output, options, Shuffling::to_pixels);
}

void pixel_unshuffle(const ConstView& input, const View& output, const ShuffleOptions& options) {
  detail::run_shuffle(input, output, options, Shuffling::to_channels);
}

}  // namespace bandloom
