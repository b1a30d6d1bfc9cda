#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>
#include <string>

#include "bandloom/sparse_files.h"
#include "commands.h"
#include "formats/checkpoint.h"
#include "formats/pack_checkpoint.h"
#include "formats/text_reader.h"
#include "options.h"

namespace bandloom::cli {
namespace {

struct SparseArguments {
  std::string input;
  std::string output;
  std::string dtype;
  double min_sparsity = formats::kDefaultMinSparsity;
  bool force = false;
};

const std::map<std::string, DType>& dtypes() {
  static const std::map<std::string, DType> by_name{
      {"f32", DType::f32}, {"f16", DType::f16}, {"bf16", DType::bf16}};
  return by_name;
}

// As opposed to a file of one sparse matrix.
bool holds_model(const std::filesystem::path& path) {
  if (!formats::is_checkpoint(path)) return false;
  const formats::Checkpoint checkpoint(path);
  const auto& tensors = checkpoint.tensors();
  return tensors.size() != 1 || tensors.begin()->first != formats::kSingleName;
}

void pack_model(const SparseArguments& arguments) {
  if (!arguments.dtype.empty()) {
    throw CLI::ValidationError("--dtype", "is for a single matrix; a checkpoint keeps its types");
  }
  const formats::PackedCheckpoint packed =
      formats::pack_checkpoint(arguments.input, arguments.output, arguments.min_sparsity);
  std::cout << detail::escaped(arguments.output) << ": " << packed.packed_tensors << " of "
            << packed.tensors << " tensors packed, " << packed.bytes_before << " to "
            << packed.bytes_after << " bytes\n";
  if (packed.packed_tensors == 0) {
    std::cerr << "bandloom: no matrix has " << 100 * arguments.min_sparsity
              << "% zeros; prune the model first\n";
  }
}

void pack(const SparseArguments& arguments) {
  if (!(arguments.min_sparsity >= 0 && arguments.min_sparsity <= 1)) {
    throw CLI::ValidationError("--min-sparsity", "must be from 0 to 1");
  }
  std::error_code ignored;
  if (std::filesystem::equivalent(arguments.input, arguments.output, ignored)) {
    throw CLI::ValidationError("OUT", "is the input, which would be lost");
  }
  if (!arguments.force) refuse_to_replace(arguments.output);
  if (holds_model(arguments.input)) return pack_model(arguments);
  LoadSparseOptions options;
  if (!arguments.dtype.empty()) options.dtype = dtypes().at(arguments.dtype);
  const SparseMatrix matrix = load_sparse(arguments.input, options);
  save_sparse(arguments.output, matrix);
  std::cout << detail::escaped(arguments.output) << ": " << matrix.explain() << '\n';
}

void describe_model(const std::filesystem::path& path) {
  const formats::Checkpoint checkpoint(path);
  int64_t sparse_count = 0;
  double bytes = 0;
  double dense_bytes = 0;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    const formats::TensorInfo& info = tensor.info;
    std::string description =
        detail::concat(info.shape, " ", info.type, ", dense, ", info.bytes, " bytes");
    auto kept = static_cast<double>(info.bytes);
    double whole = kept;
    if (tensor.sparse) {
      const SparseMatrix matrix = checkpoint.read_sparse(tensor);
      description = matrix.explain();
      kept = static_cast<double>(matrix.byte_count());
      whole = 1.0 * info.shape[0] * info.shape[1] * size_of(matrix.dtype());
      ++sparse_count;
    }
    std::cout << formats::shown(name) << ": " << description << '\n';
    bytes += kept;
    dense_bytes += whole;
  }
  std::cout << sparse_count << " of " << checkpoint.tensors().size() << " tensors are sparse; "
            << static_cast<int64_t>(bytes) << " bytes in memory";
  if (dense_bytes > 0)
    std::cout << ", " << std::round(1e4 * bytes / dense_bytes) / 100 << "% of dense";
  std::cout << '\n';
}

void describe(const SparseArguments& arguments) {
  if (holds_model(arguments.input)) return describe_model(arguments.input);
  std::cout << load_sparse(arguments.input).explain() << '\n';
}

}  // namespace

void add_sparse_command(CLI::App& program) {
  const auto arguments = std::make_shared<SparseArguments>();
  constexpr const char* kInputs =
      "A Matrix Market, .smtx or safetensors file, or a checkpoint's folder or index";
  CLI::App& command = *program.add_subcommand("sparse", "Pack and inspect pruned matrices");
  command.require_subcommand(1);

  CLI::App& packing = *command.add_subcommand("pack", "Pack a matrix or a model's checkpoint");
  packing.add_option("IN", arguments->input, kInputs)->required();
  packing
      .add_option("OUT", arguments->output, "The safetensors file, or a new folder for a folder")
      ->required();
  packing.add_option("--dtype", arguments->dtype, "The type of a single matrix's values")
      ->check(CLI::IsMember(dtypes()));
  packing
      .add_option("--min-sparsity", arguments->min_sparsity,
                  "A checkpoint's matrices with a lesser share of zeros stay dense")
      ->capture_default_str();
  add_force(packing, arguments->force);
  packing.callback([arguments] { pack(*arguments); });

  CLI::App& info = *command.add_subcommand("info", "Show sparsity, layout and size against dense");
  info.add_option("FILE", arguments->input, kInputs)->required();
  info.callback([arguments] { describe(*arguments); });
}

}  // namespace bandloom::cli
