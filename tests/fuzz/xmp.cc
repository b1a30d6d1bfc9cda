#include "image/xmp.h"

#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  std::string xmp(input);
  image::xmp_integer(xmp, image::kXmpTiff, "Orientation");
  image::lists_attachments(xmp);
  image::forget_attachments(xmp);
  image::has_regions(xmp);
  image::forget_regions(xmp);
  require(xmp.size() <= input.size());
  image::set_xmp_number(xmp, image::kXmpTiff, "Orientation", "1");
  require(image::xmp_integer(xmp, image::kXmpTiff, "Orientation").value_or(1) == 1);
}
