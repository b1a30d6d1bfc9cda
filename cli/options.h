// The options that several commands have.
#pragma once

#include <CLI/CLI.hpp>

#include "bandloom/upscale.h"
#include "jobs.h"
#include "sizes.h"

namespace bandloom::cli {

/// These write to their second argument, which must outlive the parsing.
void add_file_options(CLI::App& command, Files& files);
void add_force(CLI::App& command, bool& force);
void add_pixel_limit(CLI::App& command, int64_t& max_pixels);
void add_pixel_convention(CLI::App& command, PixelConvention& convention);
void add_input_size(CLI::App& command, std::optional<Size>& size);
/// Returns their group, which takes at most one.
CLI::App& add_sizing(CLI::App& command, Sizing& sizing, const std::string& about_scale);
void add_precision(CLI::App& command, std::optional<Precision>& precision,
                   const std::string& by_default);

/// Takes a finite number above 0.
CLI::Validator positive_number();

/// What `parse` returns. An Error of its is a wrong call.
template <class Parse>
auto parsed(const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw WrongCall(error.what());
  }
}

}  // namespace bandloom::cli
