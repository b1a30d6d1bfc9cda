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
#include "core/interruption.h"
#include "core/memory_limit.h"
#include "errors.h"
#include "module.h"
#include "torch_threads.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

nb::dict describe() {
  const CpuInfo& cpu = cpu_info();
  nb::list isas;
  for (const Isa isa : cpu.isas) isas.append(name_of(isa));
  settle_thread_count();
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
  fail("isa is '", wanted, "'; this machine can run ", show(describe()["isas"]));
}

// Made once, and never released.
PyObject* device_error_type = nullptr;

void register_errors(nb::module_& module) {
  device_error_type = PyErr_NewExceptionWithDoc(
      "bandloom.DeviceError", "A device, its driver or its library is missing, or has failed.",
      PyExc_RuntimeError, nullptr);
  module.attr("DeviceError") = nb::handle(device_error_type);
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
        } catch (const TooLargeError& error) {
          PyErr_SetObject(static_cast<PyObject*>(too_large_type), decoded(error.what()).ptr());
        } catch (const TypeError& error) {
          PyErr_SetObject(PyExc_TypeError, decoded(error.what()).ptr());
        } catch (const UnsupportedError& error) {
          PyErr_SetObject(PyExc_NotImplementedError, decoded(error.what()).ptr());
        } catch (const DeviceError& error) {
          PyErr_SetObject(device_error_type, decoded(error.what()).ptr());
        } catch (const FileError& error) {
          PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code(), decoded(error.what())).ptr());
        } catch (const Error& error) {
          PyErr_SetObject(PyExc_ValueError, decoded(error.what()).ptr());
        }
      },
      too_large);
}

// Made once, and never released.
PyObject* warning_type = nullptr;

void register_warnings(nb::module_& module) {
  warning_type = PyErr_NewExceptionWithDoc(
      "bandloom.BandloomWarning", "A call goes on, but its result rests on something uncertain.",
      PyExc_UserWarning, nullptr);
  module.attr("BandloomWarning") = nb::handle(warning_type);
  set_warning_handler([](std::string_view message) {
    const Locked locked;
    // The first frame is the package's own.
    const nb::object text = decoded(message);
    if (or_sleep_for_ever([&] { return PyErr_WarnFormat(warning_type, 2, "%U", text.ptr()); }) !=
        0) {
      throw nb::python_error();
    }
  });
}

void define_all(nb::module_& module) {
  // A daemon thread or a kept traceback may hold our objects at exit, and that is no fault.
  nb::set_leak_warnings(false);
  import_numpy();
  register_errors(module);
  register_warnings(module);
  define_resize(module);
  define_shuffle(module);
  define_image_files(module);
  define_preprocess(module);
  define_packed_weights(module);
  define_matmul(module);
  define_conv(module);
  define_sparse(module);
  define_spmm(module);
  define_sparse_files(module);
  define_models(module);
  define_upscale(module);
  define_custom_ops(module);
  define_devices(module);
  define_npus(module);
  define_tuning(module);
  define(module, "set_isa", choose_isa);
  define(
      module, "set_num_threads", +[](nb::handle count) {
        constexpr int64_t kMost = std::numeric_limits<int>::max();
        choose_thread_count(
            static_cast<int>(std::clamp(as_integer(count, "count"), -kMost, kMost)));
      });
  module.def(
      "shape_of",
      [](nb::handle array, std::string_view name) {
        Dims shape = as_array_anywhere(array, name, Access::read, Elements::bits).view.layout.shape;
        shape.pop_back();
        return shape;
      },
      nb::arg().none(), nb::arg());
  module.def("arrow_bytes", arrow_bytes);
  module.def("advise_huge_pages", [](const nb::int_& address, size_t size) {
    advise_huge_pages(PyLong_AsVoidPtr(address.ptr()), size);
  });
  module.def("new_block", new_block);
  module.def("prepare_tensor", prepare_tensor);
  module.def("memory_limit", memory_limit);
  module.def("check_fits", [](double bytes) { check_fits_in_memory(bytes, "the output"); });
  module.def("get_num_threads", [] {
    settle_thread_count();
    return get_num_threads();
  });
  module.def("info", describe);
  module.attr("version") = version();
}

}  // namespace
}  // namespace bandloom::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro fixes the signature.
NB_MODULE(_native, module) {
  bandloom::python::define_all(module);
}
