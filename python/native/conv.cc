// The bindings of convolution.
#include <nanobind/stl/string.h>

#include <string>

#include "arguments.h"
#include "cpu/conv/conv.h"
#include "cuda/products/conv.h"
#include "devices.h"
#include "epilogue_arguments.h"
#include "errors.h"
#include "module.h"
#include "results.h"

namespace bandloom::python {
namespace {

HeightWidth as_pair(nb::handle value, std::string_view name) {
  const Shape values = as_integers(value, name);
  if (values.empty() || values.size() > 2) {
    fail(name, " is ", show(value), "; it must be an integer or (height, width)");
  }
  return {values.front(), values.back()};
}

ConvOptions shared_conv_options(nb::handle stride, nb::handle dilation, nb::handle groups,
                                nb::handle winograd) {
  return {.stride = as_pair(stride, "stride"),
          .dilation = as_pair(dilation, "dilation"),
          .groups = as_integer(groups, "groups"),
          .winograd = as_flag(winograd, "winograd")};
}

void read_padding(nb::handle padding, const Shape& weight, ConvOptions& options) {
  const auto refuse = [&] {
    fail("padding is ", show(padding),
         "; it must be an integer, (height, width) or (top, left, bottom, right)",
         options.transposed ? "" : ", or 'valid', or 'same' with a stride of 1");
  };
  if (!nb::isinstance<nb::str>(padding)) {
    Shape sides = as_integers(padding, "padding");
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

void add_batch(InlineLayout& layout) {
  layout.shape.push_front(1);
  layout.byte_strides.push_front(0);
}

class ConvolutionCall {
 public:
  /// It adds the padding to `options`, and refers to them.
  ConvolutionCall(nb::handle x, nb::handle weight, nb::handle padding, ConvOptions& options,
                  const EpilogueKeywords& keywords, nb::handle memory_format)
      : x_(as_array_anywhere(x, "x", Access::read)),
        weight_(read_weight(weight)),
        options_(options),
        epilogue_(keywords, x_.view.layout.dtype, x_),
        lacks_batch_(x_.view.layout.rank() == 3) {
    if (lacks_batch_) add_batch(x_.view.layout);
    detail::Residual& residual = epilogue_.residual;
    if (lacks_batch_ && residual && residual->layout.rank() == 3) add_batch(residual->layout);
    read_padding(padding, weight_.view.layout.shape, options);
    result_ = x_.view.layout;
    result_.dtype = epilogue_.out_dtype;
    result_ =
        result_layout(result_, convolved_shape(result_.shape, weight_.view.layout.shape, options),
                      nb::none(), memory_format);
    epilogue_.check_channels(result_.shape[1]);
  }

  nb::object run(nb::handle out) const {
    InlineLayout wanted = result_;
    if (lacks_batch_) {
      wanted.shape.pop_front();
      wanted.byte_strides.pop_front();
    }
    Array result = result_array(out, x_, wanted);
    if (lacks_batch_) add_batch(result.view.layout);
    compute(
        epilogue_.arrays_with({&x_, &weight_array_, &result}),
        [&] {
          run_conv(x_.view, weight_, result.view, options_, epilogue_.view, epilogue_.residual);
        },
        [&](gpu::Call& call) { queue(call, result.view); });
    return finish(result, x_, !out.is_none());
  }

  std::string explain() const {
    if (const gpu::Gpu* const gpu = gpu_for(x_)) {
      return gpu::Call::outline(
                 *gpu, [&](gpu::Call& call) { queue(call, {gpu::Call::nowhere(), result_}); })
          .explanation;
    }
    return detail::explain(detail::ConvProgram(
        {x_.view.layout, weight_.view.layout, result_, options_, epilogue_.view},
        detail::Machine(0)));
  }

 private:
  detail::ConvWeight read_weight(nb::handle weight) {
    if (nb::isinstance<PackedConv>(weight)) {
      check_takes_packed("weight", x_);
      return store_of(nb::cast<const PackedConv&>(weight));
    }
    weight_array_ = as_array_anywhere(weight, "weight", Access::read);
    check_same_device(weight_array_, "weight", x_);
    return {weight_array_.view};
  }

  void queue(gpu::Call& call, const detail::InlineView& out) const {
    gpu::run_conv(call, x_.view, weight_.view, out, options_, epilogue_.finishing());
  }

  Array x_;
  Array weight_array_;
  detail::ConvWeight weight_;
  const ConvOptions& options_;
  EpilogueArguments epilogue_;
  bool lacks_batch_;
  InlineLayout result_;
};

nb::object convolve(nb::handle x, nb::handle weight, nb::handle bias, nb::handle stride,
                    nb::handle padding, nb::handle dilation, nb::handle groups,
                    nb::handle padding_mode, nb::handle activation, nb::handle residual,
                    nb::handle shuffle, nb::handle shuffle_order, nb::handle out_dtype,
                    nb::handle quant, nb::handle memory_format, nb::handle winograd,
                    nb::handle out) {
  ConvOptions options = shared_conv_options(stride, dilation, groups, winograd);
  options.padding_mode = as_option<PaddingMode>(padding_mode, "padding_mode");
  options.shuffle = as_integer(shuffle, "shuffle");
  options.shuffle_order = as_option<ShuffleOrder>(shuffle_order, "shuffle_order");
  return ConvolutionCall(x, weight, padding, options,
                         {bias, activation, residual, out_dtype, quant}, memory_format)
      .run(out);
}

nb::object convolve_transposed(nb::handle x, nb::handle weight, nb::handle bias, nb::handle stride,
                               nb::handle padding, nb::handle output_padding, nb::handle groups,
                               nb::handle dilation, nb::handle activation, nb::handle residual,
                               nb::handle out_dtype, nb::handle quant, nb::handle memory_format,
                               nb::handle winograd, nb::handle out) {
  ConvOptions options = shared_conv_options(stride, dilation, groups, winograd);
  options.transposed = true;
  options.output_padding = as_pair(output_padding, "output_padding");
  return ConvolutionCall(x, weight, padding, options,
                         {bias, activation, residual, out_dtype, quant}, memory_format)
      .run(out);
}

std::string explain_convolution(nb::handle x, nb::handle weight, nb::handle bias, nb::handle stride,
                                nb::handle padding, nb::handle dilation, nb::handle groups,
                                nb::handle out_dtype, nb::handle quant, nb::handle winograd,
                                nb::handle transposed) {
  ConvOptions options = shared_conv_options(stride, dilation, groups, winograd);
  options.transposed = as_flag(transposed, "transposed");
  return ConvolutionCall(x, weight, padding, options,
                         {.bias = bias, .out_dtype = out_dtype, .quant = quant}, nb::none())
      .explain();
}

}  // namespace

void define_conv(nb::module_& module) {
  define(module, "conv2d", convolve);
  define(module, "conv_transpose2d", convolve_transposed);
  define(module, "explain_conv2d", explain_convolution);
}

}  // namespace bandloom::python
