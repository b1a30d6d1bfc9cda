#include "epilogue_arguments.h"

#include <utility>

#include "arguments.h"
#include "array_kinds.h"
#include "core/element.h"
#include "devices.h"
#include "errors.h"
#include "results.h"

namespace bandloom::python {
namespace {

using detail::ChannelValues;

// An attribute of the package's dataclasses.
class Field {
 public:
  explicit Field(const char* name) : name_(name), key_(interned(name)) {}

  bool is_in(nb::handle value) const { return nb::hasattr(value, key_); }
  nb::object of(nb::handle value) const { return value.attr(key_); }
  /// Leaves `to` as it is for None, and then returns false.
  bool read(nb::handle value, float& to) const {
    const nb::object given = of(value);
    if (!given.is_none()) to = static_cast<float>(as_real(given, name_));
    return !given.is_none();
  }

 private:
  const char* name_;
  nb::handle key_;
};

bool is_array(nb::handle value) {
  static const Field exporter("__dlpack__");
  return is_numpy(value) || (PyFloat_CheckExact(value.ptr()) == 0 && exporter.is_in(value));
}

int32_t as_zero_point(nb::handle value, std::string_view name) {
  const int64_t integer = as_integer(value, name);
  if (!std::in_range<int32_t>(integer)) {
    fail(name, " is ", integer, "; it must be a value of the operand's type");
  }
  return static_cast<int32_t>(integer);
}

}  // namespace

void EpilogueArguments::Source::keep(Array& array) {
  if (array.device != kHost) on_gpu = array;
  keeper = std::move(array.keeper);
}

ChannelValues EpilogueArguments::Source::read(nb::handle value, std::string_view name) {
  if (!is_array(value)) {
    numbers = as_list_of<decltype(numbers)>(value, name, [](nb::handle item, std::string_view of) {
      return static_cast<float>(as_real(item, of));
    });
    return {numbers.data(), std::ssize(numbers), sizeof(float), DType::f32};
  }
  Array array = as_array_anywhere(value, name, Access::read);
  keep(array);
  const InlineLayout& layout = array.view.layout;
  if (layout.rank() == 0) return {array.view.data, 1, 0, layout.dtype};
  if (layout.element_count() != layout.shape.back()) {
    fail(name, " has shape ", show_shape(layout.shape), "; it must be a vector");
  }
  return {array.view.data, layout.shape.back(), layout.byte_strides.back(), layout.dtype};
}

ChannelValues EpilogueArguments::Source::read_unless_none(nb::handle value, std::string_view name) {
  if (value.is_none()) return {};
  const ChannelValues values = read(value, name);
  if (values.empty()) fail(name, " is empty; it must have a value per output channel");
  return values;
}

void EpilogueArguments::read_bias(nb::handle value, DType a) {
  const ChannelValues values = bias_.read(value, "bias");
  has_empty_bias_ = values.empty();
  if (!detail::is_integer(values.dtype)) {
    view.bias = values;
  } else if (values.dtype == DType::i32 && detail::is_byte(a)) {
    view.integer_bias = values;
  } else {
    fail<TypeError>("bias has type ", values.dtype,
                    "; it must have a floating-point type, or int32 for integer operands");
  }
}

void EpilogueArguments::read_activation(nb::handle value) {
  static const Field name("name");
  static const Field slope("slope");
  static const Field min("min");
  static const Field max("max");
  if (nb::isinstance<nb::str>(value)) {
    view.activation = as_option<ActivationKind>(value, "activation");
    return;
  }
  if (!slope.is_in(value)) {
    fail<TypeError>("activation is ", show(value), "; it must be a name or an Activation");
  }
  view.activation = as_option<ActivationKind>(name.of(value), "activation");
  view.slope = slope_.read_unless_none(slope.of(value), "slope");
  min.read(value, view.min);
  max.read(value, view.max);
}

EpilogueArguments::GivenScales EpilogueArguments::read_quantization(nb::handle value) {
  static const Field a_scale("a_scale");
  static const Field a_zero_point("a_zero_point");
  static const Field b_scale("b_scale");
  static const Field b_zero_point("b_zero_point");
  static const Field out_scale("out_scale");
  static const Field out_zero_point("out_zero_point");
  static const Field to_list("tolist");
  if (!a_zero_point.is_in(value)) {
    fail<TypeError>("quant is ", show(value), "; it must be a Quantization");
  }
  view.b_scale = b_scale_.read_unless_none(b_scale.of(value), "b_scale");
  view.a_zero_point = as_zero_point(a_zero_point.of(value), "a_zero_point");
  view.out_zero_point = as_zero_point(out_zero_point.of(value), "out_zero_point");
  nb::object zero_points = b_zero_point.of(value);
  if (!nb::isinstance<nb::int_>(zero_points) && to_list.is_in(zero_points)) {
    zero_points = to_list.of(zero_points)();
  }
  b_zero_points_ = as_list_of<decltype(b_zero_points_)>(zero_points, "b_zero_point", as_zero_point);
  view.b_zero_point = {b_zero_points_.data(), std::ssize(b_zero_points_), sizeof(int32_t),
                       DType::i32};
  return {a_scale.read(value, view.a_scale) || !view.b_scale.empty(),
          out_scale.read(value, view.out_scale)};
}

EpilogueArguments::EpilogueArguments(const EpilogueKeywords& keywords, DType a, const Array& input)
    : out_dtype(a) {
  if (!keywords.bias.is_none()) read_bias(keywords.bias, a);
  if (!keywords.activation.is_none()) read_activation(keywords.activation);
  if (!keywords.residual.is_none()) {
    Array array = as_array_anywhere(keywords.residual, "residual", Access::read);
    check_same_device(array, "residual", input);
    residual_.keep(array);
    residual = array.view;
  }
  GivenScales scales;
  if (!keywords.quant.is_none()) {
    if (!detail::is_byte(a)) fail("quant needs integer operands, not ", a);
    scales = read_quantization(keywords.quant);
  }
  for (const auto& [source, name] :
       {std::pair{&bias_, "bias"}, {&slope_, "slope"}, {&b_scale_, "b_scale"}}) {
    if (source->on_gpu) check_same_device(*source->on_gpu, name, input);
  }
  if (!keywords.out_dtype.is_none()) {
    out_dtype = as_dtype(keywords.out_dtype, "out_dtype");
  } else if (detail::is_byte(a) && !scales.of_output) {
    const bool is_real = scales.of_operands || !view.bias.empty() || residual ||
                         view.activation != ActivationKind::none;
    out_dtype = is_real ? DType::f32 : DType::i32;
  }
}

gpu::Finishing EpilogueArguments::finishing() const {
  return {view, residual, bias_.on_gpu.has_value(), slope_.on_gpu.has_value()};
}

detail::InlineVector<const Array*, 6> EpilogueArguments::arrays_with(
    std::initializer_list<const Array*> operands) const {
  detail::InlineVector<const Array*, 6> arrays(operands.begin(), operands.end());
  for (const Source* source : {&bias_, &slope_, &residual_}) {
    if (source->on_gpu) arrays.push_back(&*source->on_gpu);
  }
  return arrays;
}

void EpilogueArguments::check_channels(int64_t channels) const {
  if (has_empty_bias_ && channels != 0) {
    fail("bias has 0 values; it must have ", channels, ", one per output channel");
  }
}

}  // namespace bandloom::python
