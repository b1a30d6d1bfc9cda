// The classes of packed weights, and their pickles.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "arguments.h"
#include "arrays.h"
#include "errors.h"
#include "graph/graph.h"
#include "module.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

// A pickle holds the version, the type's name, the shape and the elements in row-major order, so it
// loads on any instruction set.
constexpr int kPickleVersion = 1;

template <class Packed>
nb::tuple state_of(const Packed& packed) {
  const Layout layout = Layout::contiguous(packed.dtype(), packed.shape());
  const auto bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, layout.byte_count()));
  if (!bytes.is_valid()) throw nb::python_error();
  packed.unpack({PyBytes_AsString(bytes.ptr()), layout});
  return nb::make_tuple(kPickleVersion, name_of(layout.dtype), layout.shape, bytes);
}

template <class Packed>
void restore(Packed* self, const nb::tuple& state) {
  if (state.size() != 4 || as_integer(state[0], "the pickle's version") != kPickleVersion) {
    fail("the pickle is from a later release of Bandloom");
  }
  const Layout layout = graph::checked_layout(as_dtype(state[1], "the pickle's type"),
                                              as_integers(state[2], "the pickle's shape"));
  const auto bytes = nb::cast<nb::bytes>(state[3]);
  if (std::cmp_not_equal(bytes.size(), layout.byte_count())) fail("the pickle is damaged");
  const Unlocked unlocked;
  new (self) Packed({bytes.data(), layout});
}

template <class Packed>
void define_packed(nb::module_& module, const char* name, const char* argument, const char* doc) {
  nb::class_<Packed>(module, name, doc)
      .def(
          "__init__",
          [argument](Packed* self, nb::handle weight) {
            const Array array = as_array(weight, argument, Access::read);
            const Unlocked unlocked;
            new (self) Packed(array.view);
          },
          nb::arg(argument).none())
      .def_prop_ro("shape", [](const Packed& self) { return nb::tuple(nb::cast(self.shape())); })
      .def_prop_ro("dtype", [](const Packed& self) { return name_of(self.dtype()); })
      .def_prop_ro("nbytes", &Packed::byte_count)
      .def("__getstate__", state_of<Packed>)
      .def("__setstate__", restore<Packed>)
      // The default one refuses protocols 0 and 1.
      .def("__reduce_ex__",
           [](nb::handle self, nb::handle /*protocol*/) {
             return nb::make_tuple(nb::module_::import_("copyreg").attr("__newobj__"),
                                   nb::make_tuple(self.type()), self.attr("__getstate__")());
           })
      .attr("__module__") = "bandloom";
}

}  // namespace

void define_packed_weights(nb::module_& module) {
  define_packed<PackedMatrix>(module, "PackedMatrix", "b",
                              "A copy of a constant (K, N) matrix, packed once for `matmul`.");
  define_packed<PackedConv>(module, "PackedConv", "weight",
                            "A copy of a constant weight for `conv2d` or `conv_transpose2d`, which "
                            "is packed on its first use.");
}

}  // namespace bandloom::python
