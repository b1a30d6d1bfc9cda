#include "epilogue_arguments.h"

#include <cstring>
#include <string>
#include <utility>

#include "arguments.h"
#include "core/element.h"
#include "core/memory_limit.h"
#include "errors.h"
#include "results.h"
#include "simd/matrix.h"

namespace bandloom::python {
namespace {

bool is_array(nb::handle value) {
  return nb::hasattr(value, "__dlpack__");
}

// An empty vector would mean that the argument is absent.
template <class T>
std::vector<T> not_empty(std::vector<T> values, std::string_view name) {
  if (values.empty()) fail({name, " is empty; it must have a value per output channel"});
  return values;
}

template <class T>
std::vector<T> elements_of(const View& view, std::string_view name) {
  const Layout& layout = view.layout;
  const int64_t count = layout.rank() == 0 ? 1 : layout.shape.back();
  if (layout.element_count() != count) {
    fail({name, " has shape ", show_shape(layout.shape), "; it must be a vector"});
  }
  check_fits_in_memory(4.0 * static_cast<double>(count), "a vector of channels");
  const int64_t stride = layout.rank() == 0 ? 0 : layout.byte_strides.back();
  const auto* data = static_cast<const std::byte*>(view.data);
  std::vector<T> values(count);
  if (layout.dtype == (std::is_integral_v<T> ? DType::i32 : DType::f32)) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(&values[i], data + i * stride, sizeof(T));
  } else if (std::is_same_v<T, float> && detail::is_narrow_float(layout.dtype)) {
    const detail::Converter widen(active_isa(), {layout.dtype, DType::f32});
    widen({data, 0, stride}, {reinterpret_cast<std::byte*>(values.data()), 0, sizeof(T)}, 1, count);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      values[i] = static_cast<T>(detail::load_element(data + i * stride, layout.dtype));
    }
  }
  return values;
}

std::vector<float> as_floats(nb::handle value, std::string_view name) {
  if (value.is_none()) return {};
  if (is_array(value)) {
    return not_empty(elements_of<float>(as_array(value, name, Access::read).view, name), name);
  }
  const std::vector<double> reals = not_empty(as_reals(value, name), name);
  return {reals.begin(), reals.end()};
}

int32_t as_zero_point(int64_t value, std::string_view name) {
  if (!std::in_range<int32_t>(value)) {
    fail({name, " is ", std::to_string(value), "; it must be a value of the operand's type"});
  }
  return static_cast<int32_t>(value);
}

void read_bias(nb::handle bias, DType a, Epilogue& epilogue) {
  if (!is_array(bias)) {
    const std::vector<double> reals = as_reals(bias, "bias");
    epilogue.bias.assign(reals.begin(), reals.end());
    return;
  }
  const Array array = as_array(bias, "bias", Access::read);
  const DType dtype = array.view.layout.dtype;
  if (!detail::is_integer(dtype)) {
    epilogue.bias = elements_of<float>(array.view, "bias");
  } else if (dtype == DType::i32 && detail::is_byte(a)) {
    epilogue.quant.bias = elements_of<int32_t>(array.view, "bias");
  } else {
    fail<TypeError>({"bias has type ", name_of(dtype),
                     "; it must have a floating-point type, or int32 for integer operands"});
  }
}

Activation as_activation(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::str>(value)) return {as_option<ActivationKind>(value, "activation")};
  if (!nb::hasattr(value, "slope")) {
    fail<TypeError>({"activation is ", show(value), "; it must be a name or an Activation"});
  }
  Activation activation{as_option<ActivationKind>(value.attr("name"), "activation"),
                        as_floats(value.attr("slope"), "slope")};
  for (const auto& [name, bound] : {std::pair{"min", &activation.min}, {"max", &activation.max}}) {
    const nb::object given = value.attr(name);
    if (!given.is_none()) *bound = static_cast<float>(as_real(given, name));
  }
  return activation;
}

struct GivenScales {
  bool of_operands = false;
  bool of_output = false;
};

GivenScales read_quantization(nb::handle value, Quantization& quant) {
  if (value.is_none()) return {};
  if (!nb::hasattr(value, "a_zero_point")) {
    fail<TypeError>({"quant is ", show(value), "; it must be a Quantization"});
  }
  const auto read_scale = [&](const char* name, float& scale) {
    const nb::object given = value.attr(name);
    if (!given.is_none()) scale = static_cast<float>(as_real(given, name));
    return !given.is_none();
  };
  quant.b_scale = as_floats(value.attr("b_scale"), "b_scale");
  quant.a_zero_point =
      as_zero_point(as_integer(value.attr("a_zero_point"), "a_zero_point"), "a_zero_point");
  quant.out_zero_point =
      as_zero_point(as_integer(value.attr("out_zero_point"), "out_zero_point"), "out_zero_point");
  nb::object zero_points = value.attr("b_zero_point");
  if (nb::hasattr(zero_points, "tolist")) zero_points = zero_points.attr("tolist")();
  for (const int64_t zero_point : as_integers(zero_points, "b_zero_point")) {
    quant.b_zero_point.push_back(as_zero_point(zero_point, "b_zero_point"));
  }
  return {read_scale("a_scale", quant.a_scale) || !quant.b_scale.empty(),
          read_scale("out_scale", quant.out_scale)};
}

}  // namespace

EpilogueArguments::EpilogueArguments(const nb::tuple& arguments, DType a) : out_dtype(a) {
  const nb::handle bias = arguments[0];
  const nb::handle quant = arguments[4];
  if (!bias.is_none()) read_bias(bias, a, epilogue);
  has_empty_bias = !bias.is_none() && epilogue.bias.empty() && epilogue.quant.bias.empty();
  epilogue.activation = as_activation(arguments[1]);
  if (!arguments[2].is_none()) residual = as_array(arguments[2], "residual", Access::read);
  if (!quant.is_none() && !detail::is_byte(a)) {
    fail({"quant needs integer operands, not ", name_of(a)});
  }
  const GivenScales scales = read_quantization(quant, epilogue.quant);
  if (!arguments[3].is_none()) {
    out_dtype = as_dtype(arguments[3], "out_dtype");
  } else if (detail::is_byte(a) && !scales.of_output) {
    const bool is_real = scales.of_operands || !epilogue.bias.empty() || residual ||
                         epilogue.activation.kind != ActivationKind::none;
    out_dtype = is_real ? DType::f32 : DType::i32;
  }
}

void EpilogueArguments::check_channels(int64_t channels) const {
  if (has_empty_bias && channels != 0) {
    fail(
        {"bias has 0 values; it must have ", std::to_string(channels), ", one per output channel"});
  }
}

}  // namespace bandloom::python
