#include "bandloom/sparse_files.h"

#include <cstdlib>
#include <limits>
#include <utility>

#include "core/checks.h"
#include "core/element.h"
#include "formats/checkpoint.h"
#include "formats/sparse_bytes.h"
#include "formats/sparse_text.h"
#include "formats/text_reader.h"

namespace bandloom {
namespace formats {
namespace {

using detail::fail;

void write_single(std::FILE* file, const SparseMatrix& matrix) {
  write_safetensors_header(
      file, {{{kVersionKey, kFormatVersion}},
             parts_of(kSingleName, matrix.dtype(), matrix.shape(), matrix.nonzero_count())});
  write_matrix(file, matrix);
}

const Checkpoint::Tensor& single_matrix(const Checkpoint& checkpoint) {
  const auto& tensors = checkpoint.tensors();
  if (tensors.empty()) fail("it has no tensor");
  if (tensors.size() != 1 || !tensors.begin()->second.sparse) {
    fail("it is not one saved sparse matrix; give the name of a tensor, such as ",
         shown(tensors.begin()->first));
  }
  return tensors.begin()->second;
}

SparseMatrix read_text(const std::string& text, DType dtype) {
  if (text.starts_with("\x1F\x8B") || text.starts_with("BZh") || text.starts_with("PK\x03\x04")) {
    fail("it is compressed; unpack it first");
  }
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) fail("it is empty");
  if (text[start] == '%') return read_matrix_market(text, dtype);
  const std::string_view line =
      std::string_view(text).substr(start, text.find_first_of("\r\n", start) - start);
  // The commas tell it from a Matrix Market file that has lost its banner.
  if (text[start] >= '0' && text[start] <= '9' && line.find(',') != std::string_view::npos) {
    return read_smtx(text, dtype);
  }
  TextReader reader(text, TextReader::Commas::in_words);
  reader.next_line();
  reader.fail(shown(line), " starts neither a Matrix Market file (%%MatrixMarket), an .smtx file ",
              "(rows, columns, entries) nor a safetensors file");
}

}  // namespace

std::string sparse_to_bytes(const SparseMatrix& matrix) {
  struct Memory {
    char* data = nullptr;
    size_t size = 0;
    ~Memory() { std::free(data); }
  } memory;
  const File file(open_memstream(&memory.data, &memory.size));
  if (!file) fail_with_errno();
  write_single(file.get(), matrix);
  if (std::fflush(file.get()) != 0) fail_with_errno();
  return {memory.data, memory.size};
}

SparseMatrix sparse_from_bytes(std::string_view bytes) {
  File file(fmemopen(const_cast<char*>(bytes.data()), bytes.size(), "rb"));
  if (!file) fail_with_errno();
  const Checkpoint checkpoint(std::move(file), "the pickle");
  return checkpoint.read_sparse(single_matrix(checkpoint));
}

}  // namespace formats

SparseMatrix load_sparse(const std::filesystem::path& path, const LoadSparseOptions& options) {
  if (options.dtype && !detail::is_narrow_float(*options.dtype)) {
    detail::fail<TypeError>("dtype is ", *options.dtype,
                            "; it must be float32, float16 or bfloat16");
  }
  if (formats::is_checkpoint(path) || options.name) {
    const formats::Checkpoint checkpoint(path);
    const auto* tensor = formats::reading(path, [&] {
      return options.name ? &checkpoint.at(*options.name) : &formats::single_matrix(checkpoint);
    });
    return checkpoint.read_sparse(*tensor, options.dtype);
  }
  return formats::reading(path, [&] {
    const std::string text =
        formats::as_plain_text(formats::read_whole(path, std::numeric_limits<int64_t>::max()));
    return formats::read_text(text, options.dtype.value_or(DType::f32));
  });
}

void save_sparse(const std::filesystem::path& path, const SparseMatrix& matrix) {
  formats::writing(path, [&] {
    formats::write_atomically(path, [&](std::FILE* file) { formats::write_single(file, matrix); });
  });
}

}  // namespace bandloom
