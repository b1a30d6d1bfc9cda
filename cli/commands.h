// Each command adds itself to the program. It throws WrongCall for a wrong call, and
// anything else for a failed job.
#pragma once

#include <CLI/CLI.hpp>

namespace bandloom::cli {

void add_resize_command(CLI::App& program);
void add_upscale_command(CLI::App& program);
void add_convert_command(CLI::App& program);
void add_compare_command(CLI::App& program);
void add_quantize_command(CLI::App& program);
void add_explain_command(CLI::App& program);
void add_tune_command(CLI::App& program);
void add_sparse_command(CLI::App& program);
void add_info_command(CLI::App& program);

}  // namespace bandloom::cli
