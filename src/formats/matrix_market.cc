#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "core/element.h"
#include "core/memory_limit.h"
#include "formats/lower_case.h"
#include "formats/sparse_text.h"
#include "formats/text_reader.h"

namespace bandloom::formats {
namespace {

struct Banner {
  bool is_array = false;
  bool is_pattern = false;
  int mirror = 0;  // the sign of an entry's image across the diagonal, or 0 for none
};

struct Entry {
  int32_t row;
  int32_t column;
  double value;
};

std::string read_keyword(TextReader& reader, std::string_view what,
                         const std::vector<std::string_view>& known) {
  std::string word = lower_case(reader.word());
  if (word == "complex") reader.fail("the matrix is complex; only real values are supported");
  if (std::ranges::find(known, word) == known.end()) {
    reader.fail(what, " is ", shown(word), "; it must be one of ", known);
  }
  return word;
}

Banner read_banner(TextReader& reader) {
  reader.next_line();
  const std::string first = lower_case(reader.word());
  if (first != "%%matrixmarket" && first != "%matrixmarket") {
    reader.fail("a Matrix Market file starts with %%MatrixMarket, not ", shown(first));
  }
  read_keyword(reader, "the object", {"matrix"});
  Banner banner;
  banner.is_array = read_keyword(reader, "the format", {"coordinate", "array"}) == "array";
  banner.is_pattern =
      read_keyword(reader, "the field",
                   {"real", "double", "integer", "unsigned-integer", "pattern"}) == "pattern";
  if (banner.is_array && banner.is_pattern) reader.fail("an array cannot be a pattern");
  const std::string symmetry =
      read_keyword(reader, "the symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"});
  if (symmetry != "general") banner.mirror = symmetry == "skew-symmetric" ? -1 : 1;
  return banner;
}

double read_value(TextReader& reader, DType dtype) {
  const double value = reader.real();
  constexpr double kLargestF16 = 65504;
  if (std::abs(value) > kLargestF16 && std::isfinite(value)) {
    float stored = 0;
    detail::store_element(value, &stored, dtype);
    if (std::isinf(detail::load_element(&stored, dtype))) {
      reader.fail("the value ", value, " overflows ", dtype);
    }
  }
  return value;
}

// An array lists its columns in turn; with a mirror, only from the diagonal down.
int64_t first_array_row(const Banner& banner, int64_t column) {
  return banner.mirror == 0 ? 0 : column + (banner.mirror < 0 ? 1 : 0);
}

std::vector<Entry> read_entries(TextReader& reader, const Banner& banner, const Dims& shape,
                                int64_t count, DType dtype) {
  std::vector<Entry> entries;
  // An entry takes at least two bytes of the file, whatever the count claims.
  const int64_t most = std::min(count, reader.bytes_left() / 2 + 1) * (banner.mirror != 0 ? 2 : 1);
  check_fits_in_memory(2.0 * sizeof(Entry) * static_cast<double>(most), "the matrix");
  entries.reserve(most);
  int64_t row = first_array_row(banner, 0) - 1;
  int64_t column = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!reader.next_data_line()) reader.fail("the file ends after ", i, " of ", count, " entries");
    if (!banner.is_array) {
      row = reader.integer("the row", 1, shape[0]) - 1;
      column = reader.integer("the column", 1, shape[1]) - 1;
    } else if (++row == shape[0]) {
      row = first_array_row(banner, ++column);
    }
    const Entry entry{static_cast<int32_t>(row), static_cast<int32_t>(column),
                      banner.is_pattern ? 1 : read_value(reader, dtype)};
    // Some patterns of the SuiteSparse collection have values, which SciPy ignores too.
    if (banner.is_pattern && !reader.at_line_end()) reader.real();
    reader.expect_line_end();
    if (entry.value == 0) continue;
    if (banner.mirror < 0 && row == column) {
      reader.fail("a skew-symmetric matrix has only zeros on its diagonal");
    }
    entries.push_back(entry);
    if (banner.mirror != 0 && row != column) {
      entries.push_back({entry.column, entry.row, banner.mirror * entry.value});
    }
  }
  if (reader.next_data_line()) reader.fail("there are more than the ", count, " entries announced");
  return entries;
}

SparseMatrix from_entries(const std::vector<Entry>& entries, const Dims& shape, DType dtype) {
  check_fits_in_memory(24.0 * static_cast<double>(shape[0]), "the matrix");
  // Each row's offset is first its end, and moves down as the row is filled from the back.
  std::vector<int64_t> offsets(shape[0] + 1);
  for (const Entry& entry : entries) ++offsets[entry.row];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<int32_t> columns(entries.size());
  std::vector<double> values(entries.size());
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const int64_t at = --offsets[entry->row];
    columns[at] = entry->column;
    values[at] = entry->value;
  }
  return SparseMatrix::from_csr(
      offsets, columns, {values.data(), Layout::contiguous(DType::f64, {std::ssize(values)})},
      shape, dtype);
}

}  // namespace

SparseMatrix read_matrix_market(std::string_view text, DType dtype) {
  TextReader reader(text, TextReader::Commas::in_words);
  const Banner banner = read_banner(reader);
  if (!reader.next_data_line()) reader.fail("the file ends before the sizes");
  const int64_t rows = reader.integer("the number of rows", 0, kMaxTextRows);
  const int64_t columns = reader.integer("the number of columns", 0, kMaxSparseSide);
  if (banner.mirror != 0 && rows != columns) {
    reader.fail("a symmetric matrix must be square, not ", rows, " by ", columns);
  }
  int64_t count = banner.mirror == 0 ? rows * columns : rows * (rows + banner.mirror) / 2;
  if (!banner.is_array) {
    count = reader.integer("the number of entries", 0, std::numeric_limits<int64_t>::max());
  }
  reader.expect_line_end();
  const Dims shape{rows, columns};
  return from_entries(read_entries(reader, banner, shape, count, dtype), shape, dtype);
}

}  // namespace bandloom::formats
