// Einsum of any equation, term by term in f64. A pass makes MatMul of those that are products.
#include "graph/ops/einsum.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/interruption.h"
#include "graph/ops/broadcast.h"

namespace bandloom::graph {
namespace {

constexpr std::string_view kEllipsis = "...";

int64_t letters_in(std::string_view term) {
  return std::ssize(term) - std::ranges::count(term, '.');
}

Dims labels_of(std::string_view term, int64_t ellipsis_axes) {
  Dims labels;
  for (bool has_ellipsis = false; !term.empty();) {
    if (term.starts_with(kEllipsis) && !std::exchange(has_ellipsis, true)) {
      for (int64_t label = -ellipsis_axes; label < 0; ++label) labels.push_back(label);
      term.remove_prefix(kEllipsis.size());
      continue;
    }
    const char letter = term[0];
    if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z')) {
      fail("its equation has ", shown(term), " where a letter must be");
    }
    labels.push_back(letter);
    term.remove_prefix(1);
  }
  return labels;
}

void add_input(Equation& equation, std::string_view term, const Dims& shape) {
  const Dims& labels =
      equation.inputs.emplace_back(labels_of(term, std::ssize(shape) - letters_in(term)));
  if (labels.size() != shape.size()) fail("term ", shown(term), " does not suit shape ", shape);
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    int64_t& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
    size = broadcast_shape({size}, {shape[axis]})[0];
  }
}

// The ellipsis, and then the letters that come once, in ASCII's order.
Dims implicit_output(const Equation& equation) {
  Dims output;
  for (const auto& [label, size] : equation.sizes) {
    int64_t count = 0;
    for (const Dims& labels : equation.inputs) count += std::ranges::count(labels, label);
    if (label < 0 || count == 1) output.push_back(label);
  }
  return output;
}

Layouts infer_einsum(const Call& call) {
  for (const ConstView& view : call.in) {
    if (view.layout.dtype == call.dtype()) continue;
    fail<TypeError>("its inputs have types ", call.dtype(), " and ", view.layout.dtype);
  }
  const Equation equation = equation_of(call);
  double terms = 1;
  for (const auto& [label, size] : equation.sizes) terms *= static_cast<double>(size);
  if (terms > kMaxElements) fail("it would sum ", terms, " terms; the limit is 2^40");
  return like_input(call, equation.shape_of(equation.output));
}

void evaluate_einsum(const Call& call) {
  const Equation equation = equation_of(call);
  Dims labels;
  for (const auto& [label, size] : equation.sizes) labels.push_back(label);
  // In elements, for a step of each label.
  const auto strides_of = [&](const Dims& own, const Dims& shape) {
    Dims strides(labels.size());
    for (int axis = 0; axis < std::ssize(own); ++axis) {
      strides[std::ranges::find(labels, own[axis]) - labels.begin()] +=
          shape[axis] == 1 ? 0 : product(shape, axis + 1, static_cast<int>(shape.size()));
    }
    return strides;
  };
  std::vector<std::vector<double>> values;
  std::vector<Dims> strides;
  for (size_t i = 0; i < call.in.size(); ++i) {
    values.push_back(call.reals(i));
    strides.push_back(strides_of(equation.inputs[i], call.shape(i)));
  }
  const Dims output_strides = strides_of(equation.output, call.out[0].layout.shape);
  std::vector<double> totals(call.out[0].layout.element_count());
  const Dims space = equation.shape_of(labels);
  Dims index(space.size());
  const auto offset = [&](const Dims& steps) {
    return std::inner_product(index.begin(), index.end(), steps.begin(), int64_t{0});
  };
  uint16_t since_check = 0;
  for (bool goes_on = std::ranges::count(space, 0) == 0; goes_on; goes_on = advance(index, space)) {
    if (++since_check == 0) detail::check_interruption();
    double term = 1;
    for (size_t i = 0; i < values.size(); ++i) term *= values[i][offset(strides[i])];
    totals[offset(output_strides)] += term;
  }
  store_run(call.dtype(), totals.data(), std::ssize(totals), call.out[0].data);
}

}  // namespace

Dims Equation::shape_of(const Dims& labels) const {
  Dims shape;
  for (const int64_t label : labels) shape.push_back(sizes.at(label));
  return shape;
}

Equation equation_of(const Call& call) {
  std::string text = call.node.text("equation", "");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(call.in)) {
    fail("equation ", shown(text), " does not have ", call.in.size(), " inputs");
  }
  Equation equation;
  for (const ConstView& input : call.in) {
    const std::string_view term = terms.substr(0, terms.find(','));
    add_input(equation, term, input.layout.shape);
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
  }
  const int64_t ellipsis_axes = equation.sizes.empty() ? 0 : -equation.sizes.begin()->first;
  equation.output = arrow == std::string::npos
                        ? implicit_output(equation)
                        : labels_of(std::string_view(text).substr(arrow + 2), ellipsis_axes);
  for (const int64_t label : equation.output) {
    if (equation.sizes.contains(label) && std::ranges::count(equation.output, label) == 1) continue;
    fail("the output of equation ", shown(text), " has a letter twice, or one that no input has");
  }
  return equation;
}

std::span<const Operator> einsum_operators() {
  static constexpr std::array kOperators{
      Operator{"Einsum", 1, kAnyCount, infer_einsum, evaluate_einsum}};
  return kOperators;
}

}  // namespace bandloom::graph
