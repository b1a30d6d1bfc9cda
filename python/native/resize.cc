// The bindings of resize.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <numeric>
#include <utility>

#include "arguments.h"
#include "bandloom/bandloom.h"
#include "core/scratch.h"
#include "cpu/resize/schedule.h"
#include "cuda/resize/resize.h"
#include "devices.h"
#include "errors.h"
#include "module.h"
#include "npus.h"
#include "ops/resize/recycled_options.h"
#include "resize_options.h"
#include "results.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

std::string resize_on_npu(const detail::InlineConstView& input, const detail::InlineView& output,
                          const ResizeOptions& options, detail::Direction direction) {
  return run_on_npu({input}, output, Packing::pictures, [&](const auto& from, const auto& to) {
    return plan_resize(*chosen_npu(), detail::ResizeProblem({from[0], to, options, direction}));
  });
}

void resize_into(const Array& source, const Array& result, const ResizeOptions& options,
                 detail::Direction direction) {
  if (goes_to_npu(source)) return void(resize_on_npu(source.view, result.view, options, direction));
  compute(
      std::array{&source, &result},
      [&] { detail::run_resize(source.view, result.view, options, direction); },
      [&](gpu::Call& call) {
        gpu::run_resize(call, source.view, result.view, options, direction);
      });
}

// Runs the resize, or its gradient if there is an `input_shape`.
nb::object run_resize(const Array& source, const ResizeOptions& options, const Shape* input_shape,
                      nb::handle out, nb::handle out_dtype, nb::handle memory_format) {
  const InlineLayout& layout = source.view.layout;
  const bool backward = input_shape != nullptr;
  Shape shape = resized_shape(backward ? *input_shape : layout.shape, options);
  if (backward && shape != layout.shape) {
    fail("grad has shape ", show_shape(layout.shape), ", but the resize gives ", show_shape(shape));
  }
  if (backward) shape = *input_shape;
  const Array result =
      result_array(out, source, result_layout(layout, shape, out_dtype, memory_format));
  if (backward && result.view.layout.shape != *input_shape) {
    fail("out has shape ", show_shape(result.view.layout.shape), ", but must have input_shape");
  }
  resize_into(source, result, options,
              backward ? detail::Direction::backward : detail::Direction::forward);
  return finish(result, source, !out.is_none());
}

// A nearest filter takes even the types that C++ has no name for, such as complex numbers.
Array resized_array(nb::handle x, std::string_view name, nb::handle filter, bool backward) {
  const bool picks = !backward && nb::isinstance<nb::str>(filter) &&
                     as_text(filter, "filter").starts_with("nearest");
  if (!picks) return as_array_anywhere(x, name, Access::read);
  try {
    return as_array_anywhere(x, name, Access::read, Elements::any);
  } catch (const TypeError&) {
    return as_array_anywhere(x, name, Access::read, Elements::bits);
  }
}

Shape shape_of(const Array& array) {
  const Shape& shape = array.view.layout.shape;
  return {shape.begin(), shape.end() - (array.has_bits ? 1 : 0)};
}

nb::object pick_bits(const Array& source, ResizeOptions options, nb::handle out,
                     nb::handle out_dtype, nb::handle memory_format) {
  if (!out_dtype.is_none() || options.fill != 0) {
    fail<TypeError>("x has type ", dtype_name(source.object.attr("dtype")),
                    ", which takes neither out_dtype nor fill");
  }
  Dims shape = resize_shape(shape_of(source), options);
  const int64_t rank = std::ssize(shape);
  shape.push_back(source.view.layout.shape.back());
  if (options.axes.empty()) {
    options.axes.resize(options.size.size() + options.scale.size());
    std::iota(options.axes.begin(), options.axes.end(), -std::ssize(options.axes));
  }
  for (int64_t& axis : options.axes) axis += axis < 0 ? rank : 0;
  options.alpha = false;
  options.channel_axis.reset();
  const Array result =
      bits_result(out, source, bits_layout(source.view.layout, shape, memory_format));
  resize_into(source, result, options, detail::Direction::forward);
  return finish(result, source, !out.is_none());
}

nb::object interpolate_array(nb::handle x, nb::handle size, nb::handle scale_factor,
                             nb::handle mode, nb::handle align_corners,
                             nb::handle recompute_scale_factor, nb::handle antialias,
                             nb::handle out, nb::handle input_shape) {
  const bool backward = !input_shape.is_none();
  const Array source = resized_array(x, "x", mode, backward);
  const Shape original = as_integers(input_shape, "input_shape");
  detail::RecycledOptions options;
  read_interpolation({size, scale_factor, mode, align_corners, recompute_scale_factor, antialias},
                     backward ? original : shape_of(source), options);
  if (source.has_bits) return pick_bits(source, options, out, nb::none(), nb::none());
  return run_resize(source, options, backward ? &original : nullptr, out, nb::none(), nb::none());
}

Dims interpolated_shape(nb::handle input_shape, nb::handle size, nb::handle scale_factor,
                        nb::handle mode, nb::handle align_corners,
                        nb::handle recompute_scale_factor, nb::handle antialias) {
  const Dims shape = as_integers(input_shape, "input_shape");
  ResizeOptions options;
  read_interpolation({size, scale_factor, mode, align_corners, recompute_scale_factor, antialias},
                     shape, options);
  return resize_shape(shape, options);
}

