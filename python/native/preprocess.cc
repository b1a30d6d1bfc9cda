// The bindings of preprocess.
#include <algorithm>
#include <string>
#include <vector>

#include "arguments.h"
#include "cuda/resize/batch.h"
#include "devices.h"
#include "errors.h"
#include "module.h"
#include "resize_options.h"
#include "results.h"

namespace bandloom::python {
namespace {

nb::object preprocess_arrays(const nb::list& images, const nb::dict& keywords, bool nhwc,
                             nb::handle out, nb::handle out_dtype) {
  std::vector<Array> arrays;
  std::vector<ConstView> views;
  for (const nb::handle image : images) {
    const std::string name = "image " + std::to_string(arrays.size());
    arrays.push_back(as_array_anywhere(image, name, Access::read));
    check_same_device(arrays.back(), name, arrays[0]);
    views.push_back(arrays.back().view);
  }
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
  compute(
      used, [&] { preprocess(views, batch, options); },
      [&](gpu::Call& call) { gpu::run_preprocess(call, views, batch, options); });
  return finish(result, arrays[0], !out.is_none());
}

}  // namespace

void define_preprocess(nb::module_& module) {
  define(module, "preprocess", preprocess_arrays);
}

}  // namespace bandloom::python
