#include "image/exif.h"

#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  image::Bytes exif(input.begin(), input.end());
  const int orientation = image::exif_orientation(exif).value_or(1);
  require(orientation >= 1 && orientation <= 8);
  image::exif_says_adobe_rgb(exif);
  image::lists_only_previews(exif);
  image::has_fields_that_tiff_drops(exif);
  image::exif_for_tiff(exif, 1000);
  image::update_exif(exif, {30, 20}, {70000, 310}, {70000, 300}, image::exif_density(exif));
  image::mark_as_srgb(exif);
  image::exif_for_tiff(image::exif_of_tiff(as_file(input).get()), 1000);
}
