#include "pipeline/spread_colours.h"

#include <algorithm>
#include <utility>

#include "core/scratch.h"
#include "cpu/shuffle/views.h"
#include "pipeline/resized_rows.h"

namespace bandloom::pipeline {
namespace {

class SpreadColours final : public RowSource {
 public:
  SpreadColours(Source source, int max_workers)
      : input_(std::move(source)),
        blur_(input_.layout(), input_.shape().layout(input_.shape().size.height),
              gaussian(input_.shape(), kSpreadSigma, max_workers)) {
    shape = input_.shape();
  }

  void read(const View& rows) override {
    const int64_t count = rows.layout.shape[0];
    const int64_t first = std::exchange(next_, next_ + count);
    const Region region{{first, next_}, {0, shape.size.width}, {0, shape.channels}};
    const Range needed = blur_.input_region(region)[0];
    const ConstView input = input_.at(needed);
    detail::copy_view(rows_of(input, {first - needed.begin, next_ - needed.begin}), rows);
    if (is_opaque(rows)) return;

    auto* const pixels = static_cast<float*>(rows.data);
    const int64_t values = rows.layout.element_count();
    const int64_t colours = shape.colours();
    const View blurred = blurred_.rows(shape, count);
    blur_.run_region(region, input, blurred, detail::Scratch(blur_.workspace_size()).span());
    for (int64_t at = 0; at < values; at += shape.channels) {
      float* const own = pixels + at;
      const float* const near = static_cast<const float*>(blurred.data) + at;
      const float pull = kSpreadTrust * std::max(near[colours] - own[colours], 0.0F);
      const float share = own[colours] > 0 ? pull / (pull + own[colours]) : 1;
      for (int64_t c = 0; c < colours; ++c) own[c] = (1 - share) * own[c] + share * near[c];
    }
  }

 private:
  Window input_;
  ResizePlan blur_;
  RowBuffer blurred_;
  int64_t next_ = 0;
};

}  // namespace

Source with_spread_colours(Source source, int max_workers) {
  return std::make_unique<SpreadColours>(std::move(source), max_workers);
}

}  // namespace bandloom::pipeline
