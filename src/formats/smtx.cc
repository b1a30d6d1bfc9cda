#include <limits>
#include <vector>

#include "formats/sparse_text.h"
#include "formats/text_reader.h"

namespace bandloom::formats {

SparseMatrix read_smtx(std::string_view text, DType dtype) {
  TextReader reader(text, TextReader::Commas::separate);
  reader.next_line();
  const int64_t rows = reader.integer("the number of rows", 0, kMaxTextRows);
  const int64_t columns = reader.integer("the number of columns", 0, kMaxSparseSide);
  const int64_t count =
      reader.integer("the number of entries", 0, std::numeric_limits<int64_t>::max());
  reader.expect_line_end();

  // The lists grow with what the file has, not with what it claims.
  std::vector<int64_t> offsets;
  if (!reader.next_line()) reader.fail("the file ends before the row offsets");
  while (!reader.at_line_end()) {
    offsets.push_back(offsets.empty() ? reader.integer("the first row offset", 0, 0)
                                      : reader.integer("a row offset", offsets.back(), count));
  }
  if (std::ssize(offsets) != rows + 1) {
    reader.fail("there are ", offsets.size(), " row offsets; ", rows, " rows need ", rows + 1);
  }
  if (offsets.back() != count) {
    reader.fail("the last row offset is ", offsets.back(), ", but there are ", count, " entries");
  }

  std::vector<int32_t> indices;
  while (reader.next_line()) {
    while (!reader.at_line_end()) {
      indices.push_back(static_cast<int32_t>(reader.integer("a column", 0, columns - 1)));
    }
  }
  if (std::ssize(indices) != count) {
    reader.fail("there are ", indices.size(), " columns for ", count, " entries");
  }
  const float one = 1;
  return SparseMatrix::from_csr(offsets, indices, {&one, {DType::f32, {count}, {0}}},
                                {rows, columns}, dtype);
}

}  // namespace bandloom::formats
