#include <iostream>

#include "bandloom/cpu.h"
#include "bandloom/executor.h"
#include "bandloom/tune.h"
#include "commands.h"
#include "core/checks.h"

namespace bandloom::cli {
namespace {

void print_info() {
  const CpuInfo& cpu = cpu_info();
  // These two read the environment, and may throw.
  const Isa active = active_isa();
  const int threads = get_num_threads();
  std::cout << "bandloom " << version() << "\ncpu: " << cpu.name << "\ncaches: L1 "
            << cpu.l1_bytes / 1024 << " KiB, L2 " << cpu.l2_bytes / 1024 << " KiB, L3 "
            << cpu.l3_bytes / 1024 << " KiB\ninstruction set: " << name_of(active) << "\ncan run:";
  for (const Isa isa : cpu.isas) std::cout << ' ' << name_of(isa);
  std::cout << "\nusable cores: " << cpu.usable_cores << "\nthreads: " << threads
            << "\ntuning cache: "
            << detail::escaped(default_tuning_path().value_or("none").string()) << '\n';
}

}  // namespace

void add_info_command(CLI::App& program) {
  program.add_subcommand("info", "Show the CPU, the instruction set and the threads")
      ->callback(print_info);
}

}  // namespace bandloom::cli
