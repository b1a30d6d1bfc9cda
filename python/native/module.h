#pragma once

#include <nanobind/nanobind.h>

namespace bandloom::python {

namespace nb = nanobind;

/// Every argument may be None, so that our own checks word the error.
template <class Result, class... Arguments>
void define(nb::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}

void define_resize(nb::module_& module);
void define_shuffle(nb::module_& module);
void define_image_files(nb::module_& module);
void define_preprocess(nb::module_& module);
void define_packed_weights(nb::module_& module);
void define_matmul(nb::module_& module);
void define_conv(nb::module_& module);
void define_spmm(nb::module_& module);
void define_sparse(nb::module_& module);
void define_sparse_files(nb::module_& module);
void define_models(nb::module_& module);
void define_upscale(nb::module_& module);
void define_custom_ops(nb::module_& module);
void define_devices(nb::module_& module);
void define_npus(nb::module_& module);
void define_tuning(nb::module_& module);

}  // namespace bandloom::python