nb::object resize_array(nb::handle x, const Keywords& keywords, nb::handle out,
                        nb::handle out_dtype, nb::handle memory_format, nb::handle input_shape) {
  const bool backward = !input_shape.is_none();
  const Array source =
      resized_array(x, backward ? "grad" : "x", keyword(keywords, "filter"), backward);
  const Shape original = as_integers(input_shape, "input_shape");
  detail::RecycledOptions options;
  read_resize_options(keywords, source.view.layout.rank() - (source.has_bits ? 1 : 0), options);
  if (source.has_bits) return pick_bits(source, options, out, out_dtype, memory_format);
  return run_resize(source, options, backward ? &original : nullptr, out, out_dtype, memory_format);
}

nb::object resize_by_arguments(nb::handle x, nb::handle size, nb::handle scale, nb::handle axes,
                               nb::handle filter, nb::handle antialias, nb::handle cubic_a,
                               nb::handle sigma, nb::handle coordinates, nb::handle nearest_mode,
                               nb::handle edge, nb::handle exclude_outside, nb::handle fill,
                               nb::handle aspect, nb::handle box, nb::handle convention,
                               nb::handle version, nb::handle out_dtype, nb::handle memory_format,
                               nb::handle out) {
  const Keywords keywords{{"size", size},
                          {"scale", scale},
                          {"axes", axes},
                          {"filter", filter},
                          {"antialias", antialias},
                          {"cubic_a", cubic_a},
                          {"sigma", sigma},
                          {"coordinates", coordinates},
                          {"nearest_mode", nearest_mode},
                          {"edge", edge},
                          {"exclude_outside", exclude_outside},
                          {"fill", fill},
                          {"aspect", aspect},
                          {"box", box},
                          {"convention", convention},
                          {"version", version}};
  return resize_array(x, keywords, out, out_dtype, memory_format, nb::none());
}

// For the functions that take `**options`.
nb::object resize_by_options(nb::handle x, const nb::dict& options, nb::handle out,
                             nb::handle out_dtype, nb::handle memory_format,
                             nb::handle input_shape) {
  return resize_array(x, keywords_of(options), out, out_dtype, memory_format, input_shape);
}

struct PlannedResize {
  ResizePlan plan;
  Layout input;
  Layout output;
  ResizeOptions options;
  /// Of the GPU that it was made for. It runs wherever its input is.
  std::optional<std::string> explanation;
};

// With `stored`, a type's name and strides, only the shape is that of `x`.
PlannedResize plan_resize(nb::handle x, nb::handle stored, const nb::dict& keywords,
                          nb::handle out_dtype, nb::handle memory_format) {
  const Array source = as_array_anywhere(x, "x", Access::read, Elements::any);
  Layout input = source.view.layout;
  if (!stored.is_none()) {
    input.dtype = as_dtype(stored[0], "the pickle's type", Elements::any);
    input.byte_strides = as_integers(stored[1], "the pickle's strides");
    if (input.byte_strides.size() != input.shape.size()) fail("the pickle is damaged");
  }
  ResizeOptions options;
  read_resize_options(keywords_of(keywords), input.rank(), options);
  const Layout output =
      result_layout(input, resize_shape(input.shape, options), out_dtype, memory_format);
  const gpu::Gpu* const gpu = gpu_for(source);
  std::optional<std::string> on_npu;
  if (goes_to_npu(source))
    on_npu =
        resize_on_npu({nullptr, input}, {nullptr, output}, options, detail::Direction::forward);
  const Unlocked unlocked;
  PlannedResize planned{ResizePlan(input, output, options), input, output, options, on_npu};
  if (gpu != nullptr) {
    planned.explanation =
        cached_resize(*gpu, {input, output, options, detail::Direction::forward}, nullptr, nullptr)
            ->explain();
  }
  return planned;
}

nb::object run_planned(const PlannedResize& planned, nb::handle x, nb::handle out) {
  const Array source = as_array_anywhere(x, "x", Access::read, Elements::any);
  const Array result = result_array(out, source, planned.output);
  if (gpu_for(source) != nullptr || goes_to_npu(source)) {
    detail::check_matches(source.view.layout, planned.input.dtype, planned.input.shape,
                          "the input");
    resize_into(source, result, planned.options, detail::Direction::forward);
  } else {
    const Computation computation(source);
    planned.plan.run(source.view, result.view,
                     detail::Scratch(planned.plan.workspace_size()).span());
  }
  return finish(result, source, !out.is_none());
}

}  // namespace

void define_resize(nb::module_& module) {
  define(module, "interpolate", interpolate_array);
  define(module, "interpolated_shape", interpolated_shape);
  define(module, "resize", resize_by_arguments);
  define(module, "resize_by_options", resize_by_options);
  nb::class_<PlannedResize>(module, "PlannedResize")
      .def("explain",
           [](const PlannedResize& self) {
             return self.explanation ? *self.explanation : self.plan.explain();
           })
      .def("input",
           [](const PlannedResize& self) {
             return nb::make_tuple(name_of(self.input.dtype), self.input.shape,
                                   self.input.byte_strides);
           })
      .def("run", run_planned, nb::arg().none(), nb::arg().none());
  define(module, "plan_resize", plan_resize);
}

}  // namespace bandloom::python
