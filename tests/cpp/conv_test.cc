#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/checks.h"
#include "core/element.h"
#include "product_support.h"

namespace bandloom::test {
namespace {

class Conv : public OnEachIsa {};
BANDLOOM_ON_EACH_ISA(Conv);

struct ConvProblem {
  Dims input;
  Dims weight;
  int64_t channels;  // before a shuffle
  ConvOptions options;
};

ConvProblem random_conv_problem(Random& random) {
  ConvOptions options;
  const bool usual = random.one_in(4);
  options.transposed = random.one_in(4);
  options.groups = usual ? 1 : random.pick<int64_t>({1, 1, 1, 2, 3, random.between(1, 40)});
  const auto per_group = [&] {
    if (usual) return random.pick({random.between(8, 80), 16 * random.between(1, 5)});
    if (options.groups > 3) return random.pick<int64_t>({1, 1, 1, 2});
    return random.pick({random.between(1, 4), random.between(1, 40), 16 * random.between(0, 3)});
  };
  const int64_t depth = !usual && random.one_in(40) ? random.between(300, 1200) : per_group();
  int64_t columns = per_group();
  if (!options.transposed && random.one_in(5)) {
    options.shuffle = random.between(2, 3);
    options.shuffle_order = random.pick({ShuffleOrder::crd, ShuffleOrder::dcr});
    const int64_t block = options.shuffle * options.shuffle;
    columns = (columns + block - 1) / block * block;
  }
  if (!options.transposed) options.padding_mode = static_cast<PaddingMode>(random.between(0, 3));
  ConvProblem problem{{random.pick<int64_t>({1, 1, 1, 2}), options.groups * depth},
                      {options.groups * columns, depth},
                      options.groups * columns,
                      {}};
  if (options.transposed) problem.weight = {options.groups * depth, columns};
  for (const int axis : {0, 1}) {
    const int64_t kernel = usual ? 3 : random.pick<int64_t>({1, 2, 3, 3, random.between(1, 7)});
    if (!usual) {
      options.stride[axis] = random.pick<int64_t>({1, 1, 2, random.between(1, 5)});
      options.dilation[axis] = random.pick<int64_t>({1, 1, 1, 2, random.between(1, 6)});
    }
    options.padding_before[axis] = random.between(0, kernel);
    options.padding_after[axis] = random.between(0, kernel);
    const int64_t padding = options.padding_before[axis] + options.padding_after[axis];
    const int64_t span = (kernel - 1) * options.dilation[axis] + 1;
    int64_t least = std::max<int64_t>(span - padding, 1);
    if (options.transposed) {
      options.output_padding[axis] =
          random.between(0, std::max(options.stride[axis], options.dilation[axis]) - 1);
      least = std::max<int64_t>(padding - span + 2, 1);
    }
    const bool is_long = axis == 1 && depth < 100 && random.one_in(8);
    problem.input.push_back(least + random.between(0, is_long ? 150 : depth < 100 ? 14 : 4));
    problem.weight.push_back(kernel);
  }
  problem.options = options;
  return problem;
}

// The input that output `o` reads with kernel index `k`, or -1.
int64_t source_of(const ConvOptions& options, int axis, int64_t size, int64_t o, int64_t k) {
  const int64_t reach = k * options.dilation[axis] - options.padding_before[axis];
  if (options.transposed) {
    const int64_t i = (o - reach) / options.stride[axis];
    return i * options.stride[axis] == o - reach && i >= 0 && i < size ? i : -1;
  }
  int64_t i = o * options.stride[axis] + reach;
  while (i < 0 || i >= size) {
    if (options.padding_mode == PaddingMode::zeros) return -1;
    if (options.padding_mode == PaddingMode::circular) {
      i += i < 0 ? size : -size;
    } else if (options.padding_mode == PaddingMode::replicate || size == 1) {
      i = i < 0 ? 0 : size - 1;
    } else {
      i = i < 0 ? -i : 2 * (size - 1) - i;
    }
  }
  return i;
}

std::vector<Sum> reference(const ConvProblem& problem, const ConstView& input,
                           const ConstView& weight, const Dims& shape) {
  const ConvOptions& options = problem.options;
  const std::vector<double> x = values_of(input);
  const std::vector<double> w = values_of(weight);
  const Dims& in = problem.input;
  const int64_t depth = in[1] / options.groups;
  const int64_t columns = problem.channels / options.groups;
  const int64_t taps = problem.weight[2] * problem.weight[3];
  const int64_t r = options.shuffle;
  std::vector<Sum> sums(shape[0] * shape[1] * shape[2] * shape[3]);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t ox = i % shape[3];
    const int64_t oy = i / shape[3] % shape[2];
    const int64_t c = i / (shape[3] * shape[2]) % shape[1];
    const int64_t image = i / (shape[3] * shape[2] * shape[1]);
    const int64_t phase = oy % r * r + ox % r;
    const int64_t channel =
        options.shuffle_order == ShuffleOrder::crd ? c * r * r + phase : phase * shape[1] + c;
    const int64_t first = channel / columns * depth;
    const double zero_point = b_zero_point(options.epilogue, channel);
    sums[i].channel = channel;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t iy = source_of(options, 0, in[2], oy / r, tap / problem.weight[3]);
      const int64_t ix = source_of(options, 1, in[3], ox / r, tap % problem.weight[3]);
      for (int64_t k = 0; k < depth && iy >= 0 && ix >= 0; ++k) {
        const int64_t filter =
            options.transposed ? (first + k) * columns + channel % columns : channel * depth + k;
        sums[i].add(x[((image * in[1] + first + k) * in[2] + iy) * in[3] + ix] -
                        options.epilogue.quant.a_zero_point,
                    w[filter * taps + tap] - zero_point);
      }
    }
  }
  return sums;
}

