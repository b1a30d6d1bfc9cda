// The one cache of programs, for the functions that take no plan. A program holds no weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <tuple>

#include "bandloom/cpu.h"
#include "core/choices.h"
#include "core/hash.h"
#include "core/recent.h"
#include "cpu/parallel.h"

namespace bandloom::detail {

/// The cache drops the least recently used programs beyond these bounds.
inline constexpr size_t kMaxCachedPlans = 512;
inline constexpr size_t kMaxCachedBytes = size_t{256} << 20;

Recent& plan_cache();

/// All that a program depends on besides its problem.
struct Machine {
  Isa isa;
  int max_workers;
  uint64_t tuning = tuning_id();

  /// A `limit` of 0 is the library's setting.
  explicit Machine(int limit, Isa wanted = active_isa())
      : isa(wanted), max_workers(most_workers(limit)) {}
  bool operator==(const Machine&) const = default;
};

inline auto fields_of(const Machine& machine) {
  return std::tie(machine.isa, machine.max_workers, machine.tuning);
}

/// What `compile()` returns for this problem and machine, now or in an earlier call. `problem` may
/// be anything that has the fields of `Program::problem`.
template <class Program, class Problem, class Compile>
std::shared_ptr<const Program> cached_program(const Problem& problem, const Machine& machine,
                                              const Compile& compile) {
  const uint64_t hash = hash_of(problem, machine);
  std::shared_ptr<const Program> program = plan_cache().find<Program>(hash, [&](const auto& known) {
    return known.machine == machine && fields_of(known.problem) == fields_of(problem);
  });
  if (program == nullptr) {
    program = compile();
    plan_cache().add(hash, program, program->byte_count());
  }
  return program;
}

}  // namespace bandloom::detail
