#include "image/batch.h"

#include <algorithm>
#include <cmath>

#include "bandloom/resize.h"
#include "core/checks.h"
#include "core/scratch.h"
#include "cpu/parallel.h"
#include "cpu/resize/canvas.h"
#include "image/levels.h"
#include "ops/resize/geometry.h"

namespace bandloom::image {
namespace {

// What a decoder that shrinks leaves to the filter, which then removes most of its aliasing.
constexpr double kLeastRatioLeft = 1.4;
// Of decoded rows, which should stay in the cache until they are resized.
constexpr int64_t kPieceOfRows = 1 << 20;
constexpr int64_t kLeastRowsOfPiece = 16;

Region moved_by(Region region, int64_t down, int64_t across) {
  region[0] = {region[0].begin + down, region[0].end + down};
  region[1] = {region[1].begin + across, region[1].end + across};
  return region;
}

// Returns the whole pixels around the box in the shrunk picture.
Region shrink_for(PictureFile& file, const Region& box, ResizeOptions& options) {
  std::vector<Interval> exact;
  double most = HUGE_VAL;
  for (int axis = 0; axis < 2; ++axis) {
    exact.push_back({static_cast<double>(box[axis].begin), static_cast<double>(box[axis].end)});
    most = std::min(
        most, (exact[axis].end - exact[axis].begin) / static_cast<double>(options.size[axis]));
  }
  if (file.shrink(most / kLeastRatioLeft, exact) == 1) return box;
  Region whole;
  for (const auto [begin, end] : exact) {
    const double first = std::floor(begin);
    whole.push_back({std::llrint(first), std::llrint(std::ceil(end))});
    options.box.push_back({begin - first, end - first});
  }
  return whole;
}

void decode_into(const BatchPicture& picture, const View& target, ResizeOptions options,
                 bool may_shrink) {
  std::unique_ptr<PictureFile> file = picture.open();
  if (file->shape.size != picture.size) detail::fail("the file has changed while it was read");
  const Region box = may_shrink ? shrink_for(*file, picture.box, options) : picture.box;
  const int64_t channels = target.layout.shape[2];
  const Layout input = Layout::contiguous(DType::u8, {box[0].size(), box[1].size(), channels});
  const ResizePlan plan(input, target.layout, options);
  const detail::Scratch workspace(plan.workspace_size());

  Region part = whole_region({target.layout.shape[0], target.layout.shape[1]});
  part.push_back({0, channels});
  const Region needed = moved_by(plan.input_region(part), box[0].begin, box[1].begin);
  const Region decoded = file->narrow(needed);
  pipeline::Window rows(as_levels(std::move(file), channels));
  const int64_t height = part[0].end;
  const int64_t step = std::max(
      kPieceOfRows * height / (needed[0].size() * rows.shape().row_bytes()), kLeastRowsOfPiece);
  for (int64_t y = 0; y < height; y += step) {
    part[0] = {y, std::min(y + step, height)};
    const Region read = moved_by(plan.input_region(part), box[0].begin - decoded[0].begin,
                                 box[1].begin - decoded[1].begin);
    ConstView pixels = rows.at(read[0]).slice({{0, read[0].size()}, read[1], read[2]});
    // A turned picture has other strides than were planned.
    pipeline::RowBuffer gapless;
    if (pixels.layout.byte_strides[1] != channels) pixels = gapless.copy_of(pixels);
    plan.run_region(part, pixels, target.slice(part), workspace.span());
  }
}

}  // namespace

std::vector<std::exception_ptr> preprocess_files(std::span<const BatchPicture> pictures,
                                                 const View& batch,
                                                 const PreprocessOptions& options,
                                                 bool may_shrink) {
  std::vector<ConstView> views;
  for (const BatchPicture& picture : pictures) {
    views.push_back(picture.pixels);
    if (!picture.open) detail::check_disjoint(picture.pixels, batch);
  }
  const detail::PreprocessProblem problem(views, batch.layout, options);
  const bool filters = problem.resize.antialias && !detail::is_nearest(problem.resize.filter);
  const int64_t count = std::ssize(pictures);
  const int threads = detail::most_workers(options.max_workers);
  std::vector<std::exception_ptr> errors(count);
  detail::parallel_for(
      default_executor(), count, static_cast<int>(std::min<int64_t>(threads, count)),
      [&](int64_t i, int) {
        const detail::PlacedImage& placed = problem.images[i];
        ResizeOptions resize = problem.resize;
        resize.size = placed.resized;
        resize.crop = placed.crop;
        resize.max_workers = count == 1 ? threads : 1;
        const View target{static_cast<std::byte*>(batch.data) + placed.target_offset,
                          placed.target};
        if (!pictures[i].open) {
          bandloom::resize({views[i].data, placed.image}, target, resize);
        } else {
          try {
            decode_into(pictures[i], target, std::move(resize), may_shrink && filters);
          } catch (const Error&) {
            errors[i] = std::current_exception();
          }
        }
        finish_canvas(problem, i, batch.data);
      });
  return errors;
}

}  // namespace bandloom::image