// Winograd's share of the range of the sums.
double slack_of(const std::string& explanation, const std::vector<Sum>& sums) {
  if (!contains(explanation, "Winograd")) return 0;
  const auto [least, most] = std::ranges::minmax(sums, {}, &Sum::value);
  return 1e-5 * (most.value - least.value);
}

// The region is computed from a copy of just the input that it names.
void check_region(Random& random, const ConvPlan& plan, const ConstView& input,
                  const ConstView& whole, const std::optional<ConstView>& residual) {
  Region region;
  for (const int64_t size : whole.layout.shape) {
    const int64_t begin = random.one_in(2) ? 0 : random.between(0, size - 1);
    region.push_back({begin, random.one_in(2) ? size : random.between(begin + 1, size)});
  }
  SCOPED_TRACE(detail::concat("region ", region));
  const ConstView needed = input.slice(plan.input_region(region));
  const Tensor in(random_layout(random, needed.layout.dtype, needed.layout.shape),
                  random.one_in(2));
  const std::vector<std::byte> bytes = bytes_of(needed);
  const std::byte* next = bytes.data();
  for_each_element(in.view(), [&](std::byte* at) {
    std::memcpy(at, next, size_of(needed.layout.dtype));
    next += size_of(needed.layout.dtype);
  });
  const ConstView expected = whole.slice(region);
  const Tensor out(random_layout(random, whole.layout.dtype, expected.layout.shape), true);
  const Guarded workspace(plan.workspace_size(), true);
  plan.run_region(region, in.view(), out.view(), workspace.span(), default_executor(),
                  residual ? std::optional(residual->slice(region)) : std::nullopt);
  EXPECT_TRUE(bytes_of(out.view()) == bytes_of(expected));
  EXPECT_TRUE(out.gaps_are_untouched());
}

