#include "resize_reference.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/checks.h"
#include "core/element.h"
#include "ops/resize/conventions.h"

namespace bandloom::test {
namespace {

using detail::Band;

DType random_dtype(Random& random) {
  using enum DType;
  return random.pick({f32, f32, f32, u8, u8, u8, f16, bf16, f64, u16});
}

void choose_filter(Random& random, ResizeOptions& options) {
  using enum Filter;
  options.antialias = random.one_in(2);
  options.convention = random.pick({Convention::exact, Convention::exact, Convention::exact,
                                    Convention::torch, Convention::pillow, Convention::opencv});
  options.filter = random.pick({nearest, nearest_exact, linear, linear, linear, cubic, cubic});
  if (options.convention == Convention::pillow && random.one_in(2)) {
    options.filter = random.pick({box, hamming, lanczos3});
  }
  if (options.convention != Convention::exact) return;
  if (random.one_in(2)) {
    options.filter = random.pick(
        {box, mitchell, lanczos2, lanczos3, lanczos4, hamming, area, gaussian, mks2013, mks2021});
  }
  options.sigma = random.real(0.2, 2);
  if (random.one_in(2)) options.edge = static_cast<Edge>(random.between(0, 4));
  if (random.one_in(3)) options.coordinates = static_cast<Coordinates>(random.between(0, 6));
  options.fill = random.real(0, 3);
}

int64_t random_output_size(Random& random, int64_t in_size, int64_t most) {
  const int64_t size = random.pick<int64_t>({2 * in_size, in_size / 2, in_size, in_size / 7,
                                             3 * in_size / 2, random.between(1, most),
                                             random.between(1, most), random.between(1, 4)});
  return std::clamp<int64_t>(size, 1, most);
}

struct Values {
  Dims shape;
  std::vector<double> sums;
  std::vector<double> magnitudes;  // Σ|w|·|x|
};

Values apply(const Values& in, const Band& band, int axis, double fill, bool as_pillow) {
  int64_t inner = 1;
  for (size_t i = axis + 1; i < in.shape.size(); ++i) inner *= in.shape[i];
  const int64_t outer = std::ssize(in.sums) / inner / band.in_size;
  Values out{in.shape, {}, {}};
  out.shape[axis] = band.out_size();
  for (int64_t line = 0; line < outer * band.out_size(); ++line) {
    const detail::Taps taps = band.taps[line % band.out_size()];
    const int64_t first = line / band.out_size() * band.in_size;
    for (int64_t i = 0; i < inner; ++i) {
      double sum = 0;
      double magnitude = 0;
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const int64_t source = band.source_of(taps.first + tap);
        const int64_t at = (first + source) * inner + i;
        double weight = band.weights[taps.offset + tap];
        if (as_pillow) weight = std::round(weight * 0x1p22) * 0x1p-22;
        sum += weight * (source == detail::kFill ? fill : in.sums[at]);
        magnitude += std::abs(weight) * (source == detail::kFill ? fill : in.magnitudes[at]);
      }
      out.sums.push_back(as_pillow ? std::clamp(std::floor(sum + 0.5), 0.0, 255.0) : sum);
      out.magnitudes.push_back(magnitude);
    }
  }
  return out;
}

double half_ulp(double value, DType dtype) {
  const double relative = dtype == DType::f32    ? 0x1p-24
                          : dtype == DType::f16  ? 0x1p-11
                          : dtype == DType::bf16 ? 0x1p-8
                                                 : 0x1p-53;
  if (detail::is_integer(dtype)) return 0.5;
  const double smallest = dtype == DType::f16 ? 0x1p-25 : 1e-37;
  return std::max(std::abs(value) * relative, smallest);
}

}  // namespace

ResizePlan Problem::plan() const {
  return backward ? ResizePlan::backward(input, output, options)
                  : ResizePlan(input, output, options);
}

std::string Problem::describe() const {
  return detail::concat(backward ? "backward " : "", test::describe(input), " to ",
                        test::describe(output), ", axes ", options.axes, ", ",
                        name_of(options.filter), ", convention ",
                        static_cast<int>(options.convention), ", edge ",
                        static_cast<int>(options.edge), '\n', plan().explain());
}

