#include "formats/sparse_text.h"
#include "formats/text_reader.h"
#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  const DType dtype = input.size() % 2 == 0 ? DType::f32 : DType::f16;
  use(formats::read_matrix_market(formats::as_plain_text(std::string(input)), dtype));
}
