// The bindings of matmul.
#include <nanobind/stl/string.h>

#include <string>
#include <vector>

#include "arguments.h"
#include "cpu/matmul/matmul.h"
#include "cuda/products/matmul.h"
#include "devices.h"
#include "epilogue_arguments.h"
#include "module.h"
#include "results.h"

namespace bandloom::python {
namespace {

class MatmulCall {
 public:
  MatmulCall(nb::handle a, nb::handle b, const EpilogueKeywords& keywords)
      : a_(as_array_anywhere(a, "a", Access::read)),
        b_(read_b(b)),
        epilogue_(keywords, a_.view.layout.dtype, a_) {
    const Shape& b_shape = b_.view.layout.shape;
    result_ =
        InlineLayout::contiguous(epilogue_.out_dtype, product_shape(a_.view.layout.shape, b_shape));
    epilogue_.check_channels(b_shape.size() == 1 ? 1 : b_shape.back());
  }

  nb::object run(nb::handle out) const {
    const Array result = result_array(out, a_, result_);
    compute(
        epilogue_.arrays_with({&a_, &b_array_, &result}),
        [&] { run_matmul(a_.view, b_, result.view, epilogue_.view, epilogue_.residual); },
        [&](gpu::Call& call) { queue(call, result.view); });
    return finish(result, a_, !out.is_none());
  }

  std::string explain() const {
    if (const gpu::Gpu* const gpu = gpu_for(a_)) {
      return gpu::Call::outline(
                 *gpu, [&](gpu::Call& call) { queue(call, {gpu::Call::nowhere(), result_}); })
          .explanation;
    }
    return detail::BoundMatmul(a_.view.layout, b_, result_, epilogue_.view, 0).explain();
  }

 private:
  detail::RightOperand read_b(nb::handle b) {
    if (nb::isinstance<PackedMatrix>(b)) {
      check_takes_packed("b", a_);
      packed_ = &nb::cast<const PackedMatrix&>(b);
      return panels_of(*packed_);
    }
    b_array_ = as_array_anywhere(b, "b", Access::read);
    check_same_device(b_array_, "b", a_);
    return {b_array_.view};
  }

  void queue(gpu::Call& call, const detail::InlineView& out) const {
    if (packed_ == nullptr)
      return gpu::run_matmul(call, a_.view, b_.view, out, epilogue_.finishing());
    const Layout layout = Layout::contiguous(b_.view.layout.dtype, b_.view.layout.shape);
    std::vector<std::byte> values(InlineLayout(layout).byte_count());
    packed_->unpack({values.data(), layout});
    gpu::run_matmul(call, a_.view, {values.data(), layout}, out, epilogue_.finishing());
    call.finish();
  }

  Array a_;
  Array b_array_;
  const PackedMatrix* packed_ = nullptr;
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
