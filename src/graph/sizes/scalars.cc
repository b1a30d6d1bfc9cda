// The rule for scalars that count pixels, as in `y.sum((2, 3)) / (h * w - 1)`. Nothing but its
// value tells such a scalar from a true constant, so each is a guess.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/element.h"
#include "graph/ops/einsum.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/reduce.h"
#include "graph/sizes/follower.h"

namespace bandloom::graph {
namespace {

constexpr int64_t kMostChannels = 4096;
// Smaller scalars are everywhere in networks.
constexpr double kLeastFarCount = 12;

// The sides that were summed over on the way to a value.
struct Tally {
  struct Factor {
    Side side;
    bool is_divided_out = false;
  };
  std::vector<Factor> factors = {};
  /// A mean needs no scalar to undo its growth, so one that follows is more likely a constant.
  bool is_mean = true;
  /// Nothing but arithmetic has happened to the sum since.
  bool is_near = false;
  /// It is a plain sum, whose growth with the picture no scalar has undone so far.
  bool grows = false;
};

// (times * count + plus) ^ power, or Bessel's count / (count - 1); or the inverse of that.
struct CountFormula {
  std::vector<Side> sides = {};
  double times = 1;
  double plus = 0;
  double power = 1;
  bool is_bessel = false;
  bool is_inverse = false;
};

// A model in float16 has rounded its scalars.
bool is_stored_as(double exact, double stored) {
  uint16_t half = 0;
  detail::store_element(exact, &half, DType::f16);
  return std::abs(exact - stored) <= 0x1p-22 * stored ||
         detail::load_element(&half, DType::f16) == stored;
}

// The further from its sum, the more exactly and the larger a scalar must be a count, since it
// could as well be a residual's 0.25 or a picture's 255.
std::optional<CountFormula> formula_for(double scalar, double count, bool is_area,
                                        const Tally& tally) {
  const bool is_inverse = scalar < 1;
  const double above_one = is_inverse ? 1 / scalar : scalar;
  const auto is = [&](double value) {
    return is_stored_as(is_inverse ? 1 / value : value, scalar);
  };
  if (count > 2 && (tally.is_near || count >= 16) && is(count / (count - 1))) {
    return CountFormula{.is_bessel = true, .is_inverse = is_inverse};
  }
  const double least = tally.is_near ? (tally.is_mean ? 3 : 2) : (tally.is_mean ? 16 : 8);
  const bool is_white = is(255) || is(65535);
  if (above_one < least || (!tally.is_near && (is_white || (tally.is_mean && !is_area)))) return {};
  for (const double power : {1.0, 0.5, 2.0}) {
    const double most_times =
        power != 2 && (tally.is_near || (is_area && !tally.is_mean && power == 1)) ? kMostChannels
                                                                                   : 1;
    const double times = std::round(std::pow(above_one, 1 / power) / count);
    if (times < 1 || times > most_times || (times > 1 && count < 16)) continue;
    for (const double plus : {0, -1, 1}) {
      if (plus != 0 && (power != 1 || count < 4 || (plus > 0 && times > 1))) continue;
      if (is(std::pow(times * count + plus, power))) {
        return CountFormula{{}, times, plus, power, false, is_inverse};
      }
    }
  }
  return {};
}

class ScalarRule {
 public:
  explicit ScalarRule(Follower& follower)
      : follower_(follower),
        probes_(follower.probes),
        tallies_(follower.graph.values.size()),
        feeds_a_sum_(follower.graph.values.size()) {}

  void apply(const std::vector<Node*>& nodes) {
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) mark_inputs(**node);
    for (Node* node : nodes) {
      Tally tally = inherited(*node);
      add_sum(*node, tally);
      if (formula_of(*node)) {
        for (size_t i = 0; i < node->inputs.size(); ++i) look_at(*node, i, tally);
      }
      for (const int value : node->outputs) {
        if (value != kAbsent) tallies_[value] = tally;
      }
    }
  }

 private:
  // The moving axes that the node sums over.
  std::vector<Side> summed_by(const Node& node) const {
    const std::optional<Reduction> reduction = reduction_of(node);
    Dims axes;
    if (reduction && reduction != Reduction::min && reduction != Reduction::max) {
      axes = reduced_axes(follower_.call(node));
    } else if (node.is("Softmax")) {
      axes = {checked_axis(node.integer("axis", -1), probes_.rank(node.inputs[0]))};
    } else if (node.is("MatMul") || node.is("Gemm")) {
      const int rank = probes_.rank(node.inputs[0]);
      axes = {node.integer("transA", 0) != 0 && rank > 1 ? rank - 2 : rank - 1};
    } else if (node.is("Einsum")) {
      const Equation equation = equation_of(follower_.call(node));
      for (int64_t axis = 0; axis < std::ssize(equation.inputs[0]); ++axis) {
        if (std::ranges::count(equation.output, equation.inputs[0][axis]) == 0)
          axes.push_back(axis);
      }
    }
    std::vector<Side> sides;
    for (const int64_t axis : axes) sides.push_back({node.inputs[0], static_cast<int>(axis)});
    std::erase_if(sides, [&](Side side) { return probes_.motion(side) == 0; });
    return sides;
  }

