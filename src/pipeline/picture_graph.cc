#include "pipeline/picture_graph.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/element.h"
#include "graph/ops/copies.h"

namespace bandloom::pipeline {
namespace {

using graph::kAbsent;
using graph::make_constant;

// Values between the two ends run from 0 to the model's white.
class Wrapper {
 public:
  Wrapper(const graph::Graph& model, const ModelGeometry& geometry,
          const PixelConvention& convention, const Job& job)
      : graph_(model),
        geometry_(geometry),
        convention_(convention),
        job_(job),
        white_(white_of(graph_.input_ports[0].dtype)),
        model_size_(job.input.size.scaled(geometry.scale)) {}

  PictureGraph wrap() && {
    const auto& [size, channels, dtype] = job_.input;
    const int input =
        graph_.add_value(graph::checked_layout(dtype, {1, channels, size.height, size.width}));
    const int x = from_stored(input, dtype, detail::full_scale(dtype));
    int y = with_colours(x);
    if (job_.is_alpha) y = bounded_by_neighbours(y, x);
    if (job_.output_size != model_size_) {
      y = cubic(job_.output_dtype == DType::u8 ? clamped(y) : y, job_.output_size);
      if (job_.is_alpha) y = clamped(y);
    }
    graph_.inputs = {input};
    graph_.outputs = {to_stored(y, job_.output_dtype, detail::full_scale(job_.output_dtype))};
    graph_.tidy();
    return {std::move(graph_), padded_};
  }

 private:
  double white_of(DType dtype) const {
    return detail::is_integer(dtype) ? detail::full_scale(dtype) : convention_.max_value;
  }
  int add(std::string op, std::vector<int> operands, Attributes attributes = {}) {
    return graph_.add_node(std::move(op), std::move(operands), std::move(attributes));
  }
  int number(double value, DType dtype = DType::f32) {
    return graph_.add_constant(make_constant(dtype, {}, {value}));
  }
  int integers(const Dims& values) { return graph_.add_constant(make_constant(values)); }
  int cast(int x, DType to) { return add("Cast", {x}, {{"to", graph::onnx_code_of(to)}}); }
  int divided(int x, double divisor) { return divisor == 1 ? x : add("Div", {x, number(divisor)}); }
  int clamped(int x) { return add("Clip", {x, number(0), number(white_)}); }

  int from_stored(int x, DType dtype, double white) {
    return divided(dtype == DType::f32 ? x : cast(x, DType::f32), white / white_);
  }

  int to_stored(int x, DType dtype, double white) {
    if (dtype == DType::u8) {
      return add("QuantizeLinear", {x, number(white_ / white), number(0, dtype)});
    }
    x = divided(x, white_ / white);
    if (detail::is_integer(dtype)) x = add("Round", {add("Clip", {x, number(0), number(white)})});
    return dtype == DType::f32 ? x : cast(x, dtype);
  }

  int resized(int x, Size size, Attributes attributes) {
    attributes["axes"] = Dims{2, 3};
    return add("Resize", {x, kAbsent, kAbsent, integers({size.height, size.width})},
               std::move(attributes));
  }

  // Pillow's bicubic.
  int cubic(int x, Size size) {
    return resized(x, size,
                   {{"mode", "cubic"},
                    {"cubic_coeff_a", -0.5F},
                    {"antialias", int64_t{1}},
                    {"exclude_outside", int64_t{1}}});
  }

  // BT.601, at full range.
  int luma(int x) {
    std::vector weights{0.299, 0.587, 0.114};
    if (convention_.bgr) std::ranges::reverse(weights);
    const int row = graph_.add_constant(make_constant(DType::f32, {1, 3, 1, 1}, weights));
    return add("ReduceSum", {add("Mul", {x, row}), integers({1})});
  }

  int with_colours(int x) {
    if (job_.input.channels == geometry_.channels) return with_padding(x);
    if (geometry_.channels == 3) {
      return luma(with_padding(add("Concat", {x, x, x}, {{"axis", int64_t{1}}})));
    }
    // Chroma is what is left of the colours without their luma.
    const int y = luma(x);
    return add("Add", {cubic(add("Sub", {x, y}), model_size_), with_padding(y)});
  }

  // Pads for the border that was asked for, for a model that has no padding of its own, and to a
  // size that it takes; and crops the result to match.
  int with_padding(int x) {
    const Size size = job_.input.size;
    const double half_lost = static_cast<double>(geometry_.lost) / 2;
    const int64_t margin = geometry_.margin_from(job_.margin);
    padded_ = geometry_.size_that_fits({size.height + 2 * margin, size.width + 2 * margin});
    if (padded_ == size && geometry_.lost == 0) return through_model(x);

    Dims pads{margin, margin, padded_.height - size.height - margin,
              padded_.width - size.width - margin};
    const Dims sides{size.height, size.width, size.height, size.width};
    // A mirror image ends where the picture does.
    Dims mirrored(4);
    for (size_t i = 0; i < 4 && job_.edge != UpscaleEdge::replicate; ++i) {
      mirrored[i] = std::min(pads[i], sides[i] - 1);
      pads[i] -= mirrored[i];
    }
    const int y = through_model(pad(pad(x, mirrored, "reflect"), pads, "edge"));
    const auto first =
        static_cast<int64_t>(static_cast<double>(margin) * geometry_.scale - half_lost);
    return add("Slice", {y, integers({first, first}),
                         integers({first + model_size_.height, first + model_size_.width}),
                         integers({2, 3})});
  }

  int pad(int x, const Dims& pads, const char* mode) {
    if (pads == Dims(4)) return x;
    return add("Pad", {x, integers({0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]})},
               {{"mode", mode}});
  }

  int through_model(int x) {
    x = to_stored(x, graph_.input_ports[0].dtype, white_);
    if (geometry_.takes_channels_last)
      x = add("Transpose", {x}, {{"perm", graph::to_channels_last()}});
    graph_.nodes.push_back({"Identity", {x}, {graph_.inputs[0]}});
    int y = graph_.outputs[0];
    if (geometry_.gives_channels_last)
      y = add("Transpose", {y}, {{"perm", graph::to_channels_first()}});
    const DType dtype = graph_.output_ports[0].dtype;
    return from_stored(y, dtype, white_of(dtype));
  }

  // No ringing, and no pattern in what was opaque or clear.
  int bounded_by_neighbours(int y, int x) {
    const auto largest_near = [&](int values) {
      const int pooled =
          add("MaxPool", {values}, {{"kernel_shape", Dims{3, 3}}, {"pads", Dims(4, 1)}});
      return resized(pooled, model_size_, {});
    };
    const int least = add("Neg", {largest_near(add("Neg", {x}))});
    return add("Min", {add("Max", {y, least}), largest_near(x)});
  }

  graph::Graph graph_;
  const ModelGeometry& geometry_;
  const PixelConvention& convention_;
  const Job& job_;
  double white_;
  Size model_size_;
  Size padded_;
};

}  // namespace

PictureGraph picture_graph(const graph::Graph& model, const ModelGeometry& geometry,
                           const PixelConvention& convention, const Job& job) {
  return Wrapper(model, geometry, convention, job).wrap();
}

}  // namespace bandloom::pipeline
