// The bindings of preprocess.
#include <algorithm>
#include <string>
#include <vector>

#include "arguments.h"
#include "errors.h"
#include "module.h"
#include "resize_options.h"
#include "results.h"
#include "torch_threads.h"

namespace bandloom::python {
namespace {

nb::object preprocess_arrays(const nb::list& images, const nb::dict& keywords, bool nhwc,
                             nb::handle out, nb::handle out_dtype) {
  std::vector<Array> arrays;
  std::vector<ConstView> views;
  for (const nb::handle image : images) {
    arrays.push_back(as_array(image, "image " + std::to_string(arrays.size()), Access::read));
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
  {
    const Computation computation(arrays[0]);
    preprocess(views, batch, options);
  }
  return finish(result, arrays[0], !out.is_none());
}

}  // namespace

void define_preprocess(nb::module_& module) {
  define(module, "preprocess", preprocess_arrays);
}

}  // namespace bandloom::python
