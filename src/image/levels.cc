#include "image/levels.h"

#include <utility>

#include "pipeline/resized_rows.h"

namespace bandloom::image {
namespace {

template <int kChannels, class T>
void convert_levels(const T* from, const pipeline::PictureShape& shape, uint8_t* to,
                    int64_t pixels) {
  const int64_t step = shape.channels;
  const int64_t apart = shape.colours() == 1 ? 0 : 1;
  const auto level = [&](int64_t at) { return from[at] >> (8 * sizeof(T) - 8); };
  for (int64_t i = 0; i < pixels; ++i, from += step, to += kChannels) {
    if constexpr (kChannels == 1) {
      // BT.601's luma, in 16 bits.
      to[0] = (19595 * level(0) + 38470 * level(apart) + 7471 * level(2 * apart) + 0x8000) >> 16;
    } else {
      for (int c = 0; c < 3; ++c) to[c] = level(c * apart);
      if constexpr (kChannels == 4) to[3] = step % 2 == 0 ? level(step - 1) : UINT8_MAX;
    }
  }
}

class LevelRows final : public pipeline::RowSource {
 public:
  LevelRows(pipeline::Source source, int64_t channels) : input_(std::move(source)) {
    shape = {input_.shape().size, channels, DType::u8};
  }

  void read(const View& rows) override {
    const int64_t first = std::exchange(next_, next_ + rows.layout.shape[0]);
    ConstView given = input_.at({first, next_});
    if (given.layout != input_.shape().layout(next_ - first)) given = gapless_.copy_of(given);
    const auto convert = [&]<class T>(const T* from) {
      const auto chosen = shape.channels == 1   ? convert_levels<1, T>
                          : shape.channels == 3 ? convert_levels<3, T>
                                                : convert_levels<4, T>;
      chosen(from, input_.shape(), static_cast<uint8_t*>(rows.data),
             (next_ - first) * shape.size.width);
    };
    given.layout.dtype == DType::u8 ? convert(static_cast<const uint8_t*>(given.data))
                                    : convert(static_cast<const uint16_t*>(given.data));
  }

 private:
  pipeline::Window input_;
  pipeline::RowBuffer gapless_;
  int64_t next_ = 0;
};

}  // namespace

pipeline::Source as_levels(pipeline::Source source, int64_t channels) {
  if (source->shape.dtype == DType::f32)
    source = pipeline::converted(std::move(source), DType::u8, 1);
  if (source->shape.dtype == DType::u8 && source->shape.channels == channels) return source;
  return std::make_unique<LevelRows>(std::move(source), channels);
}

}  // namespace bandloom::image
