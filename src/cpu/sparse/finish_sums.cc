#include "cpu/sparse/method.h"

namespace bandloom::detail {

void finish_sums(const CompiledEpilogue& epilogue, Matrix sums, Range rows, int64_t columns,
                 Matrix y) {
  if (sums.row_stride == sizeof(float)) {
    for (int64_t column = 0; column < columns; ++column) {
      epilogue.finish_run(sums.from(0, column).data, rows.size(), rows.begin);
    }
    epilogue.curve(sums.transposed(), columns, rows.size());
  } else {
    epilogue.finish_rows(sums, rows.size(), columns, rows.begin);
    epilogue.curve(sums, rows.size(), columns);
  }
  epilogue.store(sums, {y.from(rows.begin, 0), {}}, rows.size(), columns);
}

}  // namespace bandloom::detail
