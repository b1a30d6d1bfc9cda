#include <fcntl.h>
#include <unistd.h>

#include <exception>
#include <filesystem>
#include <iostream>
#include <string>

#include "bandloom/cpu.h"
#include "bandloom/tune.h"
#include "commands.h"
#include "core/checks.h"
#include "jobs.h"
#include "signals.h"

namespace {

constexpr int kFailedJob = 1;
constexpr int kWrongCall = 2;

int run(int argc, char** argv) {
  CLI::App program(
      "Resizes and upscales pictures, quantises models and packs pruned matrices, on the CPU.",
      "bandloom");
  program.set_version_flag("--version", "bandloom " + std::string(bandloom::version()));
  program.require_subcommand(0, 1);
  program.failure_message([](const CLI::App* command, const CLI::Error& error) {
    return CLI::FailureMessage::simple(
        command, CLI::Error(error.get_name(), bandloom::detail::escaped(error.what())));
  });
  bandloom::cli::add_resize_command(program);
  bandloom::cli::add_upscale_command(program);
  bandloom::cli::add_convert_command(program);
  bandloom::cli::add_compare_command(program);
  bandloom::cli::add_quantize_command(program);
  bandloom::cli::add_explain_command(program);
  bandloom::cli::add_tune_command(program);
  bandloom::cli::add_sparse_command(program);
  bandloom::cli::add_info_command(program);
  program.parse_complete_callback([&] {
    // The tuner says itself what it does with a cache that it cannot use.
    if (program.get_subcommands().empty() || program.got_subcommand("tune")) return;
    const auto path = bandloom::default_tuning_path();
    if (const auto warning = path ? bandloom::load_tuning(*path) : std::nullopt) {
      std::cerr << "warning: " << *warning << '\n';
    }
  });
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : kWrongCall;
  }
  if (!program.get_subcommands().empty()) return 0;
  std::cerr << program.help();
  return kWrongCall;
}

// A stream that was closed on purpose is no fault.
void check_reports() {
  if (!std::cout.flush() && fcntl(STDOUT_FILENO, F_GETFD) != -1) {
    bandloom::detail::fail("cannot write the report to standard output");
  }
  if (!std::cerr && fcntl(STDERR_FILENO, F_GETFD) != -1) {
    bandloom::detail::fail("cannot write the report to standard error");
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    bandloom::cli::clean_up_on_signals();
    const int status = run(argc, argv);
    if (status == 0) check_reports();
    return status;
  } catch (const bandloom::cli::WrongCall& error) {
    std::cerr << "bandloom: " << error.what() << '\n';
    return kWrongCall;
  } catch (const std::bad_alloc&) {
    std::cerr << "bandloom: out of memory\n";
    return kFailedJob;
  } catch (const std::filesystem::filesystem_error& error) {
    std::cerr << "bandloom: " << bandloom::detail::escaped(error.what()) << '\n';
    return kFailedJob;
  } catch (const std::exception& error) {
    std::cerr << "bandloom: " << error.what() << '\n';
    return kFailedJob;
  }
}
