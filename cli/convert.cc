// Reading a checkpoint takes torch, so this command hands its process over to Python.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "commands.h"
#include "core/checks.h"
#include "formats/files.h"
#include "options.h"

namespace bandloom::cli {
namespace {

// The first line keeps Python from importing files of the current folder.
constexpr const char* kConverter = R"(import sys; sys.path[:] = filter(None, sys.path)
try:
    from bandloom._convert_program import main
except ImportError as error:
    sys.exit(f"bandloom: {error}, in {sys.executable}; pip install 'bandloom[convert]' adds what convert needs")
main(*sys.argv[1:])
)";

struct ConvertArguments {
  std::string input;
  std::string output;
  int tile = 0;
  bool force = false;
};

// A wheel's launcher names its own interpreter, and an environment has one beside the program.
std::string python_program() {
  if (const char* const named = std::getenv("BANDLOOM_PYTHON")) return named;
  std::error_code ignored;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("python3");
  return std::filesystem::exists(beside, ignored) ? beside.string() : "python3";
}

void convert_checkpoint(const ConvertArguments& arguments) {
  if (arguments.output == "-") throw WrongCall("OUT is '-'; convert writes only to a file");
  if (!arguments.force) refuse_to_replace(arguments.output);
  const std::string python = python_program();
  execlp(python.c_str(), python.c_str(), "-c", kConverter, arguments.input.c_str(),
         arguments.output.c_str(), std::to_string(arguments.tile).c_str(),
         arguments.force ? "force" : "", nullptr);
  detail::with_context("convert needs Python, and cannot start " + detail::in_quotes(python),
                       [] { formats::fail_with_errno(); });
}

}  // namespace

void add_convert_command(CLI::App& program) {
  const auto arguments = std::make_shared<ConvertArguments>();
  CLI::App& command =
      *program.add_subcommand("convert", "Make an ONNX model of an upscaler's weights");
  command.add_option("MODEL", arguments->input, "A .pth or .safetensors file")->required();
  command.add_option("OUT", arguments->output, "The ONNX file to write")->required();
  command
      .add_option(
          "--tile", arguments->tile,
          "Fixes the model to tiles of this side; by default only one with attention is, at 128")
      ->check(CLI::Range(16, 1024));
  add_force(command, arguments->force);
  command.callback([arguments] { convert_checkpoint(*arguments); });
}

}  // namespace bandloom::cli