Problem random_problem(Random& random) {
  Problem problem;
  ResizeOptions& options = problem.options;
  choose_filter(random, options);
  // Pillow's rounding between passes is defined for pictures only.
  const bool pillow = options.convention == Convention::pillow;
  const int64_t count = pillow ? random.pick({1, 2, 2}) : random.pick({1, 2, 2, 2, 2, 2, 3, 4});
  const int64_t channels = random.pick<int64_t>({1, 1, 1, 2, 3, 3, 3, 4, 4, 5, 8, 16, 19, 70});
  const int64_t most =
      std::array<int64_t, 4>{700, 110, 20, 9}.at(count - 1) / (channels > 5 ? 3 : 1);
  Dims shape{random.pick<int64_t>({1, 1, 2}), channels};
  Dims result = shape;
  for (int64_t i = 0; i < count; ++i) {
    shape.push_back(random.one_in(8) ? random.between(1, 3) : random.between(1, most));
    result.push_back(random_output_size(random, shape.back(), most));
    options.axes.push_back(2 + i);
    options.size.push_back(result.back());
  }
  if (options.convention == Convention::exact && random.one_in(4)) {
    const double margin = options.coordinates == Coordinates::tf_crop_and_resize ? 2 : 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto size = static_cast<double>(shape[2 + i]);
      Interval box{random.real(-margin, size / 2), random.real(size / 2, size + margin)};
      if (margin > 0 && random.one_in(3)) std::swap(box.begin, box.end);
      options.box.push_back(box);
    }
  }
  problem.backward = random.one_in(6);
  if (problem.backward) std::swap(shape, result);
  if (!problem.backward && random.one_in(8)) {
    options.channel_axis = 1;
    for (int64_t c = 0; c < channels; ++c) {
      options.gain.push_back(random.real(0.1, 0.9));
      options.offset.push_back(random.real(-1, 1));
    }
  }
  const DType dtype = random_dtype(random);
  problem.input = random_layout(random, dtype, shape);
  const DType out_dtype = random.one_in(5) ? random_dtype(random) : dtype;
  problem.output = random.one_in(4) ? random_layout(random, out_dtype, result)
                                    : Layout::like(problem.input, out_dtype, result);
  return problem;
}

::testing::AssertionResult matches_reference(const Problem& problem, const ConstView& input,
                                             const ConstView& output) {
  const ResizeOptions& options = problem.options;
  const DType from = input.layout.dtype;
  const DType to = output.layout.dtype;
  const auto axes =
      detail::resolve_geometry((problem.backward ? output : input).layout.shape, options);
  std::vector<std::pair<int, Band>> bands;
  for (const detail::AxisGeometry& axis : axes) {
    const Band band = detail::band_for(axis, axes, options, from);
    bands.emplace(bands.begin(), axis.axis, problem.backward ? detail::transpose(band) : band);
  }
  const bool pillow =
      options.convention == Convention::pillow && from == DType::u8 && !problem.backward;
  // The newest Pillow starts with the height if that loses over twice what the width does.
  const auto lost = [&](int axis) { return axes[axis].in_size - axes[axis].out_size; };
  if (pillow && axes.size() == 2 && lost(0) > std::max<int64_t>(2 * lost(1), 0)) {
    std::swap(bands[0], bands[1]);
  }

  std::array<std::byte, 8> fill{};
  detail::store_element(options.fill, fill.data(), from);
  Values values{input.layout.shape, values_of(input), {}};
  for (const double value : values.sums) values.magnitudes.push_back(std::abs(value));
  double taps = 0;
  double plane_taps = 1;
  for (size_t i = 0; i < bands.size(); ++i) {
    const auto& [axis, band] = bands[i];
    values = apply(values, band, axis, detail::load_element(fill.data(), from), pillow);
    taps += static_cast<double>(band.max_taps);
    if (i >= 2) plane_taps *= static_cast<double>(band.max_taps);
  }

  const double unit = from == DType::f64 || to == DType::f64 ? 0x1p-51 : 0x1p-24;
  const bool one_level = from == DType::u8 && to == DType::u8 && options.gain.empty() && !pillow;
  const std::vector<double> actual = values_of(output);
  const int64_t per_channel = output.layout.element_count() / values.shape[0] / values.shape[1];
  for (int64_t i = 0; i < std::ssize(actual); ++i) {
    double expected = values.sums[i];
    double magnitude = values.magnitudes[i];
    if (!options.gain.empty()) {
      const int64_t channel = i / per_channel % values.shape[1];
      expected = expected * options.gain[channel] + options.offset[channel];
      magnitude = 1.5 * (magnitude + 1);
    }
    if (std::isnan(expected)) continue;
    if (detail::is_integer(to)) expected = std::clamp(expected, 0.0, detail::full_scale(to));
    if (to == DType::f16 && std::abs(expected) > 65000) continue;
    const double bound =
        one_level ? 1 : half_ulp(expected, to) + (taps + plane_taps + 3) * unit * magnitude;
    if (!(std::abs(actual[i] - expected) <= bound)) {
      return ::testing::AssertionFailure()
             << "element " << i << " is " << actual[i] << ", not " << expected << " within "
             << bound << " for " << problem.describe();
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace bandloom::test
