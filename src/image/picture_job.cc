#include "image/picture_job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checks.h"
#include "image/colour_profiles.h"
#include "image/exif.h"
#include "image/picture_file.h"
#include "pipeline/damage.h"

namespace bandloom::image {
namespace {

class WatchedRows final : public pipeline::RowSource {
 public:
  WatchedRows(pipeline::Source source, const ProgressCallback& progress)
      : source_(std::move(source)), progress_(progress) {
    shape = source_->shape;
  }

  int64_t slab_rows() const override { return source_->slab_rows(); }
  void read(const View& rows) override {
    source_->read(rows);
    done_ += rows.layout.shape[0];
    progress_(static_cast<double>(done_) / static_cast<double>(shape.size.height));
  }

 private:
  pipeline::Source source_;
  const ProgressCallback& progress_;
  int64_t done_ = 0;
};

// A decoder that shrinks leaves at least this much to the filter, and the result is then as good.
constexpr double kLeastRatioOfThumbnail = 2;

// Of each axis, in pixels of the input.
std::vector<Interval> shown_part(pipeline::Size input, pipeline::Size result, bool fills) {
  const auto ratio = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  const double down = ratio(input.height, result.height);
  const double across = ratio(input.width, result.width);
  const auto centre = [&](int64_t side, double own) {
    const auto length = static_cast<double>(side);
    const double cut = fills ? length * (1 - std::min(down, across) / own) / 2 : 0;
    return Interval{cut, length - cut};
  };
  return {centre(input.height, down), centre(input.width, across)};
}

// Empty if the colours are sRGB already, or must stay as they are.
ColourChange take_colour_space(Metadata& metadata, const pipeline::PictureShape& shape,
                               Warnings& warnings) {
  metadata.spell_out_colour_space();
  if (std::ranges::any_of(metadata.extras, &Extra::sets_colours)) {
    warnings.emplace_back("its colours are not converted, since no ICC profile defines them");
    return {};
  }
  if (metadata.icc_profile.empty()) return {};
  ColourChange change =
      metadata.sample_type ? ColourChange() : colours_to_srgb(metadata.icc_profile, shape);
  if (!change) {
    warnings.emplace_back(
        "its colours are not converted, since its ICC profile does not suit its samples");
    return {};
  }
  metadata.icc_profile.clear();
  std::erase_if(metadata.extras,
                [](const Extra& extra) { return extra.kind == "gAMA" || extra.kind == "cHRM"; });
  mark_as_srgb(metadata.exif);
  return change;
}

}  // namespace

pipeline::Size checked_size(pipeline::Size size, const Transform& transform,
                            const std::filesystem::path& output, const JobOptions& options) {
  const pipeline::Size result = transform.size_for(size);
  detail::with_context(writing_context(output), [&] {
    check_size(options.output.format, result);
    check_pixels(result, static_cast<double>(options.max_pixels) * kOutputAllowance);
  });
  return result;
}

JobReport transform_picture(Input input, const std::filesystem::path& output,
                            const Transform& transform, const JobOptions& options,
                            const ProgressCallback& progress) {
  const bool replaces_input = input.is(output);
  auto file = std::make_unique<PictureFile>(
      std::move(input),
      DecodeOptions{.max_pixels = options.max_pixels, .manages_inks = options.converts_to_srgb});
  if (replaces_input && file->has_more()) {
    detail::fail(writing_context(output),
                 ": it is the input, whose further pictures or video "
                 "would be lost for good; choose another name");
  }
  const pipeline::PictureShape shape = file->shape;
  JobReport report{shape.size, checked_size(shape.size, transform, output, options),
                   file->warnings()};
  Metadata metadata = file->metadata();
  if (!metadata.geo.nodata.empty() && transform.mixes) {
    report.warnings.push_back(detail::concat(
        "its nodata value, ", detail::shown(metadata.geo.nodata),
        ", is blended into the pixels around it; only resize with --filter nearest avoids that"));
  }
  const Format format = options.output.format;
  const DType stored = stored_type(format, shape.dtype);
  ColourChange to_srgb;
  if (options.converts_to_srgb)
    to_srgb = take_colour_space(metadata, {report.after, shape.channels, stored}, report.warnings);
  if (options.strips_metadata) metadata.strip(report.warnings);
  if (options.strips_private) metadata.strip_private();
  std::vector<Interval> box = shown_part(shape.size, report.after, transform.fills);
  const double down = (box[0].end - box[0].begin) / static_cast<double>(report.after.height);
  const double across = (box[1].end - box[1].begin) / static_cast<double>(report.after.width);
  const pipeline::Size uncut{std::llround(static_cast<double>(shape.size.height) / down),
                             std::llround(static_cast<double>(shape.size.width) / across)};
  metadata.update(report.before, uncut, report.after, report.warnings);
  const bool has_shrunk = transform.may_shrink_early &&
                          file->shrink(std::min(down, across) / kLeastRatioOfThumbnail, box) > 1;
  if (!has_shrunk && !transform.fills) box.clear();

  if (stored != shape.dtype) {
    report.warnings.push_back(detail::concat(
        traits_of(format).name, " has ", 8 * size_of(stored), " bits a sample, so the depth of ",
        shape.dtype == DType::f32 ? "floats is lost, with what is outside 0 to 1"
                                  : "16 bits is lost"));
  }
  const double coarseness = file->coarseness();
  pipeline::Source source = std::move(file);
  if (transform.estimate != Transform::Estimate::unwanted) {
    report.strength = pipeline::estimated_strength(source, coarseness);
  }
  source = transform.apply(std::move(source), {report.after, shape.dtype, stored,
                                               options.output.threads, report.strength, box});
  if (to_srgb) source = recoloured(std::move(source), std::move(to_srgb));
  WatchedRows rows(std::move(source), progress);
  for (std::string& warning : write_picture(rows, std::move(metadata), output, options.output)) {
    report.warnings.push_back(std::move(warning));
  }
  return report;
}

}  // namespace bandloom::image
