// 3×3 convolution as 36 matmuls of transformed tiles by transformed weights.
#include <algorithm>
#include <array>
#include <limits>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/workspace.h"
#include "cpu/conv/kernels.h"
#include "cpu/conv/method.h"
#include "cpu/core_rates.h"
#include "cpu/matmul/pack.h"

namespace bandloom::detail {
namespace {

constexpr int64_t kTileArea = kWinogradTile * kWinogradTile;
// Columns whose products are kept at once; a multiple of every panel's width.
constexpr int64_t kBlockColumns = 64;

int64_t plane_stride(int64_t tiles, int64_t channels) {
  return round_up_to_odd_lines(4 * tiles * channels);
}

class Winograd final : public ConvMethod {
 public:
  explicit Winograd(const WindowProduct& problem)
      : ConvMethod(problem),
        kernels_(tile_kernels(problem.isa(), Dot::f32)),
        transform_(winograd_kernels(problem.isa())),
        depth_(problem.depth),
        columns_(problem.columns),
        panel_bytes_(4 * depth_ * kernels_.width()) {
    set_packing("winograd",
                checked_bytes({kWinogradPlanes, ceil_div(columns_, kernels_.width()), panel_bytes_},
                              "the packed weight"));
    spare_bytes_ = problem.taps() * panel_bytes_;
    // The weights are read once per batch, so a batch is larger if they come from afar.
    const bool leaves_l3 = packed_bytes() > cpu_info().l3_bytes / 8;
    format_ = {.conversion = {problem.dtype, DType::f32},
               .group_elements = round_up(depth_, kernels_.lanes),
               .staged_columns = round_up(columns_, kernels_.lanes),
               .tile = kWinogradTile,
               .batch = (leaves_l3 ? 8 : 4) * kTileRows * kTileArea};
  }

  std::string explain() const override { return "Winograd F(4x4, 3x3), in f32"; }

  int64_t workspace_size(int64_t positions) const override {
    return kWinogradPlanes * (plane_stride(positions / kTileArea, format_.group_elements) +
                              plane_stride(positions / kTileArea, kBlockColumns));
  }

  bool run(const Batch& batch) const override {
    const int64_t down = batch.rows / kWinogradTile;
    const int64_t across = batch.pixels / kWinogradTile;
    const auto planes = [&](std::byte* data, int64_t channels) {
      return WinogradPlanes{data, plane_stride(down * across, channels), 4 * channels, across,
                            channels};
    };
    const auto row_of = [&](WinogradPlanes all, int64_t row) {
      all.data += row * across * all.tile_stride;
      return all;
    };
    const WinogradPlanes inputs = planes(batch.workspace, format_.group_elements);
    for (int64_t row = 0; row < down; ++row) {
      transform_.input(batch.taps + row * kWinogradTile, batch.pixel_bytes, row_of(inputs, row));
    }
    const bool direct =
        batch.out.rows != nullptr && (batch.out.has_room || columns_ == format_.staged_columns);
    const std::byte* weights = batch.operands->weights;
    RowsAhead output = batch.output;
    RowsAhead next_input = batch.next_input;
    const int64_t panels = kWinogradPlanes * ceil_div(columns_, kernels_.width());
    const int64_t output_lines = ceil_div(output.lines(), panels);
    const int64_t input_lines = ceil_div(next_input.lines(), panels);
    const auto fetch_some = [&] {
      output.fetch(output_lines);
      next_input.fetch(input_lines);
    };
    for (int64_t column = 0; column < columns_; column += kBlockColumns) {
      const WinogradPlanes products =
          planes(inputs.data + kWinogradPlanes * inputs.plane_stride,
                 std::min(kBlockColumns, format_.staged_columns - column));
      weights = multiply(inputs, weights, products, down * across, fetch_some);
      for (int64_t row = 0; row < down; ++row) {
        std::array<std::byte*, kWinogradTile> to{};
        for (int64_t y = 0; y < kWinogradTile; ++y) {
          to[y] = batch.row_of(row * kWinogradTile + y, direct).data + 4 * column;
        }
        transform_.output(row_of(products, row), batch.operands->epilogue.finish().from(column),
                          to.data(), batch.row_of(0, direct).row_stride);
      }
    }
    return direct;
  }

