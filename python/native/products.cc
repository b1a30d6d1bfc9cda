// The bindings of matmul and convolution.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>

#include "arguments.h"
#include "bandloom/bandloom.h"
#include "epilogue_arguments.h"
#include "errors.h"
#include "graph/graph.h"
#include "module.h"
#include "results.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

// A weight as the caller gave it: packed, or an array.
template <class Packed>
struct Weight {
  const Packed* packed = nullptr;
  Array array;

  Weight(nb::handle object, std::string_view name) {
    if (nb::isinstance<Packed>(object)) {
      packed = nb::cast<const Packed*>(object);
    } else {
      array = as_array(object, name, Access::read);
    }
  }
  Dims shape() const { return packed != nullptr ? packed->shape() : array.view.layout.shape; }
};

nb::object matmul_arrays(nb::handle a, nb::handle b, const nb::tuple& epilogue, nb::handle out,
                         bool explains) {
  const Array left = as_array(a, "a", Access::read);
  const Weight<PackedMatrix> right(b, "b");
  const Layout& layout = left.view.layout;
  EpilogueArguments arguments(epilogue, layout.dtype);
  const Dims b_shape = right.shape();
  const Layout wanted =
      Layout::contiguous(arguments.out_dtype, matmul_shape(layout.shape, b_shape));
  arguments.check_channels(b_shape.size() == 1 ? 1 : b_shape.back());
  const MatmulOptions options{std::move(arguments.epilogue)};
  if (explains) {
    const MatmulPlan plan = right.packed != nullptr
                                ? MatmulPlan(layout, *right.packed, wanted, options)
                                : MatmulPlan(layout, right.array.view.layout, wanted, options);
    return nb::cast(plan.explain());
  }
  const Array result = result_array(out, left, wanted);
  {
    const Unlocked unlocked;
    if (right.packed != nullptr) {
      matmul(left.view, *right.packed, result.view, options, arguments.residual_view());
    } else {
      matmul(left.view, right.array.view, result.view, options, arguments.residual_view());
    }
  }
  return finish(result, left, !out.is_none());
}

HeightWidth as_pair(const nb::dict& keywords, const char* name) {
  const Dims values = as_integers(keywords[name], name);
  if (values.empty() || values.size() > 2) {
    fail({name, " is ", show(keywords[name]), "; it must be an integer or (height, width)"});
  }
  return {values.front(), values.back()};
}

void read_padding(nb::handle padding, const Dims& weight, ConvOptions& options) {
  const auto refuse = [&] {
    fail({"padding is ", show(padding),
          "; it must be an integer, (height, width) or (top, left, bottom, right)",
          options.transposed ? "" : ", or 'valid', or 'same' with a stride of 1"});
  };
  if (!nb::isinstance<nb::str>(padding)) {
    Dims sides = as_integers(padding, "padding");
    if (sides.size() == 1 || sides.size() == 2)
      sides = {sides[0], sides.back(), sides[0], sides.back()};
    if (sides.size() != 4) refuse();
    options.padding_before = {sides[0], sides[1]};
    options.padding_after = {sides[2], sides[3]};
    return;
  }
  const std::string_view name = as_text(padding, "padding");
  if (options.transposed ||
      (name != "valid" && (name != "same" || options.stride != HeightWidth{1, 1}))) {
    refuse();
  }
  for (size_t axis = 0; axis < 2 && name == "same" && weight.size() == 4; ++axis) {
    int64_t total = 0;
    // A wrong dilation or kernel is reported by its own name later.
    if (__builtin_mul_overflow(weight[2 + axis] - 1, options.dilation[axis], &total) || total < 0) {
      continue;
    }
    options.padding_before[axis] = total / 2;
    options.padding_after[axis] = total - total / 2;
  }
}

ConvOptions conv_options(const nb::dict& keywords, const Dims& weight) {
  ConvOptions options;
  options.stride = as_pair(keywords, "stride");
  options.dilation = as_pair(keywords, "dilation");
  options.groups = as_integer(keywords["groups"], "groups");
  options.transposed = keywords.contains("output_padding");
  if (options.transposed) options.output_padding = as_pair(keywords, "output_padding");
  if (keywords.contains("winograd")) options.winograd = as_flag(keywords["winograd"], "winograd");
  if (keywords.contains("padding_mode")) {
    options.padding_mode = as_option<PaddingMode>(keywords["padding_mode"], "padding_mode");
  }
  if (keywords.contains("shuffle")) {
    options.shuffle = as_integer(keywords["shuffle"], "shuffle");
    options.shuffle_order = as_option<ShuffleOrder>(keywords["shuffle_order"], "shuffle_order");
  }
  read_padding(keywords["padding"], weight, options);
  return options;
}

void add_batch(Layout& layout) {
  layout.shape.insert(layout.shape.begin(), 1);
  layout.byte_strides.insert(layout.byte_strides.begin(), 0);
}

nb::object conv_arrays(nb::handle x, nb::handle weight, const nb::dict& keywords,
                       const nb::tuple& epilogue, nb::handle out, bool explains) {
  Array input = as_array(x, "x", Access::read);
  const Weight<PackedConv> kernel(weight, "weight");
  Layout& layout = input.view.layout;
  const bool single = layout.rank() == 3;
  if (single) add_batch(layout);
  EpilogueArguments arguments(epilogue, layout.dtype);
  ConvOptions options = conv_options(keywords, kernel.shape());
  options.epilogue = std::move(arguments.epilogue);
  Layout model = layout;
  model.dtype = arguments.out_dtype;
  Layout wanted = result_layout(model, conv2d_shape(layout.shape, kernel.shape(), options),
                                nb::none(), keywords.attr("get")("memory_format"));
  arguments.check_channels(wanted.shape[1]);
  if (explains) {
    const ConvPlan plan = kernel.packed != nullptr
                              ? ConvPlan(layout, *kernel.packed, wanted, options)
                              : ConvPlan(layout, kernel.array.view, wanted, options);
    return nb::cast(plan.explain());
  }
  if (single) {
    wanted.shape.erase(wanted.shape.begin());
    wanted.byte_strides.erase(wanted.byte_strides.begin());
  }
  Array result = result_array(out, input, wanted);
  if (single) add_batch(result.view.layout);
  if (single && arguments.residual && arguments.residual->view.layout.rank() == 3) {
    add_batch(arguments.residual->view.layout);
  }
  {
    const Unlocked unlocked;
    if (kernel.packed != nullptr) {
      conv2d(input.view, *kernel.packed, result.view, options, arguments.residual_view());
    } else {
      conv2d(input.view, kernel.array.view, result.view, options, arguments.residual_view());
    }
  }
  return finish(result, input, !out.is_none());
}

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
    fail({"the pickle is from a later release of Bandloom"});
  }
  const Layout layout = graph::checked_layout(as_dtype(state[1], "the pickle's type"),
                                              as_integers(state[2], "the pickle's shape"));
  const auto bytes = nb::cast<nb::bytes>(state[3]);
  if (std::cmp_not_equal(bytes.size(), layout.byte_count())) fail({"the pickle is damaged"});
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

void define_products(nb::module_& module) {
  define_packed<PackedMatrix>(module, "PackedMatrix", "b",
                              "A copy of a constant (K, N) matrix, packed once for `matmul`.");
  define_packed<PackedConv>(module, "PackedConv", "weight",
                            "A copy of a constant weight for `conv2d` or `conv_transpose2d`, which "
                            "is packed on its first use.");
  define(module, "matmul", matmul_arrays);
  define(module, "conv2d", conv_arrays);
}

}  // namespace bandloom::python
