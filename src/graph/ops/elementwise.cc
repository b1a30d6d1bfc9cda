// Operators that broadcast their inputs and work on one element at a time, in f64 or exactly.
#include "graph/ops/elementwise.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/element.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/reduce.h"

namespace bandloom::graph {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Setting {
  const char* attribute = nullptr;
  double otherwise = 0;
};

struct Entry {
  std::string_view name;
  size_t inputs;
  double (*real)(double, double, double);
  /// If null, integers go through `real`.
  Wide (*whole)(Wide, Wide, Wide) = nullptr;
  std::array<Setting, 2> settings{};
  bool compares = false;
};

// For a function that reads the same for both kinds of number.
template <class Function>
constexpr Entry exact(std::string_view name, size_t inputs, Function function) {
  return {name, inputs, function, function};
}

template <class Function>
constexpr Entry comparison(std::string_view name, Function function) {
  return {name, 2, function, function, {}, true};
}

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double gelu(double x, double by_tanh, double /*unused*/) {
  const double u = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return 0.5 * x * (by_tanh != 0 ? 1 + std::tanh(u) : std::erfc(-x / std::numbers::sqrt2));
}

// With the sign of the divisor, or as C does it.
Wide remainder_of(Wide a, Wide b, Wide as_in_c) {
  if (b == 0) return 0;
  const Wide rest = a % b;
  return as_in_c == 0 && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double real_remainder_of(double a, double b, double as_in_c) {
  const double rest = std::fmod(a, b);
  if (as_in_c != 0) return rest;
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

Wide wrapped_product(Wide a, Wide b, Wide /*unused*/) {
  return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
}

using D = double;
constexpr std::array kEntries{
    exact("Add", 2, [](auto a, auto b, auto) { return a + b; }),
    exact("Sub", 2, [](auto a, auto b, auto) { return a - b; }),
    Entry{"Mul", 2, [](D a, D b, D) { return a * b; }, wrapped_product},
    Entry{"Div", 2, [](D a, D b, D) { return a / b; },
          [](Wide a, Wide b, Wide) { return b == 0 ? 0 : a / b; }},
    Entry{"Mod", 2, real_remainder_of, remainder_of},
    Entry{"Pow", 2, [](D a, D b, D) { return std::pow(a, b); }},
    exact("Min", 2, [](auto a, auto b, auto) { return Lesser()(a, b); }),
    exact("Max", 2, [](auto a, auto b, auto) { return Greater()(a, b); }),
    exact("Abs", 1, [](auto x, auto, auto) { return x <= 0 ? 0 - x : x; }),
    exact("Neg", 1, [](auto x, auto, auto) { return -x; }),
    exact("Sign", 1, [](auto x, auto, auto) -> decltype(x) { return x > 0   ? 1
                                                                    : x < 0 ? -1
                                                                            : x; }),
    exact("Relu", 1, [](auto x, auto, auto) { return x < 0 ? 0 : x; }),
    exact("Cast", 1, [](auto x, auto, auto) { return x; }),
    exact("Where", 3, [](auto is, auto a, auto b) { return is != 0 ? a : b; }),
    exact("Not", 1, [](auto x, auto, auto) -> decltype(x) { return x == 0; }),
    comparison("And", [](auto a, auto b, auto) -> decltype(a) { return a != 0 && b != 0; }),
    comparison("Or", [](auto a, auto b, auto) -> decltype(a) { return a != 0 || b != 0; }),
    comparison("Equal", [](auto a, auto b, auto) -> decltype(a) { return a == b; }),
    comparison("Less", [](auto a, auto b, auto) -> decltype(a) { return a < b; }),
    comparison("LessOrEqual", [](auto a, auto b, auto) -> decltype(a) { return a <= b; }),
    comparison("Greater", [](auto a, auto b, auto) -> decltype(a) { return a > b; }),
    comparison("GreaterOrEqual", [](auto a, auto b, auto) -> decltype(a) { return a >= b; }),
    Entry{"Clip",
          3,
          [](D x, D low, D high) { return Lesser()(Greater()(x, low), high); },
          [](Wide x, Wide low, Wide high) { return std::min(std::max(x, low), high); },
          {{{nullptr, -kInfinity}, {nullptr, kInfinity}}}},
    Entry{"Floor", 1, [](D x, D, D) { return std::floor(x); }},
    Entry{"Ceil", 1, [](D x, D, D) { return std::ceil(x); }},
    Entry{"Round", 1, [](D x, D, D) { return std::nearbyint(x); }},
    Entry{"Sqrt", 1, [](D x, D, D) { return std::sqrt(x); }},
    Entry{"Reciprocal", 1, [](D x, D, D) { return 1 / x; }},
    Entry{"Exp", 1, [](D x, D, D) { return std::exp(x); }},
    Entry{"Log", 1, [](D x, D, D) { return std::log(x); }},
    Entry{"Erf", 1, [](D x, D, D) { return std::erf(x); }},
    Entry{"Sin", 1, [](D x, D, D) { return std::sin(x); }},
    Entry{"Cos", 1, [](D x, D, D) { return std::cos(x); }},
    Entry{"Tanh", 1, [](D x, D, D) { return std::tanh(x); }},
    Entry{"Sigmoid", 1, [](D x, D, D) { return sigmoid(x); }},
    Entry{"Softplus", 1, [](D x, D, D) { return softplus(x); }},
    Entry{"Mish", 1, [](D x, D, D) { return x * std::tanh(softplus(x)); }},
    Entry{"Gelu", 1, gelu},
    Entry{"HardSwish", 1, [](D x, D, D) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    Entry{"PRelu", 2, [](D x, D slope, D) { return x < 0 ? x * slope : x; }},
    Entry{"LeakyRelu", 1, [](D x, D a, D) { return x < 0 ? x * a : x; }, {}, {{{"alpha", 0.01F}}}},
    Entry{"Swish", 1, [](D x, D a, D) { return x * sigmoid(a * x); }, {}, {{{"alpha", 1}}}},
    Entry{
        "Elu", 1, [](D x, D a, D) { return x < 0 ? a * std::expm1(x) : x; }, {}, {{{"alpha", 1}}}},
    Entry{"Selu",
          1,
          [](D x, D alpha, D gamma) { return gamma * (x < 0 ? alpha * std::expm1(x) : x); },
          {},
          {{{"alpha", 1.67326319F}, {"gamma", 1.05070102F}}}},
    Entry{"HardSigmoid",
          1,
          [](D x, D alpha, D beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); },
          {},
          {{{"alpha", 0.2F}, {"beta", 0.5}}}},
};

const Entry* entry_of(const Node& node) {
  const auto* found = std::ranges::find(kEntries, node.op, &Entry::name);
  return found == kEntries.end() || node.custom ? nullptr : found;
}

Layouts infer_elementwise(const Call& call) {
  const Node& node = call.node;
  const size_t first = node.is("Where") ? 1 : 0;
  Dims shape;
  for (size_t i = 0; i < call.in.size(); ++i) {
    if (!node.has_input(i)) continue;
    shape = broadcast_shape(shape, call.shape(i));
    if (i > first && call.dtype(i) != call.dtype(first) && !node.is("Pow")) {
      fail<TypeError>("its inputs have types ", call.dtype(first), " and ", call.dtype(i));
    }
  }
  if ((node.is("Clip") || node.is("PRelu")) && shape != call.shape()) {
    fail("its other inputs do not broadcast to the first, of shape ", call.shape());
  }
  formula_of(node);
  const DType dtype = node.is("Cast")            ? dtype_from_onnx(node.integer("to", 0))
                      : entry_of(node)->compares ? DType::boolean
                                                 : call.dtype(first);
  return {{dtype, shape, {}}};
}

void evaluate_elementwise(const Call& call) {
  const Entry& entry = *entry_of(call.node);
  Formula formula = *formula_of(call.node);
  const bool is_exact = entry.whole != nullptr && detail::is_integer(call.in.back().layout.dtype);
  std::array<ConstView, 3> in{call.in[0]};
  for (const size_t i : {1, 2}) {
    double& setting = formula.settings[i - 1];
    if (is_exact) setting = std::clamp(setting, -0x1p64, 0x1p64);
    in[i] = call.node.has_input(i) ? call.in[i] : scalar_view(setting);
  }
  if (is_exact) return map_elements<Wide>(in, call.out[0], entry.whole);
  map_elements<double>(in, call.out[0], entry.real);
}

}  // namespace

std::optional<Formula> formula_of(const Node& node) {
  const Entry* const entry = entry_of(node);
  if (entry == nullptr) return std::nullopt;
  Formula formula{entry->real};
  for (const size_t i : {0, 1}) {
    const auto [attribute, otherwise] = entry->settings[i];
    formula.settings[i] =
        attribute == nullptr ? otherwise : node.get(attribute, static_cast<float>(otherwise));
  }
  if (node.is("Gelu")) formula.settings[0] = node.text("approximate", "none") == "tanh" ? 1 : 0;
  if (node.is("Mod")) formula.settings[1] = node.integer("fmod", 0) != 0 ? 1 : 0;
  return formula;
}

std::span<const Operator> elementwise_operators() {
  static constexpr auto kOperators = [] {
    std::array<Operator, kEntries.size()> all;
    std::ranges::transform(kEntries, all.begin(), [](const Entry& entry) {
      return Operator{entry.name, entry.name == "Clip" ? 1 : entry.inputs, entry.inputs,
                      infer_elementwise, evaluate_elementwise};
    });
    return all;
  }();
  return kOperators;
}

}  // namespace bandloom::graph
