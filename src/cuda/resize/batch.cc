#include "cuda/resize/batch.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/element.h"
#include "cuda/resize/strips.h"

namespace bandloom::gpu {
namespace {

using detail::PlacedImage;

// One image's need sets that of the whole launch, and this leaves room for two blocks.
constexpr int kMostBatchSharedBytes = 47 << 10;

/// The strips of one image. The target's variant is about how many images share the launch.
struct PlannedImage {
  PlannedImage(const detail::ResizeArguments& arguments, const Target& planned_for)
      : problem(arguments), target(planned_for), tables(*target.gpu) {
    const std::vector<ResizedAxis> resized = resized_axes(problem);
    Arithmetic sums = arithmetic_of(problem, resized);
    sums.channel_axis = problem.options.channel_axis;
    const Pass pass(problem.input, problem.output, std::array{&resized[0], &resized[1]}, sums);
    for (const bool columns_first : {true, false}) {
      const std::optional<StripPlan> own =
          plan_strips(pass, columns_first, target.gpu->facts(), static_cast<double>(target.variant),
                      kMostBatchSharedBytes);
      if (own && (!plan || own->cost < plan->cost)) plan = own;
    }
    if (plan) plan->strips.filter = pass.filtering(tables, true);
  }

  size_t byte_count() const { return sizeof(*this) + tables.size(); }

  detail::ResizeProblem problem;
  Target target;
  Tables tables;
  std::optional<StripPlan> plan;
};

}  // namespace

BatchProgram::BatchProgram(detail::PreprocessProblem given, const Target& planned_for)
    : problem(std::move(given)), target(planned_for), tables_(*target.gpu) {
  const auto& [dtype, shape, strides] = problem.batch;
  if (dtype == DType::f64) fail<UnsupportedError>("on a GPU, the batch cannot have type float64");
  const auto is_flipped = [](const detail::PlacedImage& own) { return own.flip != ImageFlip{}; };
  if (dtype == DType::u8 || std::ranges::any_of(problem.images, is_flipped))
    fail<UnsupportedError>("on a GPU, preprocess has no flips, labels or uint8 output");
  check_aligned(problem.batch, nullptr, "out");
  const int64_t size = size_of(dtype);
  job_.as_pillow = problem.resize.convention == Convention::pillow;
  job_.to = dtype;
  job_.channels = checked_count(static_cast<double>(shape[1]), "channels");
  job_.height = checked_count(static_cast<double>(shape[2]), "rows");
  job_.width = checked_count(static_cast<double>(shape[3]), "columns");
  job_.out = {strides[3] / size, strides[2] / size, strides[1] / size};
  job_.image_stride = strides[0] / size;
  std::vector<float> fill;
  for (size_t at = 0; at < problem.fill_pixel.size(); at += size) {
    fill.push_back(static_cast<float>(detail::load_element(&problem.fill_pixel[at], dtype)));
  }
  job_.fill = tables_.add(fill);

  const Target each{target.gpu, static_cast<int64_t>(std::bit_floor(problem.images.size()))};
  ResizeOptions options = problem.resize;
  std::vector<BatchImage> images;
  std::unordered_map<std::shared_ptr<const PlannedImage>, uint32_t> added;
  for (const PlacedImage& placed : problem.images) {
    options.size = placed.resized;
    options.crop = placed.crop;
    const detail::ResizeArguments arguments{placed.image, placed.target, options,
                                            detail::Direction::forward};
    const auto planned = cached<PlannedImage>(arguments, each);
    BatchImage image{
        .strips = {}, .rows = span_of(placed.rows), .columns = span_of(placed.columns)};
    if (planned->plan) {
      const auto [place, is_new] = added.emplace(planned, 0);
      if (is_new) place->second = tables_.append(planned->tables.bytes());
      image.strips = planned->plan->strips;
      image.blocks = static_cast<int>(planned->plan->grid.blocks);
      image.tables = place->second;
      grid_.blocks = std::max(grid_.blocks, planned->plan->grid.blocks);
      grid_.shared_bytes = std::max(grid_.shared_bytes, planned->plan->grid.shared_bytes);
    } else {
      alone_.emplace_back(images.size(), cached_resize(*target.gpu, arguments, nullptr, nullptr));
    }
    images.push_back(image);
  }
  grid_.shared_bytes += sizeof(BatchImage);
  grid_.slices = images.size();
  job_.images = tables_.add(images);
}

size_t BatchProgram::workspace_size() const {
  size_t most = 0;
  for (const auto& [index, planned] : alone_)
    most = std::max(most, planned->program.workspace_size());
  return most;
}

std::string BatchProgram::explain() const {
  std::string text = concat(problem.images.size(), " images to ", problem.batch.dtype, ' ',
                            problem.batch.shape, " on ", target.gpu->facts().name,
                            "\n  vector units, batch: ", Program::describe(grid_), '\n');
  for (const auto& [index, planned] : alone_)
    text += concat("image ", index, " on its own: ", planned->explain());
  return text;
}

void BatchProgram::run(std::span<const void* const> images, void* batch, std::byte* workspace,
                       Stream stream) const {
  auto* const bytes = static_cast<std::byte*>(batch);
  const Tables::Use tables(tables_, stream);
  BatchJob job = job_;
  Grid grid = grid_;
  for (size_t first = 0; first < images.size(); first += kMaxBatchImages) {
    grid.slices = std::min<size_t>(kMaxBatchImages, images.size() - first);
    job.at = {nullptr, bytes + static_cast<int64_t>(first) * problem.batch.byte_strides[0],
              tables.address()};
    job.images.offset = job_.images.offset + first * sizeof(BatchImage);
    for (size_t i = 0; i < grid.slices; ++i)
      job.pixels[i] = static_cast<const uint8_t*>(images[first + i]);
    target.gpu->launch(&job, grid, stream);
  }
  for (const auto& [index, planned] : alone_) {
    planned->program.run(images[index], bytes + problem.images[index].target_offset, workspace,
                         stream);
  }
}

void run_preprocess(Call& call, std::span<const ConstView> images, const View& batch,
                    const PreprocessOptions& options) {
  const detail::PreprocessProblem problem(images, batch.layout, options);
  for (const ConstView& image : images) detail::check_disjoint(image, batch);
  check_aligned(batch.layout, batch.data, "out");
  const Target target{&call.gpu()};
  const ResizeOptions& shared = problem.resize;
  const auto program = cached<BatchProgram>(
      detail::hash_of(problem.images, problem.fill_pixel,
                      detail::ResizeArguments{problem.batch, problem.batch, shared,
                                              detail::Direction::forward}),
      target, [&](const BatchProgram& known) { return known.problem == problem; },
      [&] { return std::make_shared<const BatchProgram>(problem, target); });
  std::vector<const void*> pixels;
  pixels.reserve(images.size());
  for (const ConstView& image : images) pixels.push_back(call.read(image).data);
  program->run(pixels, call.write(batch).data, call.scratch(program->workspace_size()),
               call.stream());
}

}  // namespace bandloom::gpu