  void mark_inputs(const Node& node) {
    const bool passes_on =
        formula_of(node) || node.is("Reshape") || node.is("Transpose") || node.is("Flatten");
    const bool feeds = passes_on
                           ? feeds_a_sum_[node.outputs[0]]
                           : reduction_of(node) != Reduction::mean && !summed_by(node).empty();
    for (const int value : node.inputs) {
      if (feeds && value < std::ssize(feeds_a_sum_) && value != kAbsent) feeds_a_sum_[value] = true;
    }
  }

  // An axis that was flattened counts as the sides of its picture.
  std::vector<Side> unflattened(Side side) const {
    const int picture = follower_.picture_behind(side.value);
    if (picture == kAbsent) return {side};
    std::vector<Side> sides = probes_.moving_sides(picture);
    std::erase_if(sides,
                  [&](Side own) { return (probes_.motion(own) & probes_.motion(side)) == 0; });
    for (int probe = 1; probe < probes_.count(); ++probe) {
      if (probes_.product({side}, probe) * probes_.product(sides) !=
          probes_.product({side}) * probes_.product(sides, probe)) {
        return {side};
      }
    }
    return sides;
  }

  void add_factors(const std::vector<Side>& sides, Tally& tally) const {
    for (const Side summed : sides) {
      for (const Side side : unflattened(summed)) {
        std::erase_if(tally.factors, [&](const Tally::Factor& factor) {
          return (probes_.motion(factor.side) & probes_.motion(side)) != 0;
        });
        tally.factors.push_back({side});
      }
    }
  }

  // Of the input whose sum is the nearest.
  Tally inherited(const Node& node) const {
    Tally best;
    const auto rank = [](const Tally& tally) {
      return std::array{!tally.factors.empty(), tally.is_near, tally.grows, !tally.is_mean};
    };
    if (node.is("Shape") || node.is("Size")) return best;
    for (const int value : node.inputs) {
      if (value == kAbsent || value >= std::ssize(tallies_)) continue;
      Tally tally = tallies_[value];
      tally.is_near = tally.is_near && !node.is("Conv") && !node.is("MatMul") && !node.is("Gemm") &&
                      !node.is("Einsum") &&
                      probes_.motion(node.outputs[0]) == probes_.motion(value);
      if (rank(tally) > rank(best)) best = std::move(tally);
    }
    return best;
  }

  // The weights of a softmax add up to 1, however many there are.
  bool is_weighted(const Node& node) const {
    return node.is("Softmax") || std::ranges::any_of(node.inputs, [&](int value) {
             const Node* const producer =
                 value == kAbsent ? nullptr : follower_.uses.producer(value);
             return producer != nullptr && producer->is("Softmax");
           });
  }

  void add_sum(const Node& node, Tally& tally) {
    const std::vector<Side> sides = summed_by(node);
    if (sides.empty()) return;
    // A sum over the rows and then over the columns is one sum.
    const Tally& before = tallies_[node.inputs[0]];
    tally = before.is_near ? before : Tally{};
    add_factors(sides, tally);
    tally.is_mean = tally.is_mean && reduction_of(node) == Reduction::mean;
    tally.is_near = true;
    tally.grows = !tally.is_mean && !is_weighted(node);
    if (!tally.is_mean && probes_.product(sides) == 1) {
      follower_.guess(node, "sums one term, and is taken not to be divided by their number");
    }
  }

  // A tensor whose elements are all equal counts as one, as the sum of a mask of ones is.
  std::optional<double> scalar_in(const Node& node, size_t input) const {
    const Constant* const constant = follower_.graph.constant(node, input);
    if (constant == nullptr || constant->count() == 0 || constant->count() > kMostChannels)
      return {};
    const std::vector<double> values = reals_of(constant->view());
    const double value = values[0];
    if (std::ranges::count(values, value) != constant->count()) return {};
    return std::isnormal(value) && std::abs(value) != 1 ? std::optional(value) : std::nullopt;
  }

  // On a square, a side's length may also be the root of the area. It is a side if the other side
  // has been divided out, or is about to be.
  bool comes_twice(const Node& node, double scalar) const {
    const Node* const next = follower_.uses.sole_user(node.outputs[0]);
    return next != nullptr && next->op == node.op &&
           (scalar_in(*next, 0) == scalar || scalar_in(*next, 1) == scalar);
  }

