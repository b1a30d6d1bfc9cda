#include "image/picture_job.h"

#include <utility>

#include "core/checks.h"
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
  auto file = std::make_unique<PictureFile>(std::move(input), options.max_pixels);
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
  if (options.strips_metadata) metadata.strip(report.warnings);
  metadata.update(report.before, report.after, report.warnings);

  const Format format = options.output.format;
  const DType stored = stored_type(format, shape.dtype);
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
  WatchedRows rows(transform.apply(std::move(source), {report.after, shape.dtype, stored,
                                                       options.output.threads, report.strength}),
                   progress);
  for (std::string& warning : write_picture(rows, std::move(metadata), output, options.output)) {
    report.warnings.push_back(std::move(warning));
  }
  return report;
}

}  // namespace bandloom::image
