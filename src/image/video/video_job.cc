#include "image/video/video_job.h"

#include <array>

#include "core/checks.h"
#include "core/memory_limit.h"
#include "image/background.h"
#include "image/source_errors.h"
#include "image/video/planes.h"

namespace bandloom::image {
namespace {

// What players assume of video that has no tag.
ColourMatrix usual_matrix(pipeline::Size size) {
  return size.width >= 1280 || size.height > 576 ? ColourMatrix::bt709 : ColourMatrix::bt601;
}

const char* name_of_matrix(ColourMatrix matrix) {
  return matrix == ColourMatrix::bt601   ? "BT.601"
         : matrix == ColourMatrix::bt709 ? "BT.709"
                                         : "BT.2020";
}

// Encoders refuse a side that its chroma does not divide. Rounding down stays inside any bounds.
void suit_encoders(const Y4mHeader& before, Y4mHeader& after, pipeline::Size named,
                   Warnings& warnings) {
  const pipeline::Size wanted = after.size;
  bool is_refused = false;
  const auto suit = [&](int64_t& side, int64_t old, int64_t factor, bool is_named) {
    if (side % factor == 0 || old % factor != 0) return;
    if (is_named || side < factor)
      is_refused = true;
    else
      side -= side % factor;
  };
  suit(after.size.height, before.size.height, before.subsampling[0].factor, named.height > 0);
  suit(after.size.width, before.size.width, before.subsampling[1].factor, named.width > 0);
  if (after.size != wanted) {
    warnings.push_back(detail::concat("the output is ", after.size.width, 'x', after.size.height,
                                      ", not ", wanted.width, 'x', wanted.height,
                                      ", since encoders need even sides for its chroma"));
  }
  if (is_refused) warnings.emplace_back("most encoders refuse an odd side with its chroma");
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
  if (transform.fills) detail::fail("--fill crops only pictures; for a video, use --size or --fit");
  if (transform.estimate == Transform::Estimate::needed) {
    detail::fail("a raw video does not show how it was compressed, so give --restore a strength");
  }
  const Y4mHeader& before = reader.header();
  Y4mHeader after = before.resized(checked_size(before.size, transform, output, options));
  if (video.is_full_range) after.is_full_range = video.is_full_range;
  const ColourMatrix matrix = video.matrix.value_or(usual_matrix(before.size));
  Warnings warnings;
  suit_encoders(before, after, transform.named_sides, warnings);
  const ColourMatrix output_matrix = video.output_matrix.value_or(
      video.matrix || transform.suits_luma ? matrix : usual_matrix(after.size));
  if (!video.matrix && before.has_chroma && matrix != output_matrix) {
    warnings.push_back(
        detail::concat("its colours are taken as ", name_of_matrix(matrix), " and become ",
                       name_of_matrix(output_matrix),
                       video.output_matrix ? "" : ", as players assume at these sizes",
                       "; if the source is tagged otherwise, give --matrix"));
  }
  if (!video.output_matrix && before.has_chroma && output_matrix != usual_matrix(after.size)) {
    warnings.push_back(detail::concat(
        "the output stays ", name_of_matrix(output_matrix), ", but players assume ",
        name_of_matrix(usual_matrix(after.size)), " at its size; tag it, or give --output-matrix"));
  }
  JobReport report{before.size, after.size, warnings};

  // Three floats a pixel, as planes and as RGB.
  check_fits_in_memory(24 * (before.size.pixels() + after.size.pixels()), "a frame");
  std::optional<FrameColours> from;
  std::optional<FrameColours> to;
  if (!transform.suits_luma || matrix != output_matrix) {
    from.emplace(before, matrix, after.is_full_range.value_or(false));
    to.emplace(after, output_matrix, after.is_full_range.value_or(false));
  }
  const Buffer frame(before.frame_bytes());
  const std::array results{Buffer(after.frame_bytes()), Buffer(after.frame_bytes())};
  const int threads = options.output.threads;
  SourceErrors source_errors;
  const auto make_frame = [&](const Buffer& result) {
    if (!detail::with_context(input.context, [&] { return reader.read_frame(frame.span()); }))
      return false;
    if (from && to) {
      to->from_rgb(*transform.apply(pipeline::rows_in(from->to_rgb(frame.data())),
                                    {after.size, before.dtype(), DType::f32, threads}),
                   result.data());
    } else {
      transform_planes(transform, before, frame.data(), after, result.data(), threads);
    }
    return true;
  };
  source_errors.writing(writing_context(output), [&] {
    write_output(output, options.output.existing, false, [&](std::FILE* file) {
      const std::string header = after.text();
      formats::write_all(file, header.data(), std::ssize(header));
      Background background(threads > 1);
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
