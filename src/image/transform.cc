#include "image/transform.h"

#include <utility>

#include "ops/resize/geometry.h"
#include "pipeline/resized_rows.h"
#include "pipeline/upscaled_rows.h"

namespace bandloom::image {

using pipeline::Size;
using pipeline::Source;

Transform resizing(const std::function<Size(Size)>& size_for, Filter filter, bool linear_light) {
  return {size_for,
          [=](Source source, const Transform::Request& request) {
            const pipeline::PictureShape shape = source->shape;
            // Rounding down would shift a picture by half a pixel.
            source = pipeline::resized(
                std::move(source), request.size, shape.dtype,
                {.filter = filter == Filter::nearest ? Filter::nearest_exact : filter,
                 .box = request.box,
                 .alpha = shape.has_alpha(),
                 .linear_light = linear_light,
                 .max_workers = request.threads});
            return pipeline::converted(std::move(source), request.result_type, request.threads);
          },
          !detail::is_nearest(filter)};
}

Transform upscaling(const std::function<Size(Size)>& size_for,
                    const std::function<Upscaler(Size, DType)>& upscaler_for,
                    const UpscaleOptions& options) {
  return {size_for, [=](Source source, const Transform::Request& request) {
            UpscaleOptions own = options;
            own.max_workers = request.threads;
            if (request.strength) own.restore = kAutoRestore;
            const Upscaler upscaler = upscaler_for(source->shape.size, request.depth);
            return pipeline::upscaled(std::move(source), upscaler, own, request.size,
                                      request.result_type, pipeline::kSlabBytes, request.strength);
          }};
}

}  // namespace bandloom::image
