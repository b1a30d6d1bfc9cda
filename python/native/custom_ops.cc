// Operators that are written in Python. They are called from any thread, without the GIL.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "arguments.h"
#include "arrays.h"
#include "bandloom/custom_op.h"
#include "core/checks.h"
#include "cpu/shuffle/views.h"
#include "errors.h"
#include "module.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

// A reference that may be dropped without the GIL.
std::shared_ptr<PyObject> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const Locked locked;
            Py_DECREF(held);
          }};
}

// Nothing lies between the call and the handler, so a thread that Python ends there destroys
// nothing.
nb::object call_python(nb::handle function, const nb::tuple& arguments) {
  PyObject* const result =
      or_sleep_for_ever([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::dict as_dict(const Attributes& attributes) {
  nb::dict dict;
  for (const auto& [name, attribute] : attributes) {
    dict[decoded(name)] = std::visit(
        []<class T>(const T& value) -> nb::object {
          if constexpr (std::is_same_v<T, std::string>) {
            return decoded(value);
          } else {
            return nb::cast(value);
          }
        },
        attribute);
  }
  return dict;
}

// The function gets copies, which it may keep or change.
void compute(nb::handle function, std::span<const ConstView> inputs, std::span<const View> outputs,
             const Attributes& attributes) {
  nb::list arrays;
  for (const ConstView& input : inputs) {
    const Array copy = new_array({}, Layout::contiguous(input.layout.dtype, input.layout.shape));
    detail::copy_view(input, copy.view);
    arrays.append(copy.object);
  }
  nb::list types;
  for (const View& output : outputs) types.append(name_of(output.layout.dtype));
  const auto results =
      nb::cast<nb::list>(call_python(function, nb::make_tuple(arrays, as_dict(attributes), types)));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Array result = as_array(results[i], "the operator's result", Access::read, Elements::any);
    const Layout& wanted = outputs[i].layout;
    detail::check_matches(result.view.layout, wanted.dtype, wanted.shape, "the operator's result");
    detail::copy_view(result.view, outputs[i]);
  }
}

// The rule returns an empty array for the type of each output, and its shape.
std::vector<Layout> infer(nb::handle rule, std::span<const Layout> inputs,
                          const Attributes& attributes) {
  nb::list given;
  for (const Layout& input : inputs)
    given.append(nb::make_tuple(name_of(input.dtype), input.shape));
  std::vector<Layout> outputs;
  for (const nb::handle output : call_python(rule, nb::make_tuple(given, as_dict(attributes)))) {
    const DType dtype =
        as_array(output[0], "the operator's output", Access::read, Elements::any).view.layout.dtype;
    outputs.push_back({dtype, as_integers(output[1], "the operator's shape"), {}});
  }
  return outputs;
}

void register_python_op(nb::handle domain, nb::handle name, nb::handle function, nb::handle rule,
                        nb::handle reach) {
  CustomOp op{[held = share(function)](auto inputs, auto outputs, const Attributes& attributes) {
                const Locked locked;
                compute(held.get(), inputs, outputs, attributes);
              },
              [held = share(rule)](auto inputs, const Attributes& attributes) {
                const Locked locked;
                return infer(held.get(), inputs, attributes);
              }};
  if (!reach.is_none()) op.reach = as_integer(reach, "reach");
  register_op(std::string(as_text(domain, "domain")), std::string(as_text(name, "name")),
              std::move(op));
}

}  // namespace

void define_custom_ops(nb::module_& module) {
  define(module, "register_op", register_python_op);
}

}  // namespace bandloom::python