  std::optional<CountFormula> match(const Node& node, double scalar, Tally& tally) const {
    std::vector<Side> all;
    Motion motion = 0;
    for (const Tally::Factor& factor : tally.factors) {
      all.push_back(factor.side);
      motion |= probes_.motion(factor.side);
    }
    if (all.empty()) return {};
    const double size = std::abs(scalar);
    std::optional<CountFormula> of_all =
        formula_for(size, probes_.product(all), motion == 0b11, tally);
    if (of_all) of_all->sides = all;
    if (of_all && all.size() == 1) {
      tally.factors[0].is_divided_out = true;
      return of_all;
    }
    const bool is_split = std::ranges::any_of(tally.factors, &Tally::Factor::is_divided_out);
    if (of_all && (of_all->power == 1 || (!is_split && !comes_twice(node, scalar)))) return of_all;
    for (Tally::Factor& factor : tally.factors) {
      auto of_one = formula_for(size, probes_.product({factor.side}), false, tally);
      if (!of_one || of_one->times != 1 || (factor.is_divided_out && all.size() > 1)) continue;
      of_one->sides = {factor.side};
      factor.is_divided_out = true;
      return of_one;
    }
    return of_all;
  }

  void look_at(Node& node, size_t input, Tally& tally) {
    const std::optional<double> scalar = scalar_in(node, input);
    if (!scalar || (node.is("Pow") && input == 1)) return;
    std::optional<CountFormula> formula = match(node, *scalar, tally);
    const bool scales = node.is("Mul") || node.is("Div");
    Tally coming{.is_mean = false, .grows = true};
    if (!formula && scales && feeds_a_sum_[node.outputs[0]]) {
      add_factors(probes_.moving_sides(node.inputs[1 - input]), coming);
      formula = match(node, *scalar, coming);
    }
    const auto shown_scalar = static_cast<float>(*scalar);
    if (formula) {
      node.inputs[input] = computed(*formula, *follower_.graph.constant(node, input), *scalar < 0);
      follower_.guess(node,
                      concat("has the scalar ", shown_scalar, ", which is taken to follow the ",
                             probes_.product(formula->sides), " terms of a sum"));
      tally.grows = false;
    } else if (scales ? could_count(*scalar, tally) || could_count(*scalar, coming)
                      : (node.is("Add") || node.is("Sub")) && tally.is_near && tally.grows &&
                            std::abs(*scalar) >= std::max(least_side(tally), kLeastFarCount)) {
      follower_.guess(node, concat(scales ? "scales" : "shifts", " a sum by ", shown_scalar,
                                   ", which is taken as a constant"));
      tally.grows = false;
    }
  }

  double least_side(const Tally& tally) const {
    double least = HUGE_VAL;
    for (const Tally::Factor& factor : tally.factors) {
      least = std::min<double>(least, probes_.product({factor.side}));
    }
    return least;
  }

  // Such as h + w, a logarithm, or the area inside a border.
  bool could_count(double scalar, const Tally& tally) const {
    const double above_one = std::max(std::abs(scalar), 1 / std::abs(scalar));
    if (tally.is_near && !tally.is_mean)
      return above_one > 2 && above_one >= std::log(least_side(tally));
    if (above_one < kLeastFarCount) return false;
    if (tally.grows) return above_one >= least_side(tally) / 2;
    return std::ranges::any_of(tally.factors, [&](const Tally::Factor& factor) {
      return tally.is_mean && above_one == probes_.product({factor.side});
    });
  }

  int computed(const CountFormula& formula, const Constant& like, bool is_negative) {
    const auto with = [&](const char* op, int x, double number) {
      return probes_.add_node(op,
                              {x, probes_.add_constant(make_constant(DType::f64, {}, {number}))});
    };
    const auto cast = [&](int x, DType dtype) {
      return probes_.add_node("Cast", {x}, {{"to", onnx_code_of(dtype)}});
    };
    const int count = cast(probes_.add_product(formula.sides), DType::f64);
    int x = formula.is_bessel ? probes_.add_node("Div", {count, with("Add", count, -1)})
                              : with("Add", with("Mul", count, formula.times), formula.plus);
    x = with("Pow", x, formula.is_inverse ? -formula.power : formula.power);
    if (detail::is_integer(like.layout.dtype)) x = with("Add", x, 0.5);
    x = cast(with("Mul", x, is_negative ? -1 : 1), like.layout.dtype);
    return probes_.add_node("Expand", {x, probes_.add_integers(like.layout.shape)});
  }

  Follower& follower_;
  Probes& probes_;
  std::vector<Tally> tallies_;
  std::vector<bool> feeds_a_sum_;
};

}  // namespace

void follow_scalars(Follower& follower, const std::vector<Node*>& nodes) {
  ScalarRule(follower).apply(nodes);
}

}  // namespace bandloom::graph
