// `bandloom._native`. The package's functions add names, defaults and docstrings.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "arguments.h"
#include "arrays.h"
#include "bandloom/bandloom.h"
#include "errors.h"
#include "module.h"
#include "results.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

// Without the last axis, which holds an element's bits.
std::string show_elements(const Layout& layout) {
  return show_shape({layout.shape.begin(), layout.shape.end() - 1});
}

nb::object shuffle_array(nb::handle x, nb::handle factor, nb::handle order, bool inverse,
                         nb::handle out) {
  const Array source = as_array(x, "x", Access::read, Elements::bits);
  const Layout& layout = source.view.layout;
  if (layout.rank() < 4) {
    fail({"x has ", std::to_string(layout.rank() - 1), " dimensions; it must be (..., C, H, W)"});
  }
  const ShuffleOptions options{.factor = as_integer(factor, "factor"),
                               .order = as_shuffle_order(order, "order"),
                               .channel_axis = -4};
  Dims shape = (inverse ? pixel_unshuffled_shape : pixel_shuffled_shape)(layout.shape, options);

  // The bits of an element stay innermost, whatever the order of the other axes.
  Layout elements = layout;
  elements.shape.pop_back();
  elements.byte_strides.pop_back();
  Layout wanted = Layout::like(elements, layout.dtype, {shape.begin(), shape.end() - 1});
  for (int64_t& stride : wanted.byte_strides) stride *= shape.back();
  wanted.byte_strides.push_back(size_of(layout.dtype));
  wanted.shape = std::move(shape);

  const Array result = out.is_none() ? new_array(source, wanted, Elements::bits)
                                     : as_array(out, "out", Access::write, Elements::bits);
  if (!out.is_none() && nb::hasattr(out, "dtype") && nb::hasattr(x, "dtype")) {
    const std::string given = dtype_name(out.attr("dtype"));
    const std::string needed = dtype_name(x.attr("dtype"));
    if (given != needed) fail<TypeError>({"out has type ", given, ", but x has type ", needed});
  }
  if (result.view.layout.shape != wanted.shape) {
    fail({"out has shape ", show_elements(result.view.layout), ", but must have ",
          show_elements(wanted)});
  }
  {
    const Unlocked unlocked;
    (inverse ? pixel_unshuffle : pixel_shuffle)(source.view, result.view, options);
  }
  return finish(result, source, !out.is_none());
}

nb::object preprocess_arrays(const nb::list& images, const nb::dict& keywords, bool nhwc,
                             nb::handle out, nb::handle out_dtype) {
  std::vector<Array> arrays;
  std::vector<ConstView> views;
  for (const nb::handle image : images) {
    arrays.push_back(as_array(image, "image " + std::to_string(arrays.size()), Access::read));
    views.push_back(arrays.back().view);
  }
  const PreprocessOptions options = preprocess_options(keywords);
  Dims shape = preprocessed_shape(views, options);
  if (nhwc) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const Array result =
      result_array(out, arrays[0], Layout::contiguous(as_dtype(out_dtype, "out_dtype"), shape));
  View batch = result.view;
  if (batch.layout.shape != shape) {
    fail({"out has shape ", show_shape(batch.layout.shape), ", but must have ", show_shape(shape)});
  }
  if (nhwc) {
    for (Dims* dims : {&batch.layout.shape, &batch.layout.byte_strides}) {
      std::rotate(dims->begin() + 1, dims->end() - 1, dims->end());
    }
  }
  {
    const Unlocked unlocked;
    preprocess(views, batch, options);
  }
  return finish(result, arrays[0], !out.is_none());
}

nb::dict describe() {
  const CpuInfo& cpu = cpu_info();
  nb::list isas;
  for (const Isa isa : cpu.isas) isas.append(name_of(isa));
  nb::dict info;
  info["version"] = version();
  info["cpu"] = cpu.name;
  info["isa"] = name_of(active_isa());
  info["isas"] = isas;
  info["threads"] = get_num_threads();
  info["usable_cores"] = cpu.usable_cores;
  info["l1_bytes"] = cpu.l1_bytes;
  info["l2_bytes"] = cpu.l2_bytes;
  info["l3_bytes"] = cpu.l3_bytes;
  return info;
}

void choose_isa(nb::handle name) {
  const std::string_view wanted = as_text(name, "isa");
  for (const Isa isa : cpu_info().isas) {
    if (name_of(isa) == wanted) return set_isa(isa);
  }
  fail({"isa is '", wanted, "'; this machine can run ", show(describe()["isas"])});
}

void register_errors(nb::module_& module) {
  const nb::tuple bases =
      nb::make_tuple(nb::handle(PyExc_MemoryError), nb::handle(PyExc_ValueError));
  PyObject* const too_large = PyErr_NewExceptionWithDoc(
      "bandloom.TooLargeError", "A result or a table would not fit this machine's memory.",
      bases.ptr(), nullptr);
  module.attr("TooLargeError") = nb::handle(too_large);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* too_large_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const detail::Interrupted&) {
          if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_KeyboardInterrupt);
        } catch (const MemoryError& error) {
          PyErr_SetObject(static_cast<PyObject*>(too_large_type), decoded(error.what()).ptr());
        } catch (const TypeError& error) {
          PyErr_SetObject(PyExc_TypeError, decoded(error.what()).ptr());
        } catch (const FileError& error) {
          PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code(), decoded(error.what())).ptr());
        } catch (const Error& error) {
          PyErr_SetObject(PyExc_ValueError, decoded(error.what()).ptr());
        }
      },
      too_large);
}

void define_all(nb::module_& module) {
  import_numpy();
  register_errors(module);
  define_resize(module);
  define(module, "shuffle", shuffle_array);
  define(module, "preprocess", preprocess_arrays);
  define_products(module);
  define_sparse(module);
  define_sparse_files(module);
  define_models(module);
  define_upscale(module);
  define_custom_ops(module);
  define(module, "set_isa", choose_isa);
  define(
      module, "set_num_threads", +[](nb::handle count) {
        constexpr int64_t kMost = std::numeric_limits<int>::max();
        set_num_threads(static_cast<int>(std::clamp(as_integer(count, "count"), -kMost, kMost)));
      });
  module.def(
      "shape_of",
      [](nb::handle array, std::string_view name) {
        return as_array(array, name, Access::read).view.layout.shape;
      },
      nb::arg().none(), nb::arg());
  module.def("arrow_bytes", arrow_bytes);
  module.def("advise_huge_pages", [](const nb::int_& address, size_t size) {
    advise_huge_pages(PyLong_AsVoidPtr(address.ptr()), size);
  });
  module.def("check_fits", [](double bytes) { check_fits_in_memory(bytes, "the output"); });
  module.def("get_num_threads", get_num_threads);
  module.def("info", describe);
  module.attr("version") = version();
}

}  // namespace
}  // namespace bandloom::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro fixes the signature.
NB_MODULE(_native, module) {
  bandloom::python::define_all(module);
}
