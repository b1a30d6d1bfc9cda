#include "image/resize_image.h"

#include "bandloom/resize.h"

namespace bandloom::image {

Image resize_image(const Image& image, int64_t height, int64_t width, Filter filter,
                   bool linear_light) {
  Image result(height, width, image.channels(), image.layout.dtype);
  result.colour_space = image.colour_space;
  resize(image.upright(), result.view(),
         {.size = {height, width},
          .axes = {0, 1},
          // Rounding down would shift a picture by half a pixel.
          .filter = filter == Filter::nearest ? Filter::nearest_exact : filter,
          .channel_axis = 2,
          .alpha = image.has_alpha(),
          .linear_light = linear_light});
  return result;
}

}  // namespace bandloom::image
