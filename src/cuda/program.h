// A chain of launches from one input to one output, and the cache of such programs.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/hash.h"
#include "core/recent.h"
#include "cuda/tables.h"

namespace bandloom::gpu {

class Program {
 public:
  explicit Program(const Gpu& gpu) : gpu_(gpu), tables_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  Tables& tables() { return tables_; }
  size_t byte_count() const { return tables_.size() + launches_.size() * sizeof(BlockJob); }

  /// The job reads what the one before wrote. Its own `result_bytes` lie in the workspace, unless
  /// it is the last.
  template <class Job>
  void add(const Job& job, const Grid& grid, int64_t result_bytes, const std::string& description) {
    const auto launch = [job, grid, &gpu = gpu_](const Operands& at, Stream stream) {
      Job placed = job;
      placed.at = at;
      gpu.launch(&placed, grid, stream);
    };
    launches_.push_back({launch, result_bytes, concat(description, "; ", describe(grid))});
  }

  /// The first job then starts this many bytes further into the input.
  void skip_input(int64_t bytes) { input_offset_ += bytes; }

  /// At any alignment.
  size_t workspace_size() const;
  /// A line for each launch.
  std::string explain() const;
  void run(const void* input, void* output, std::byte* workspace, Stream stream) const;

  static std::string describe(const Grid& grid);

 private:
  struct Launch {
    std::function<void(const Operands&, Stream)> queue;
    int64_t result_bytes;
    std::string description;
  };

  /// Results take turns in two parts of the workspace.
  int64_t part_bytes(size_t part) const;

  const Gpu& gpu_;
  Tables tables_;
  std::vector<Launch> launches_;
  int64_t input_offset_ = 0;
};

/// All that a program depends on besides its problem.
struct Target {
  const Gpu* gpu;
  /// Whatever else its planner takes, such as the alignment of the addresses.
  int64_t variant = 0;
  uint64_t tuning = detail::tuning_id();

  bool operator==(const Target&) const = default;
};

/// Apart from the CPU's, so that a forked worker never frees memory on a GPU.
detail::Recent& program_cache();

/// The `Planned` that `make()` returns, now or in an earlier call. It has the members `target` and
/// `byte_count()`, and `is_for` tells whether it solves the problem whose hash is given.
template <class Planned, class IsFor, class Make>
std::shared_ptr<const Planned> cached(uint64_t problem_hash, const Target& target,
                                      const IsFor& is_for, const Make& make) {
  const uint64_t hash = detail::hash_of(problem_hash, reinterpret_cast<uintptr_t>(target.gpu),
                                        target.variant, target.tuning, typeid(Planned).hash_code());
  std::shared_ptr<const Planned> planned = program_cache().find<Planned>(
      hash, [&](const Planned& known) { return known.target == target && is_for(known); });
  if (planned == nullptr) {
    planned = make();
    program_cache().add(hash, planned, planned->byte_count());
  }
  return planned;
}

/// For one that is made from `problem` and `target`, and has a member with the fields of the first.
template <class Planned, class Problem>
std::shared_ptr<const Planned> cached(const Problem& problem, const Target& target) {
  return cached<Planned>(
      detail::hash_of(problem), target,
      [&](const Planned& known) { return fields_of(known.problem) == fields_of(problem); },
      [&] { return std::make_shared<const Planned>(problem, target); });
}

}  // namespace bandloom::gpu
