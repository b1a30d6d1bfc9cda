// Gives each planner any arguments, and runs the plan if it is small.
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <limits>

#include "support.h"

namespace bandloom::fuzz {
namespace {

class Arguments {
 public:
  explicit Arguments(std::string_view input)
      : data_(reinterpret_cast<const uint8_t*>(input.data()), input.size()) {}

  int64_t below(int64_t count) { return data_.ConsumeIntegralInRange<int64_t>(0, count - 1); }
  bool rarely() { return below(8) == 7; }
  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(below(static_cast<int64_t>(last) + 1));
  }

  /// Mostly `usual` or a little more.
  int64_t integer(int64_t usual, int64_t spread) {
    const int64_t kind = below(32);
    if (kind < 29) return usual + below(spread);
    if (kind == 29) return below(4) - 3;
    return kind == 30 ? (int64_t{1} << below(63)) - below(2) : data_.ConsumeIntegral<int64_t>();
  }
  double real() {
    using Limits = std::numeric_limits<double>;
    if (!rarely()) return static_cast<double>(1 + below(64)) / 16;
    return data_.PickValueInArray({0.0, -1.0, 1e-30, 1e-5, 1e5, 1e18, 1e300, -1e300,
                                   Limits::infinity(), Limits::quiet_NaN()});
  }
  Dims shape(int64_t rank) {
    Dims sizes(rank);
    for (int64_t& size : sizes) size = integer(1, 20);
    return sizes;
  }
  Layout layout(DType dtype, const Dims& sizes) {
    if (rarely()) dtype = up_to(DType::boolean);
    return sizes.size() >= 3 && below(2) == 1 ? Layout::channels_last(dtype, sizes)
                                              : Layout::contiguous(dtype, sizes);
  }
  Epilogue epilogue() {
    Epilogue result{.activation = {up_to(ActivationKind::gelu_tanh)}};
    if (rarely()) result.bias.assign(below(20), 1);
    if (rarely()) result.activation.slope.assign(below(20), 1);
    if (rarely()) result.quant.a_zero_point = static_cast<int32_t>(integer(0, 200));
    if (rarely()) result.quant.b_zero_point.assign(below(20), static_cast<int32_t>(integer(0, 9)));
    return result;
  }
  int workers() { return static_cast<int>(integer(1, 4)); }

