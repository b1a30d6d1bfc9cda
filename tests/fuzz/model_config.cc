#include "formats/model_config.h"

#include "formats/text_reader.h"
#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  const auto rest = formats::without_compression(formats::as_plain_text(std::string(input)));
  require(!rest || !formats::without_compression(*rest));
}
