// A small case for each family that resizes or shuffles, against plain loops.
#include <cmath>

#include "cuda/resize/batch.h"
#include "cuda/self_test/self_test.h"
#include "cuda/shuffle.h"

namespace bandloom::gpu {
namespace {

using Value = std::function<double(const Shape&)>;

// The problem's last axis is filtered first, which is also Pillow's order for these cases.
Value resized_by_loops(Value input, const detail::ResizeProblem& problem) {
  const std::vector<ResizedAxis> resized = resized_axes(problem);
  const bool as_pillow = arithmetic_of(problem, resized).as_pillow;
  for (auto axis = resized.rbegin(); axis != resized.rend(); ++axis) {
    input = [before = std::move(input), own = *axis, as_pillow](Shape index) {
      const detail::Taps taps = own.band.taps[index[own.index]];
      double sum = 0;
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const double weight = own.band.weights[taps.offset + tap];
        index[own.index] = own.band.source_of(taps.first + tap);
        sum += (as_pillow ? std::ldexp(fixed_weight(weight), -kFixedBits) : weight) * before(index);
      }
      return as_pillow ? std::clamp(std::floor(sum + 0.5), 0.0, 255.0) : sum;
    };
  }
  return input;
}

std::string resize_fault(const Gpu& gpu, const InlineLayout& layout, const ResizeOptions& options,
                         std::string_view method) {
  const bool is_exact =
      detail::is_nearest(options.filter) || options.convention == Convention::pillow;
  const Sample input(layout, 256);
  const Sample output(InlineLayout::like(layout, is_exact ? layout.dtype : DType::f32,
                                         detail::resized_shape(layout.shape, options)),
                      1);
  const PlannedResize planned({layout, output.view().layout, options, detail::Direction::forward},
                              {&gpu, 16}, method);
  Call call(gpu);
  call.run(planned.program, call.read(input.view()).data, call.write(output.view()).data);
  call.finish();

  // With alpha, channel 1 is the opacity of channel 0.
  const auto opacity_at = [](Shape index) {
    index[1] = 1;
    return index;
  };
  const auto is_colour = [&](const Shape& index) { return options.alpha && index[1] == 0; };
  const Value sums = resized_by_loops(
      [&](const Shape& index) {
        return input.at(index) * (is_colour(index) ? input.at(opacity_at(index)) : 1);
      },
      planned.problem);
  return difference(output, is_exact ? 0 : 1e-3, [&](const Shape& index) {
    return sums(index) / (is_colour(index) ? sums(opacity_at(index)) : 1);
  });
}

std::string batch_fault(const Gpu& gpu, std::optional<PreprocessLike> like) {
  const std::array<Sample, 2> images{Sample(InlineLayout::contiguous(DType::u8, {9, 20, 3}), 256),
                                     Sample(InlineLayout::contiguous(DType::u8, {5, 7, 3}), 256)};
  const Sample batch(InlineLayout::contiguous(DType::f32, {2, 3, 6, 8}), 1);
  const std::array<ConstView, 2> views{images[0].view(), images[1].view()};
  const BatchProgram program({views, batch.view().layout, {.sizes = {{6, 8}}, .like = like}},
                             {&gpu});
  Call call(gpu);
  program.run(std::array{call.read(views[0]).data, call.read(views[1]).data},
              call.write(batch.view()).data, nullptr, call.stream());
  call.finish();

  ResizeOptions options = program.problem.resize;
  options.size = {6, 8};
  std::vector<Value> levels;
  for (const detail::PlacedImage& placed : program.problem.images) {
    const Sample& image = images[levels.size()];
    levels.push_back(resized_by_loops(
        [&](const Shape& index) { return image.at(index); },
        detail::ResizeProblem({placed.image, placed.target, options, detail::Direction::forward})));
  }
  return difference(batch, 1e-5, [&](const Shape& index) {
    return levels[index[0]]({index[2], index[3], index[1]}) / 255;
  });
}

std::string shuffle_fault(const Gpu& gpu, int64_t width) {
  const Sample input(InlineLayout::contiguous(DType::f16, {8, 3, width}), 2048);
  const Sample output(InlineLayout::contiguous(DType::f16, {2, 6, 2 * width}), 1);
  const PlannedShuffle planned(
      {input.view().layout, output.view().layout, {}, detail::Shuffling::to_pixels}, {&gpu, 16});
  Call call(gpu);
  call.run(planned.program, call.read(input.view()).data, call.write(output.view()).data);
  call.finish();
  return difference(output, 0, [&](const Shape& index) {
    return input.at({4 * index[0] + index[1] % 2 * 2 + index[2] % 2, index[1] / 2, index[2] / 2});
  });
}

}  // namespace

void check_resizes(const Gpu& gpu, Faults& faults) {
  const auto planar = [](DType dtype) { return InlineLayout::contiguous(dtype, {1, 2, 19, 48}); };
  const InlineLayout picture = InlineLayout::channels_last(DType::u8, {1, 3, 19, 48});
  const ResizeOptions smaller{.size = {5, 12}};
  const ResizeOptions as_pillow{.size = {5, 12}, .convention = Convention::pillow};

  for (const std::string_view method : {"columns first", "rows first"}) {
    note_fault(faults, kFamilyOf<StripJob>, resize_fault(gpu, planar(DType::f16), smaller, method));
  }
  note_fault(faults, kFamilyOf<StripJob>, resize_fault(gpu, picture, as_pillow, "columns first"));
  for (const DType dtype : {DType::f16, DType::bf16}) {
    note_fault(faults, kFamilyOf<BlockJob>,
               resize_fault(gpu, planar(dtype), smaller, "tensor cores"));
  }
  note_fault(faults, kFamilyOf<BlockJob>, resize_fault(gpu, picture, as_pillow, "tensor cores"));
  note_fault(faults, kFamilyOf<GatherJob>,
             resize_fault(gpu, InlineLayout::channels_last(DType::bf16, {1, 8, 3, 4}),
                          {.size = {5, 7}}, "gather"));
  note_fault(faults, kFamilyOf<LongTapsJob>,
             resize_fault(gpu, planar(DType::f32), {.size = {2}}, "long taps"));
  note_fault(faults, kFamilyOf<PickJob>,
             resize_fault(gpu, picture, {.size = {7, 52}, .filter = Filter::nearest}, {}));
  // That case goes through a gather too, whose faults are not this family's.
  if (faults[kFamilyOf<GatherJob>].empty()) {
    note_fault(faults, kFamilyOf<PixelJob>,
               resize_fault(gpu, planar(DType::u8),
                            {.size = {12}, .channel_axis = 1, .alpha = true}, "gather"));
  }
  note_fault(faults, kFamilyOf<BatchJob>, batch_fault(gpu, {}));
  note_fault(faults, kFamilyOf<BatchJob>, batch_fault(gpu, PreprocessLike::torchvision));
  for (const int64_t width : {16, 5})
    note_fault(faults, kFamilyOf<ShuffleJob>, shuffle_fault(gpu, width));
}

}  // namespace bandloom::gpu
