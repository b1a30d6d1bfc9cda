// The bindings of matmul.
#include <nanobind/stl/string.h>

#include <string>
#include <vector>

#include "arguments.h"
#include "cpu/matmul/matmul.h"
#include "cuda/products/matmul.h"
#include "devices.h"
#include "epilogue_arguments.h"
#include "errors.h"
#include "module.h"
#include "npus.h"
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
    if (goes_to_npu(a_)) {
      on_npu(result.view);
      return finish(result, a_, !out.is_none());
    }
    compute(
        epilogue_.arrays_with({&a_, &b_array_, &result}),
        [&] { run_matmul(a_.view, b_, result.view, epilogue_.view, epilogue_.residual); },
        [&](gpu::Call& call) { queue(call, result.view); });
    return finish(result, a_, !out.is_none());
  }

  std::string explain() const {
    if (goes_to_npu(a_)) return on_npu({nullptr, result_});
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

  // A packed matrix is unpacked into `values`.
  detail::InlineConstView plain_b(std::vector<std::byte>& values) const {
    if (packed_ == nullptr) return b_.view;
    const InlineLayout layout =
        InlineLayout::contiguous(b_.view.layout.dtype, b_.view.layout.shape);
    values.resize(layout.byte_count());
    packed_->unpack({values.data(), layout});
    return {values.data(), layout};
  }

  void queue(gpu::Call& call, const detail::InlineView& out) const {
    std::vector<std::byte> values;
    gpu::run_matmul(call, a_.view, plain_b(values), out, epilogue_.finishing());
    if (!values.empty()) call.finish();
  }

  std::string on_npu(const detail::InlineView& out) const {
    if (epilogue_.residual) fail<UnsupportedError>("an NPU adds no residual");
    std::vector<std::byte> values;
    return run_on_npu({a_.view, plain_b(values)}, out, Packing::contiguous,
                      [&](const auto& from, const auto& to) {
                        return plan_matmul(*chosen_npu(), from[0], from[1], to, epilogue_.view);
                      });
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
