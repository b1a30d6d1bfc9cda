// From Python's keywords to the options of resize and preprocess.
#pragma once

#include <string_view>

#include "arguments.h"

namespace bandloom::python {

struct Keyword {
  std::string_view name;
  nb::handle value;
};
/// They refer to the caller's objects.
using Keywords = detail::InlineVector<Keyword, 16>;

Keywords keywords_of(const nb::dict& given);
/// None if it is absent.
nb::handle keyword(const Keywords& keywords, std::string_view name);

/// torch's arguments, as the caller gave them.
struct InterpolateKeywords {
  nb::handle size;
  nb::handle scale_factor;
  nb::handle mode;
  nb::handle align_corners;
  nb::handle recompute_scale_factor;
  nb::handle antialias;
};

/// These two fill default options.
void read_interpolation(const InterpolateKeywords& keywords, const Shape& input_shape,
                        ResizeOptions& options);
/// A keyword that is None keeps its default. `rank` is that of the input.
void read_resize_options(const Keywords& keywords, int rank, ResizeOptions& options);

PreprocessOptions preprocess_options(const Keywords& keywords);

}  // namespace bandloom::python
