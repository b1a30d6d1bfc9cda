#include "pipeline/tiled_rows.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "cpu/shuffle/views.h"
#include "pipeline/model_rows.h"

namespace bandloom::pipeline {
namespace {

// Neighbours share at least a quarter of a tile, or this many input pixels. They fade into each
// other over the middle half of that, so a tile's outermost pixels, which see its padding, are
// never used.
constexpr int64_t kMostSharedPixels = 32;

// One tile along one axis.
struct TileSpan {
  Range input;
  Range made;  ///< in output pixels, as is the rest
  Range used;
  std::vector<float> weights = {};  ///< of those that are used
};

// The least number of input pixels that gives whole output pixels.
int64_t unit_of(double scale, int64_t tile) {
  int64_t unit = 1;
  while (unit < tile && std::fmod(scale * static_cast<double>(unit), 1) != 0) ++unit;
  return unit;
}

std::vector<TileSpan> spans_along(int64_t length, int64_t tile, double scale) {
  const auto scaled = [&](int64_t at) { return std::llround(scale * static_cast<double>(at)); };
  const int64_t unit = unit_of(scale, tile);
  const int64_t longest_step =
      std::max<int64_t>((tile - std::min(tile / 4, kMostSharedPixels)) / unit, 1);
  const int64_t last_start = detail::ceil_div(length - tile, unit);
  const int64_t steps = detail::ceil_div(last_start, longest_step);
  const int64_t fade = scaled(std::min(tile / 4, kMostSharedPixels)) / 2;
  std::vector<TileSpan> spans;
  for (int64_t i = 0; i <= steps; ++i) {
    const int64_t start = i == 0 ? 0 : last_start * i / steps * unit;
    const Range input{start, std::min(start + tile, length)};
    const Range made{scaled(input.begin), scaled(input.end)};
    spans.push_back({input, made, made});
    if (i == 0) continue;
    spans[i].used.begin = (made.begin + spans[i - 1].made.end - fade) / 2;
    spans[i - 1].used.end = spans[i].used.begin + fade;
  }
  for (TileSpan& span : spans) {
    span.weights.assign(span.used.size(), 1);
    for (int64_t i = 0; i < fade; ++i) {
      const float share = (static_cast<float>(i) + 0.5F) / static_cast<float>(fade);
      if (&span != &spans.front()) span.weights.at(i) *= share;
      if (&span != &spans.back()) span.weights.at(span.used.size() - 1 - i) *= share;
    }
  }
  return spans;
}

class TiledRows final : public RowSource {
 public:
  TiledRows(Source source, std::shared_ptr<const PictureModel> model, const UpscaleOptions& options)
      : input_(std::move(source)), model_(std::move(model)), options_(options) {
    const Size size = input_.shape().size;
    const Size tile = model_->tile_for(size);
    shape = {size.scaled(model_->scale()), input_.shape().channels, DType::f32};
    down_ = spans_along(size.height, tile.height, model_->scale());
    across_ = spans_along(size.width, tile.width, model_->scale());
    band_ = band_memory_.rows(shape, down_[0].made.size() + 1);
    model_->warn_of_tiles(tile);
  }

  int64_t slab_rows() const override { return std::max<int64_t>(down_[0].made.size() / 2, 1); }

  void read(const View& rows) override {
    for (int64_t done = 0; done < rows.layout.shape[0];) {
      while (next_ == finished_) make_band();
      const int64_t count = std::min(rows.layout.shape[0] - done, finished_ - next_);
      detail::copy_view(rows_of(band_, {next_ - held_.begin, next_ - held_.begin + count}),
                        rows_of(rows, {done, done + count}));
      done += count;
      next_ += count;
    }
  }

 private:
  // The next row of tiles, on top of the rows that the last one has faded out.
  void make_band() {
    const TileSpan& down = down_[bands_++];
    auto* const first = static_cast<std::byte*>(band_.data);
    const int64_t kept = (held_.end - down.used.begin) * shape.row_bytes();
    std::memmove(first, first + (down.used.begin - held_.begin) * shape.row_bytes(), kept);
    std::memset(first + kept, 0, down.used.size() * shape.row_bytes() - kept);
    held_ = down.used;
    finished_ = bands_ < down_.size() ? down_[bands_].used.begin : held_.end;
    const ConstView rows = input_.at(down.input);
    for (const TileSpan& across : across_) {
      const PictureShape made{{down.made.size(), across.made.size()}, shape.channels, DType::f32};
      const View tile = tile_memory_.rows(made, made.size.height);
      const ConstView part =
          rows.slice({{0, down.input.size()}, across.input, {0, shape.channels}});
      // The test for an opaque alpha channel needs gapless rows.
      read_all(*model_rows(rows_in(part_memory_.copy_of(part)), *model_, made, options_,
                           tile.layout.byte_count()),
               tile);
      add(tile, down, across);
    }
  }

  void add(const ConstView& tile, const TileSpan& down, const TileSpan& across) const {
    const int64_t channels = shape.channels;
    for (int64_t y = 0; y < down.used.size(); ++y) {
      const float* from = row_of<const float>(tile, y + down.used.begin - down.made.begin) +
                          (across.used.begin - across.made.begin) * channels;
      float* to = row_of<float>(band_, y) + across.used.begin * channels;
      for (const float weight : across.weights) {
        for (int64_t c = 0; c < channels; ++c) *to++ += *from++ * (weight * down.weights[y]);
      }
    }
  }

  Window input_;
  std::shared_ptr<const PictureModel> model_;
  UpscaleOptions options_;
  std::vector<TileSpan> down_;
  std::vector<TileSpan> across_;
  RowBuffer part_memory_;
  RowBuffer tile_memory_;
  RowBuffer band_memory_;
  View band_;
  size_t bands_ = 0;
  Range held_;            ///< the rows in `band_`
  int64_t finished_ = 0;  ///< no later tile adds to the rows before this
  int64_t next_ = 0;
};

}  // namespace

Source tiled_rows(Source source, std::shared_ptr<const PictureModel> model,
                  const UpscaleOptions& options) {
  return std::make_unique<TiledRows>(std::move(source), std::move(model), options);
}

}  // namespace bandloom::pipeline
