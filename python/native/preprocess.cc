// The bindings of preprocess.
#include <algorithm>
#include <string>
#include <vector>

#include "arguments.h"
#include "cuda/resize/batch.h"
#include "devices.h"
#include "errors.h"
#include "image/batch.h"
#include "image_files.h"
#include "module.h"
#include "ops/preprocess.h"
#include "resize_options.h"
#include "results.h"

namespace bandloom::python {
namespace {

Region box_in(nb::handle box, size_t index, int64_t height, int64_t width) {
  if (box.is_none()) return {{0, height}, {0, width}};
  const Shape given = as_integers(box, "a box");
  if (given.size() != 4) wrong_type(box, "a box", "(top, left, height, width)");
  if (given[0] < 0 || given[1] < 0 || given[2] < 1 || given[3] < 1 ||
      given[2] > height - given[0] || given[3] > width - given[1]) {
    fail("the box of image ", index, " is ", given,
         "; as (top, left, height, width) it must lie inside the image's size ",
         Dims{height, width});
  }
  return {{given[0], given[0] + given[2]}, {given[1], given[1] + given[3]}};
}

ConstView boxed(ConstView image, nb::handle box, size_t index, bool is_chw) {
  Layout& layout = image.layout;
  for (Dims* dims : {&layout.shape, &layout.byte_strides}) {
    if (is_chw && dims->size() == 3) std::rotate(dims->begin(), dims->begin() + 1, dims->end());
  }
  if (box.is_none() || layout.rank() < 2 || layout.rank() > 3) return image;
  image = detail::with_channel_axis(image);
  Region region = box_in(box, index, layout.shape[0], layout.shape[1]);
  region.push_back({0, layout.shape[2]});
  return image.slice(region);
}

// Returns the batch, and what `exceptions_of` does.
nb::tuple preprocess_images(const nb::list& images, const nb::list& boxes, const nb::dict& keywords,
                            bool nhwc, nb::handle out, nb::handle out_dtype) {
  std::vector<Array> arrays;
  std::vector<image::BatchPicture> pictures;
  std::vector<ConstView> views;
  for (size_t i = 0; i < images.size(); ++i) {
    image::BatchPicture& picture = pictures.emplace_back();
    if (const ImageFile* file = nullptr; nb::try_cast(images[i], file) && file != nullptr) {
      picture.open = [file] { return file->open(); };
      picture.size = file->size;
      picture.box = box_in(boxes[i], i, file->size.height, file->size.width);
      picture.pixels.layout =
          Layout::contiguous(DType::u8, {picture.box[0].size(), picture.box[1].size(),
                                         nb::cast<int64_t>(keywords["file_channels"])});
      arrays.emplace_back();
    } else {
      arrays.push_back(as_array_anywhere(images[i], "image " + std::to_string(i), Access::read));
      picture.pixels = boxed(arrays[i].view, boxes[i], i, nb::cast<bool>(keywords["is_chw"]));
    }
    check_same_device(arrays[i], "image " + std::to_string(i), arrays[0]);
    views.push_back(picture.pixels);
  }
  const bool has_files =
      std::ranges::any_of(pictures, [](const auto& own) { return own.open != nullptr; });
  const bool may_shrink = nb::cast<bool>(keywords["may_shrink"]);
  const PreprocessOptions options = preprocess_options(keywords_of(keywords));
  Dims shape = preprocess_shape(views, options);
  if (nhwc) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const Array result =
      result_array(out, arrays[0], Layout::contiguous(as_dtype(out_dtype, "out_dtype"), shape));
  View batch = result.view;
  if (batch.layout.shape != shape) {
    fail("out has shape ", show_shape(batch.layout.shape), ", but must have ", show_shape(shape));
  }
  if (nhwc) {
    for (Dims* dims : {&batch.layout.shape, &batch.layout.byte_strides}) {
      std::rotate(dims->begin() + 1, dims->end() - 1, dims->end());
    }
  }
  std::vector<const Array*> used;
  used.reserve(arrays.size() + 1);
  for (const Array& array : arrays) used.push_back(&array);
  used.push_back(&result);
  std::vector<std::exception_ptr> errors;
  if (has_files) {
    const Computation computation(result);
    errors = image::preprocess_files(pictures, batch, options, may_shrink);
  } else {
    compute(
        used, [&] { preprocess(views, batch, options); },
        [&](gpu::Call& call) { gpu::run_preprocess(call, views, batch, options); });
  }
  return nb::make_tuple(finish(result, arrays[0], !out.is_none()), exceptions_of(errors));
}

}  // namespace

void define_preprocess(nb::module_& module) {
  define(module, "preprocess", preprocess_images);
}

}  // namespace bandloom::python
