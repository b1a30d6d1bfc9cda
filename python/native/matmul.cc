// The bindings of matmul.
#include <nanobind/stl/string.h>

#include <string>

#include "arguments.h"
#include "cpu/matmul/matmul.h"
#include "epilogue_arguments.h"
#include "module.h"
#include "results.h"
#include "torch_threads.h"

namespace bandloom::python {
namespace {

class MatmulCall {
 public:
  MatmulCall(nb::handle a, nb::handle b, const EpilogueKeywords& keywords)
      : a_(as_array(a, "a", Access::read)),
        b_(read_b(b)),
        epilogue_(keywords, a_.view.layout.dtype) {
    const Shape& b_shape = b_.view.layout.shape;
    result_ =
        InlineLayout::contiguous(epilogue_.out_dtype, product_shape(a_.view.layout.shape, b_shape));
    epilogue_.check_channels(b_shape.size() == 1 ? 1 : b_shape.back());
  }

  nb::object run(nb::handle out) const {
    const Array result = result_array(out, a_, result_);
    {
      const Computation computation(a_);
      run_matmul(a_.view, b_, result.view, epilogue_.view, epilogue_.residual);
    }
    return finish(result, a_, !out.is_none());
  }

  std::string explain() const {
    return detail::BoundMatmul(a_.view.layout, b_, result_, epilogue_.view, 0).explain();
  }

 private:
  detail::RightOperand read_b(nb::handle b) {
    if (nb::isinstance<PackedMatrix>(b)) return panels_of(nb::cast<const PackedMatrix&>(b));
    const Array array = as_array(b, "b", Access::read);
    b_keeper_ = array.keeper;
    return {array.view};
  }

  Array a_;
  nb::object b_keeper_;
  detail::RightOperand b_;
  EpilogueArguments epilogue_;
  InlineLayout result_;
};

nb::object matmul_arrays(nb::handle a, nb::handle b, nb::handle bias, nb::handle activation,
                         nb::handle residual, nb::handle out_dtype, nb::handle quant,
                         nb::handle out) {
  return MatmulCall(a, b, {bias, activation, residual, out_dtype, quant}).run(out);
}

std::string explain_matmul(nb::handle a, nb::handle b, nb::handle out_dtype, nb::handle quant) {
  return MatmulCall(a, b, {.out_dtype = out_dtype, .quant = quant}).explain();
}

}  // namespace

void define_matmul(nb::module_& module) {
  define(module, "matmul", matmul_arrays);
  define(module, "explain_matmul", explain_matmul);
}

}  // namespace bandloom::python