 private:
  FuzzedDataProvider data_;
};

template <class Plan>
void run_if_small(const Plan& plan, const Layout& input, const Layout& output) {
  plan.explain();
  if (!is_small(input.shape) || !is_small(output.shape)) return;
  if (plan.workspace_size() > 1 << 22) return;
  std::vector<std::byte> workspace(plan.workspace_size());
  plan.run(Filled(input).view, Filled(output).view, workspace);
}

void plan_resize(Arguments& any) {
  const Layout input = any.layout(any.up_to(DType::u16), any.shape(1 + any.below(5)));
  const int64_t axes = 1 + any.below(3);
  ResizeOptions options{.filter = any.up_to(Filter::mks2021),
                        .antialias = any.below(2) == 1,
                        .max_workers = any.workers()};
  const bool has_scales = any.below(2) == 1;
  const bool has_box = any.rarely();
  const bool has_crop = any.rarely();
  for (int64_t axis = 0; axis < axes; ++axis) {
    options.axes.push_back(any.rarely() ? any.integer(-3, 8) : axis);
    if (has_scales) options.scale.push_back(any.real());
    if (!has_scales) options.size.push_back(any.integer(1, 40));
    if (has_box) options.box.push_back({any.real(), any.real()});
    if (has_crop) options.crop.push_back({any.integer(0, 3), any.integer(2, 9)});
  }
  if (any.rarely()) options.cubic_a = any.real();
  if (any.rarely()) options.sigma = any.real();
  if (any.rarely()) options.coordinates = any.up_to(Coordinates::tf_crop_and_resize);
  if (any.rarely()) options.nearest_mode = any.up_to(NearestMode::ceil);
  if (any.rarely()) options.edge = any.up_to(Edge::constant);
  if (any.rarely()) options.fill = any.real();
  if (any.rarely()) options.aspect = any.up_to(Aspect::not_smaller);
  if (any.rarely()) options.convention = any.up_to(Convention::opencv);
  if (any.rarely()) options.channel_axis = static_cast<int>(any.integer(-1, 4));
  if (any.rarely()) options.gain.assign(any.below(5), any.real());
  options.alpha = any.rarely();
  options.linear_light = any.rarely();
  const Layout output = any.layout(input.dtype, resize_shape(input.shape, options));
  const bool is_backward = any.rarely();
  // `real` alone never spans a long axis.
  if (has_box && any.below(2) == 1) {
    for (Interval& box : options.box) {
      const auto unit = static_cast<double>(input.shape[any.below(std::ssize(input.shape))]) / 4;
      box = {box.begin * unit, box.end * unit};
    }
  }
  if (is_backward) return run_if_small(ResizePlan::backward(output, input, options), output, input);
  run_if_small(ResizePlan(input, output, options), input, output);
}

void plan_preprocess(Arguments& any) {
  const Layout layout = Layout::contiguous(DType::u8, any.shape(2 + any.below(2)));
  if (!is_small(layout.shape)) return;
  const Filled image(layout);
  const std::array<ConstView, 2> images{image.view, image.view};
  PreprocessOptions options{.letterbox = any.rarely(), .max_workers = any.workers()};
  if (any.below(2) == 1) options.shorter_side = any.integer(1, 30);
  if (options.shorter_side == 0) options.sizes = {{any.integer(1, 30), any.integer(1, 30)}};
  if (any.below(2) == 1) options.crop = {any.integer(1, 30), any.integer(1, 30)};
  if (any.rarely()) options.like = any.up_to(PreprocessLike::transformers);
  if (any.rarely()) options.std.assign(any.below(4), any.real());
  if (any.rarely()) options.fill.assign(any.below(4), any.real());
  const Layout batch = any.layout(DType::f32, preprocess_shape(images, options));
  if (any.below(2) == 1) options.filter = any.up_to(Filter::mks2021);
  if (is_small(batch.shape)) preprocess(images, Filled(batch).view, options);
}

void plan_shuffle(Arguments& any) {
  const Layout input = any.layout(any.up_to(DType::boolean), any.shape(2 + any.below(4)));
  const ShuffleOptions options{any.integer(1, 4), any.up_to(ShuffleOrder::dcr),
                               static_cast<int>(any.integer(-3, 6)), any.workers()};
  const bool undoes = any.below(2) == 1;
  const Layout output = any.layout(
      input.dtype, (undoes ? pixel_unshuffle_shape : pixel_shuffle_shape)(input.shape, options));
  run_if_small(
      undoes ? ShufflePlan::unshuffle(input, output, options) : ShufflePlan(input, output, options),
      input, output);
}

DType weight_type(DType operand) {
  return operand == DType::u8 ? DType::i8 : operand;
}

void plan_matmul(Arguments& any) {
  const Layout a = any.layout(any.up_to(DType::i8), any.shape(1 + any.below(4)));
  Dims shape = any.shape(1 + any.below(3));
  if (!any.rarely()) shape[shape.size() < 2 ? 0 : shape.size() - 2] = a.shape.back();
  const Layout b = any.layout(weight_type(a.dtype), shape);
  const Layout out = any.layout(DType::f32, matmul_shape(a.shape, b.shape));
  const MatmulOptions options{any.epilogue(), any.workers()};
  MatmulPlan(a, b, out, options).explain();
  if (!is_small(a.shape) || !is_small(b.shape) || !is_small(out.shape)) return;
  matmul(Filled(a).view, Filled(b).view, Filled(out).view, options);
  run_if_small(MatmulPlan(a, PackedMatrix(Filled(b).view), out, options), a, out);
}

void plan_conv(Arguments& any) {
  const auto pair = [&](int64_t usual) {
    return HeightWidth{any.integer(usual, 3), any.integer(usual, 3)};
  };
  ConvOptions options{.stride = pair(1),
                      .padding_before = pair(0),
                      .padding_after = pair(0),
                      .dilation = pair(1),
                      .groups = any.integer(1, 3),
                      .padding_mode = any.up_to(PaddingMode::circular),
                      .transposed = any.rarely(),
                      .epilogue = any.epilogue(),
                      .max_workers = any.workers()};
  if (any.rarely()) options.output_padding = pair(0);
  if (any.rarely()) options.shuffle = any.integer(1, 3);
  const Layout input = any.layout(any.up_to(DType::i8), any.shape(4));
  Dims shape{any.integer(0, 20), any.integer(0, 20), any.integer(1, 4), any.integer(1, 4)};
  if (options.groups > 0 && !any.rarely()) shape[1] = input.shape[1] / options.groups;
  if (options.transposed) shape[0] = input.shape[1];
  const Layout output = any.layout(DType::f32, conv2d_shape(input.shape, shape, options));
  if (!is_small(shape)) return;
  const Filled weight(any.layout(weight_type(input.dtype), shape));
  run_if_small(ConvPlan(input, weight.view, output, options), input, output);
}

void plan_spmm(Arguments& any) {
  const Dims shape = any.shape(2);
  std::vector<int64_t> offsets{any.integer(0, 1)};
  std::vector<int64_t> columns;
  for (int64_t row = 0; row < std::min<int64_t>(shape[0], 30); ++row) {
    for (int64_t i = any.below(5); i > 0; --i) columns.push_back(any.integer(0, 12));
    offsets.push_back(any.integer(std::ssize(columns), 1));
  }
  const Filled values(any.layout(any.up_to(DType::f64), {std::ssize(columns)}), 0x3C);
  const SparseMatrix w = SparseMatrix::from_csr(offsets, columns, values.view, shape);
  const int64_t count = any.integer(0, 70);
  const Layout x = any.layout(any.up_to(DType::bf16), {shape[1], count});
  const Layout y = any.layout(x.dtype, {shape[0], count});
  const SpmmOptions options{any.epilogue(), any.up_to(SpmmStrategy::dense_tiles), any.workers()};
  run_if_small(SpmmPlan(w, x, y, options), x, y);
}

}  // namespace

void take(std::string_view input) {
  constexpr std::array kPlanners{plan_resize, plan_preprocess, plan_shuffle,
                                 plan_matmul, plan_conv,       plan_spmm};
  Arguments any(input);
  const std::vector<Isa>& isas = cpu_info().isas;
  set_isa(isas[any.below(std::ssize(isas))]);
  kPlanners.at(any.below(kPlanners.size()))(any);
}

}  // namespace bandloom::fuzz
