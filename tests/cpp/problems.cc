#include "problems.h"

#include <algorithm>
#include <cstring>

#include "core/element.h"

namespace bandloom::test {
namespace {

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

}  // namespace

Shapes with_batch(Random& random, int64_t m, int64_t n, int64_t k) {
  Shapes shapes{m, n, k, {m, k}, {k, n}};
  if (m * n * k < 200000 && random.one_in(3)) {
    const Dims batch = random.pick<Dims>({{3}, {2, 2}, {1}, {2, 1, 3}});
    const int64_t who = random.between(0, 3);
    if (who != 0) shapes.a.insert(shapes.a.begin(), batch.begin(), batch.end());
    if (who <= 1) shapes.b.insert(shapes.b.begin(), batch.begin(), batch.end());
  }
  if (m == 1 && shapes.a.size() == 2 && random.one_in(2)) shapes.a = {k};
  if (n == 1 && shapes.b.size() == 2 && random.one_in(2)) shapes.b = {k};
  return shapes;
}

std::vector<Sum> reference(const Shapes& shapes, const ConstView& a, const ConstView& b,
                           int64_t outputs, const Epilogue& epilogue) {
  const std::vector<double> left = values_of(a);
  const std::vector<double> right = values_of(b);
  const int64_t m = shapes.m;
  const int64_t n = shapes.n;
  const int64_t k = shapes.k;
  std::vector<Sum> sums(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    sums[i].channel = i % n;
    if (k == 0) continue;
    const double* row = &left[i / n * k % std::ssize(left)];
    const double* column = &right[i / (m * n) * k * n % std::ssize(right) + i % n];
    const double zero_point = b_zero_point(epilogue, i % n);
    for (int64_t j = 0; j < k; ++j) {
      sums[i].add(row[j] - epilogue.quant.a_zero_point, column[j * n] - zero_point);
    }
  }
  return sums;
}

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

void thin_out(Random& random, const View& w) {
  const int64_t columns = w.layout.shape[1];
  const int64_t kind = random.between(0, 3);
  const double usual = random.pick({0.0, 0.004, 0.02, 0.05, 0.1, 0.3, 0.5, 0.9, 1.0});
  double density = usual;
  int64_t index = 0;
  int64_t kept = 0;
  for_each_element(w, [&](std::byte* at) {
    const int64_t column = index++ % columns;
    if (column == 0 && kind == 1) density = random.one_in(30) ? 1 : usual * random.between(0, 1);
    if (column % 4 == 0) kept = random.one_in(40) ? 4 : random.pick({3, 5, 6, 9, 10, 12});
    if (kind == 0 ? (kept >> column % 4 & 1) == 0 : random.real(0, 1) >= density) {
      detail::store_element(random.pick({0.0, -0.0}), at, w.layout.dtype);
    }
  });
}

std::vector<Sum> reference(const ConstView& w, const ConstView& x) {
  const std::vector<double> left = values_of(w);
  const std::vector<double> right = values_of(x);
  const int64_t k = x.layout.shape[0];
  const int64_t n = x.layout.shape[1];
  std::vector<Sum> sums(w.layout.shape[0] * n);
  for (int64_t i = 0; i < std::ssize(sums); ++i) sums[i].channel = i / n;
  for (int64_t i = 0; i < std::ssize(left); ++i) {
    for (int64_t column = 0; column < n && left[i] != 0; ++column) {
      sums[i / k * n + column].add(left[i], right[i % k * n + column]);
    }
  }
  return sums;
}

std::vector<std::byte> shuffled_by_definition(const ConstView& deep,
                                              const ShuffleOptions& options) {
  const Dims& shape = deep.layout.shape;
  const int64_t r = options.factor;
  const int64_t channels = shape[1] / (r * r);
  const int64_t unit = shape[4] * size_of(deep.layout.dtype);
  const std::vector<std::byte> in = bytes_of(deep);
  std::vector<std::byte> out(in.size());
  for (int64_t at = 0; at < std::ssize(in) / unit; ++at) {
    const int64_t x = at % (shape[3] * r);
    const int64_t y = at / (shape[3] * r) % (shape[2] * r);
    const int64_t plane = at / (shape[3] * r) / (shape[2] * r);
    const int64_t c = plane % channels;
    const int64_t block = y % r * r + x % r;
    const int64_t from =
        options.order == ShuffleOrder::crd ? c * r * r + block : block * channels + c;
    const int64_t source =
        ((plane / channels * shape[1] + from) * shape[2] + y / r) * shape[3] + x / r;
    std::memcpy(&out[at * unit], &in[source * unit], unit);
  }
  return out;
}

}  // namespace bandloom::test
