#include "image/video/video_job.h"

#include <array>

#include "core/checks.h"
#include "core/memory_limit.h"
#include "image/background.h"
#include "image/source_errors.h"

namespace bandloom::image {
namespace {

// What players assume of video that has no tag.
ColourMatrix usual_matrix(pipeline::Size size) {
  return size.height >= 720 ? ColourMatrix::bt709 : ColourMatrix::bt601;
}

}  // namespace

JobReport transform_video(const Input& input, const std::filesystem::path& output,
                          const Transform& transform, const JobOptions& options,
                          const VideoOptions& video, const std::function<void(int64_t)>& progress) {
  Y4mReader reader = detail::with_context(input.context, [&] {
    Y4mReader opened(input.file.get(), input.first_bytes);
    check_pixels(opened.header().size, static_cast<double>(options.max_pixels));
    return opened;
  });
  const Y4mHeader& before = reader.header();
  Y4mHeader after = before.resized(checked_size(before.size, transform, output, options));
  if (video.is_full_range) after.is_full_range = video.is_full_range;
  const ColourMatrix matrix = video.matrix.value_or(usual_matrix(before.size));
  JobReport report{before.size, after.size, {}};
  if (!video.matrix && before.has_chroma && matrix != usual_matrix(after.size)) {
    const bool is_old = matrix == ColourMatrix::bt601;
    report.warnings.push_back(detail::concat(
        "the colours are still ", is_old ? "BT.601" : "BT.709", ", which players do not expect at ",
        after.size.height, " lines; tag them, as with ffmpeg's `-vf setparams=colorspace=",
        is_old ? "smpte170m`" : "bt709`"));
  }

  // Three floats a pixel, as planes and as RGB.
  check_fits_in_memory(24 * (before.size.pixels() + after.size.pixels()), "a frame");
  FrameColours from(before, matrix, after.is_full_range.value_or(false));
  FrameColours to(after, matrix, after.is_full_range.value_or(false));
  const Buffer frame(before.frame_bytes());
  const std::array results{Buffer(after.frame_bytes()), Buffer(after.frame_bytes())};
  SourceErrors source_errors;
  const auto make_frame = [&](const Buffer& result) {
    if (!detail::with_context(input.context, [&] { return reader.read_frame(frame.span()); }))
      return false;
    to.from_rgb(*transform.apply(pipeline::rows_in(from.to_rgb(frame.data())),
                                 {before.dtype(), DType::f32, options.output.threads}),
                result.data());
    return true;
  };
  source_errors.writing(writing_context(output), [&] {
    write_output(output, options.output.existing, false, [&](std::FILE* file) {
      const std::string header = after.text();
      formats::write_all(file, header.data(), std::ssize(header));
      Background background(options.output.threads > 1);
      for (int64_t done = 0;; progress(++done)) {
        const Buffer& result = results.at(done % 2);
        if (!source_errors.reading([&] { return make_frame(result); })) break;
        background.start([file, &result] {
          formats::write_all(file, "FRAME\n", 6);
          formats::write_all(file, result.data(), static_cast<int64_t>(result.size()));
          if (std::fflush(file) != 0) formats::fail_with_errno();
        });
      }
      background.wait();
    });
  });
  return report;
}

}  // namespace bandloom::image
