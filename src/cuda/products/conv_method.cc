#include <algorithm>
#include <cstdlib>

#include "cuda/axes.h"
#include "cuda/elementwise.h"
#include "cuda/products/conv.h"

namespace bandloom::gpu {
namespace {

// A transposed convolution has the square of its stride in columns for each channel.
constexpr int64_t kMostBlockSide = 8;
// Three blocks then fit an H100's multiprocessor, and one the smallest.
constexpr int64_t kWantedPatchAndStages = 74 << 10;

bool has_channels_inside(const InlineLayout& layout) {
  return layout.shape[1] > 1 && (layout.shape[3] == 1 || std::abs(layout.byte_strides[1]) <
                                                             std::abs(layout.byte_strides[3]));
}

}  // namespace

ConvMethod::ConvMethod(const DeviceFacts& gpu, ConvShapes shapes, DType products)
    : shapes_(std::move(shapes)), products_(products), axes_{axis_of(0, true), axis_of(1, true)} {
  const detail::ConvSettings& settings = shapes_.settings;
  const bool is_plain =
      !settings.transposed || (settings.dilation == HeightWidth{1, 1} &&
                               std::ranges::max(settings.stride) <= kMostBlockSide);
  if (products != DType::f32 && is_plain && depth() > 0 && columns() > 0) choose_patch(gpu);
  // A depthwise convolution would multiply little but zeros.
  const bool is_worthwhile = settings.groups == 1 || columns() >= 4;
  const Choices choices = Choices::of("convolution on ", std::string_view(gpu.name), ": ",
                                      shapes_.input, " with ", shapes_.weight);
  if (packed_ && !choices.flag("tensor cores", is_worthwhile)) packed_.reset();
  if (!packed_) axes_ = {axis_of(0, false), axis_of(1, false)};
}

ConvMethod::Axis ConvMethod::axis_of(int index, bool as_plain) const {
  const detail::ConvSettings& settings = shapes_.settings;
  const int64_t size = shapes_.input.shape[2 + index];
  const int64_t kernel = shapes_.weight[2 + index];
  const int64_t stride = settings.stride[index];
  const int64_t before = settings.padding_before[index];
  if (!settings.transposed)
    return {detail::windows_of(index, size, kernel, settings)[0], settings.shuffle};
  if (!as_plain) {
    return {{.taps = {kernel},
             .start = before,
             .stride = stride,
             .dilation = settings.dilation[index],
             .size = size,
             .padded = {}}};
  }
  const int64_t taps = ceil_div(kernel, stride);
  return {{.taps = {taps}, .start = before / stride - taps + 1, .size = size, .padded = {}},
          stride,
          before % stride};
}

void ConvMethod::choose_patch(const DeviceFacts& gpu) {
  tile_columns_ = columns() <= 16 ? 16 : columns() <= 32 || ceil_div(columns(), 32) == 3 ? 32 : 64;
  for (const int index : {0, 1}) patch_[index] = axes_[index].window.reach({0, kPatchSide}).size();
  const double pixels = static_cast<double>(patch_[0]) * static_cast<double>(patch_[1]);
  const int64_t stages = int64_t{kDenseStages} * tile_columns_ * kLineBytes;
  const int64_t all_units = ceil_div(depth(), kUnitChannels);
  const auto bytes_with = [&](int64_t units) {
    return pixels * static_cast<double>((units | 1) * 16) + static_cast<double>(stages);
  };
  int64_t units = std::min<int64_t>(all_units, 16);
  while (units > 1 && bytes_with(units) > kWantedPatchAndStages) --units;
  if (bytes_with(units) > gpu.shared_bytes) return;
  const int64_t chunks = ceil_div(all_units, units);
  units = ceil_div(all_units, chunks);
  const int64_t across = axes_[1].window.taps.count;
  packed_ = {static_cast<int>(chunks), Divisor(units), Divisor(across),
             static_cast<int>(axes_[0].window.taps.count * across * units * kUnitChannels)};
}

ColumnMeaning ConvMethod::meaning() const {
  const detail::ConvSettings& settings = shapes_.settings;
  const int64_t channels = shapes_.output.shape[1];
  const int64_t members = axes_[0].block * axes_[1].block;
  const bool is_dcr = !settings.transposed && settings.shuffle_order == ShuffleOrder::dcr;
  // A packing may put the columns of a single group in the order in which they are stored.
  const bool reorders = packed_ && settings.groups == 1;
  return {Divisor(channels),
          Divisor(members),
          Divisor(axes_[1].block),
          reorders ? has_channels_inside(shapes_.output) : is_dcr || members == 1,
          static_cast<int>(is_dcr || settings.transposed ? 1 : members),
          static_cast<int>(settings.transposed ? 0
                           : is_dcr            ? channels
                                               : 1)};
}

WeightLayout ConvMethod::layout_of(const InlineLayout& weight) const {
  const detail::ConvSettings& settings = shapes_.settings;
  const PictureStrides strides = picture_strides(weight);
  const int64_t in_group = weight.shape[0] / settings.groups;
  return {settings.transposed ? strides.channel : strides.image,
          settings.transposed ? strides.image : strides.channel,
          in_group * strides.image,
          strides.y,
          strides.x,
          static_cast<int>(weight.shape[2]),
          static_cast<int>(weight.shape[3]),
          Divisor(settings.transposed ? weight.shape[1] : in_group),
          settings.transposed};
}

PackJob ConvMethod::packing_of(const InlineLayout& weight) const {
  const double count = static_cast<double>(columns() * shapes_.settings.groups) * packed_->chunks *
                       packed_->chunk_depth;
  return {nullptr,
          nullptr,
          layout_of(weight),
          meaning(),
          *packed_,
          static_cast<int>(axes_[0].block),
          static_cast<int>(axes_[0].window.taps.count),
          static_cast<int>(depth()),
          checked_count(count, "weights")};
}

Range ConvMethod::input_rows(Range output_rows) const {
  const detail::SlidingWindow& window = axes_[0].window;
  if (packed_ || !shapes_.settings.transposed)
    return window.sources(window.reach(axes_[0].positions(output_rows)));
  const int64_t lowest =
      output_rows.begin + window.start - (window.taps.count - 1) * window.dilation;
  return window.sources({detail::floor_div(lowest, window.stride),
                         (output_rows.end - 1 + window.start) / window.stride + 1});
}

void ConvMethod::queue(Call& call, const InlineConstView& input, const InlineConstView& weight,
                       const InlineView& output, const Finishing& finishing, Range rows) const {
  if (output.layout.element_count() == 0 || rows.size() == 0) return;
  const auto window_of = [&](const Axis& axis, Range outputs) {
    const detail::SlidingWindow& window = axis.window;
    return checked_window(window.size,
                          {window.taps.count, window.stride, window.dilation, -window.start},
                          axis.positions(outputs));
  };
  const Shape& shape = output.layout.shape;
  checked_count(
      static_cast<double>(std::max({shape[1], shape[2], shape[3], input.layout.shape[1]})) *
          kPatchSide,
      "entries on an axis");
  const Convolution conv{.in = input.data,
                         .from = input.layout.dtype,
                         .in_strides = picture_strides(input.layout),
                         .y = window_of(axes_[0], rows),
                         .x = window_of(axes_[1], {0, shape[3]}),
                         .mode = shapes_.settings.padding_mode,
                         .held_rows = span_of(input_rows(rows)),
                         .depth = static_cast<int>(depth()),
                         .columns = static_cast<int>(columns()),
                         .ending = ending_of(call, finishing, output),
                         .meaning = meaning(),
                         .block_height = static_cast<int>(axes_[0].block),
                         .top = static_cast<int>(-axes_[0].offset),
                         .left = static_cast<int>(-axes_[1].offset),
                         .out_rows = span_of(rows),
                         .out_width = static_cast<int>(shape[3]),
                         .out_strides = picture_strides(output.layout),
                         .residual_strides = finishing.residual
                                                 ? picture_strides(finishing.residual->layout)
                                                 : PictureStrides{}};
  packed_ ? queue_on_tensor_cores(call, conv, weight.data)
          : queue_on_vector_units(call, conv, weight);
}

void ConvMethod::queue_on_tensor_cores(Call& call, const Convolution& conv,
                                       const void* weights) const {
  const int64_t groups = shapes_.settings.groups;
  const PictureStrides& in = conv.in_strides;
  const PictureStrides& out = conv.out_strides;
  const PictureStrides& residual = conv.residual_strides;
  const ColumnMeaning& meaning = conv.meaning;
  const bool keeps_eights =
      (groups == 1 || conv.columns % kWideColumns == 0) &&
      (meaning.members.value() == 1 || meaning.channels.value() % kWideColumns == 0);
  const bool is_wide = meaning.has_channels_inside && keeps_eights &&
                       suits_wide_stores(conv.ending, {out.channel, residual.channel},
                                         std::array<TwoOffsets, 3>{{{out.image, residual.image},
                                                                    {out.y, residual.y},
                                                                    {out.x, residual.x}}});
  const ConvJob job{
      .conv = conv,
      .dtype = products_,
      .weights = weights,
      .packed = *packed_,
      .tile_columns = tile_columns_,
      .copies_async = conv.from == products_ && in.channel == 1 && alignment_of(conv.in) == 16 &&
                      (in.image | in.y | in.x | (groups > 1 ? conv.depth : 0)) % kUnitChannels == 0,
      .has_channels_inside = std::abs(in.channel) < std::abs(in.x),
      .patch_width = Divisor(patch_[1]),
      .patch_pixels = Divisor(patch_[0] * patch_[1]),
      .pixel_bytes = (packed_->units.value() | 1) * 16,
      .order = is_wide                               ? StoreOrder::wide
               : has_channels_inside(shapes_.output) ? StoreOrder::along_rows
                                                     : StoreOrder::down_columns,
      .column_tiles = Divisor(ceil_div(conv.columns, tile_columns_)),
      .groups = Divisor(groups),
      .tiles_across = Divisor(ceil_div(conv.x.positions.count, kPatchSide)),
      .tiles_down = Divisor(ceil_div(conv.y.positions.count, kPatchSide))};
  const double blocks = static_cast<double>(shapes_.input.shape[0] * groups) *
                        job.column_tiles.value() * job.tiles_across.value() *
                        job.tiles_down.value();
  const int bytes =
      kDenseStages * tile_columns_ * kLineBytes + job.patch_pixels.value() * job.pixel_bytes;
  call.launch(&job,
              {.blocks = static_cast<uint32_t>(checked_count(blocks, "tiles")),
               .threads = kProductThreads,
               .shared_bytes = static_cast<uint32_t>(
                   std::max(bytes, bytes_to_finish(kPatchSide * kPatchSide, tile_columns_)))},
              "tensor cores, convolution in ", products_, ": patches of ", patch_[0], 'x',
              patch_[1], " by ", packed_->units.value() * kUnitChannels, " channels, for ",
              tile_columns_, " columns");
}

void ConvMethod::queue_on_vector_units(Call& call, const Convolution& conv,
                                       const InlineConstView& weight) const {
  const int in_thread = conv.columns > 2 ? 8 : 1;
  const int64_t runs_in_group = ceil_div(conv.columns, in_thread);
  const int64_t runs = runs_in_group * shapes_.settings.groups;
  const int64_t across = ceil_div(conv.x.positions.count, kVectorPixels);
  const bool is_inside = std::abs(conv.in_strides.channel) < std::abs(conv.in_strides.x) &&
                         has_channels_inside(shapes_.output);
  const VectorConvJob job{
      conv,
      weight.data,
      layout_of(weight.layout),
      in_thread,
      Divisor(runs_in_group),
      Divisor(is_inside ? runs : 1),
      Divisor(across),
      Divisor(conv.y.positions.count),
      Divisor(is_inside ? 1 : runs),
      checked_count(static_cast<double>(runs * across) * conv.y.positions.count *
                        static_cast<double>(shapes_.input.shape[0]),
                    "threads")};
  call.launch(
      &job,
      {.blocks = static_cast<uint32_t>(ceil_div(job.threads, kThreads)),
       .shared_bytes = static_cast<uint32_t>(sizeof(float) * kThreads * kVectorPixels * in_thread)},
      "vector units, convolution in ", conv.from);
}

}  // namespace bandloom::gpu