  // Block of columns, plane, panel, channel.
  void pack(const GatheredWeights& gathered, const ChannelValues& /*zero_points*/,
            std::byte* packed) const override {
    const int64_t width = kernels_.width();
    const PanelPacker packer(product().isa(), gathered.dtype, Dot::f32);
    for (int64_t column = 0; column < columns_; column += width) {
      packer.pack(gathered.of_tap(0).from(0, column), gathered.taps * depth_,
                  std::min(width, columns_ - column), gathered.spare, 0);
      const int64_t block = column / kBlockColumns * kBlockColumns;
      const int64_t panels = ceil_div(std::min(kBlockColumns, columns_ - block), width);
      const int64_t before = (kWinogradPlanes * block + column - block) / width;
      transform_.weights(reinterpret_cast<const float*>(gathered.spare), depth_ * width,
                         {.data = packed + before * panel_bytes_,
                          .plane_stride = panels * panel_bytes_,
                          .channels = depth_ * width});
    }
  }

 private:
  // Returns the end of the weights that it used. Each panel prefetches the next.
  template <class AfterPanel>
  const std::byte* multiply(const WinogradPlanes& inputs, const std::byte* weights,
                            const WinogradPlanes& products, int64_t tiles,
                            const AfterPanel& after_panel) const {
    const int64_t width = kernels_.width();
    const int64_t runs = ceil_div(tiles, kTileRows);
    const std::byte* const first = inputs.data;
    TileJob job{.a = &first,
                .a_stride = inputs.tile_stride,
                .steps = depth_,
                .b_stride = 4 * width,
                .ahead_stride = ceil_div(4 * width, runs),
                .out_stride = products.tile_stride,
                .next = {}};
    for (int64_t plane = 0; plane < kWinogradPlanes; ++plane) {
      for (int64_t column = 0; column < products.channels; column += width) {
        job.b = weights;
        job.ahead = weights += panel_bytes_;
        job.a_offset = plane * inputs.plane_stride;
        job.out = products.data + plane * products.plane_stride + 4 * column;
        multiply_down(kernels_, job, tiles, std::min(width, products.channels - column));
        after_panel();
      }
    }
    return weights;
  }

  const TileKernels& kernels_;
  WinogradKernels transform_;
  int64_t depth_;
  int64_t columns_;
  int64_t panel_bytes_;
};

double winograd_cycles(const WindowProduct& problem) {
  const auto plain = [](const SlidingWindow& window) {
    return window.taps.count == 3 && window.stride == 1 && window.dilation == 1;
  };
  if (!plain(problem.y) || !plain(problem.x) || problem.groups != 1 || problem.depth == 0 ||
      problem.weight_type == DType::i8) {
    return std::numeric_limits<double>::infinity();
  }
  const TileKernels& kernels = tile_kernels(problem.isa(), Dot::f32);
  const auto in_vectors = static_cast<double>(kernels.vectors_for(problem.depth));
  const auto out_vectors = static_cast<double>(kernels.vectors_for(problem.columns));
  const auto [rows, columns] = problem.positions;
  const auto tiles =
      static_cast<double>(ceil_div(rows, kWinogradTile) * ceil_div(columns, kWinogradTile));
  const CoreRates rates = core_rates(problem.isa());
  const auto depth = static_cast<double>(problem.depth);
  const double products = kWinogradPlanes * out_vectors * rates.multiply_add * (1.1 * depth + 6);
  const double transforms = rates.load * (440 * in_vectors + 360 * out_vectors);
  // The weights are four times those of the direct method, and come from an outer cache.
  constexpr double kBytesPerCycle = 11.5;
  const double weight_bytes =
      kWinogradPlanes * out_vectors * depth * static_cast<double>(4 * kernels.lanes);
  return (tiles * (products + transforms) + weight_bytes / kBytesPerCycle) /
         static_cast<double>(rows * columns);
}

}  // namespace

const MethodChoice kWinogradMethod{"winograd", winograd_cycles,
                                   [](const WindowProduct& problem) -> std::unique_ptr<ConvMethod> {
                                     return std::make_unique<Winograd>(problem);
                                   }};

}  // namespace bandloom::detail