void check_random_layer(Random& random, std::string& explanations) {
  ConvProblem problem = random_conv_problem(random);
  ConvOptions& options = problem.options;
  const ProductTypes types = ProductTypes::random(random);
  options.epilogue = random_epilogue(random, types, problem.channels);
  options.max_workers = static_cast<int>(random.between(1, 4));
  const Dims shape = conv2d_shape(problem.input, problem.weight, options);
  const Tensor input(random_layout(random, types.a, problem.input), random.one_in(2));
  const Tensor weight(random_layout(random, types.b, problem.weight), random.one_in(2));
  const Tensor out(random_layout(random, types.out, shape), random.one_in(2));
  const View& x = input.view();
  fill(random, x);
  fill(random, weight.view());
  const RandomResidual residual(random, out.view());

  const ConvPlan plan =
      random.one_in(2) ? ConvPlan(x.layout, weight.view(), out.view().layout, options)
                       : ConvPlan(x.layout, PackedConv(weight.view()), out.view().layout, options);
  SCOPED_TRACE(detail::concat(describe(x.layout), " with ", problem.weight, " to ",
                              describe(out.view().layout), '\n', plan.explain()));
  explanations += plan.explain();
  const Guarded workspace(plan.workspace_size(), true);
  plan.run(x, out.view(), workspace.span(), default_executor(), residual.view());
  const std::vector<Sum> sums = reference(problem, x, weight.view(), shape);
  EXPECT_TRUE(agrees(out.view(), sums, options.epilogue, types.b == DType::i8, residual.values(),
                     slack_of(plan.explain(), sums)));
  EXPECT_TRUE(out.gaps_are_untouched());
  if (!sums.empty() && (!residual.view() || residual.view()->data != out.view().data)) {
    check_region(random, plan, x, out.view(), residual.view());
  }
}

TEST_P(Conv, RandomLayersAndTheirRegionsAgreeWithTheReference) {
  Random random(3);
  std::string explanations;
  for (int64_t i = 0; i < case_count(700) && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    check_random_layer(random, explanations);
  }
  // A few cases need not meet every method.
  if (case_count(700) < 100) return;
  for (const char* method : {"direct", "inner products", "depthwise", "Winograd"}) {
    EXPECT_TRUE(contains(explanations, method));
  }
}

TEST_P(Conv, AnyCandidateAgreesWithTheReference) {
  std::string turned;
  for (int64_t seed = 0; seed < std::max<int64_t>(case_count(100), 50) && !HasFailure(); ++seed) {
    turned += with_random_picks(seed, [](Random& random) {
      std::string explanations;
      check_random_layer(random, explanations);
    });
  }
  for (const char* knob : {"method", "tiles across", "tiles down", "threads"})
    EXPECT_TRUE(contains(turned, knob));
}

TEST_P(Conv, ANanReachesOnlyTheOutputsThatCoverIt) {
  Random random(4);
  for (int64_t i = 0; i < case_count(200) && !HasFailure(); ++i) {
    ConvProblem problem = random_conv_problem(random);
    problem.options.winograd = false;
    const DType dtype = random.pick({DType::f32, DType::bf16});
    const Dims shape = conv2d_shape(problem.input, problem.weight, problem.options);
    const Tensor input(random_layout(random, dtype, problem.input), true);
    const Tensor weight(random_layout(random, dtype, problem.weight), true);
    const Tensor out(random_layout(random, dtype, shape), true);
    const int64_t count = input.view().layout.element_count();
    if (count == 0) continue;
    fill(random, input.view());
    fill(random, weight.view());
    int64_t to_go = random.between(0, count - 1);
    for_each_element(input.view(), [&](std::byte* at) {
      if (to_go-- == 0) detail::store_element(std::nan(""), at, dtype);
    });
    conv2d(input.view(), weight.view(), out.view(), problem.options);
    EXPECT_TRUE(std::ranges::equal(
        values_of(out.view()), reference(problem, input.view(), weight.view(), shape),
        [](double actual, const Sum& sum) { return std::isnan(actual) == std::isnan(sum.value); }))
        << "case " << i;
  }
}

TEST(ConvErrors, NameNullData) {
  std::vector<float> values(64);
  const Layout layout = Layout::contiguous(DType::f32, {1, 1, 1, 1});
  const View x{values.data(), layout};
  const View out{values.data() + 8, layout};
  const ConstView null{nullptr, layout};
  EXPECT_TRUE(contains(error_of([&] { conv2d(null, x, out); }), "x has a null data pointer"));
  EXPECT_TRUE(contains(error_of([&] { conv2d(x, null, out); }), "weight has a null data pointer"));
}

}  // namespace
}  // namespace bandloom::test
