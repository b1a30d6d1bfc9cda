// Pictures that flow from top to bottom, a slab of rows at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "bandloom/buffer.h"
#include "bandloom/tensor.h"

namespace bandloom::pipeline {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  /// Rounded to the nearest, and at least 1.
  Size scaled(double factor) const;
  double pixels() const { return static_cast<double>(height) * static_cast<double>(width); }
  bool operator==(const Size&) const = default;
};

/// Grey, grey and alpha, RGB or RGBA.
struct PictureShape {
  Size size;
  int64_t channels = 0;
  DType dtype = DType::u8;

  /// Of an (H, W, C) layout.
  static PictureShape of(const Layout& layout);

  bool has_alpha() const { return channels % 2 == 0; }
  int64_t colours() const { return channels < 3 ? 1 : 3; }
  int64_t pixel_bytes() const { return channels * size_of(dtype); }
  int64_t row_bytes() const { return size.width * pixel_bytes(); }
  /// Gapless (rows, W, C).
  Layout layout(int64_t rows) const;
  bool operator==(const PictureShape&) const = default;
};

/// (H, W) as (H, W, 1).
template <class AnyView>
AnyView with_channel_axis(AnyView view) {
  if (view.layout.rank() == 3) return view;
  view.layout.shape.push_back(1);
  view.layout.byte_strides.push_back(size_of(view.layout.dtype));
  return view;
}

/// These rows of an (H, W, C) view.
template <class AnyView>
AnyView rows_of(const AnyView& picture, Range rows) {
  return picture.slice({rows, {0, picture.layout.shape[1]}, {0, picture.layout.shape[2]}});
}

template <class T, class AnyView>
T* row_of(const AnyView& picture, int64_t y) {
  return static_cast<T*>(rows_of(picture, {y, y + 1}).data);
}

/// Of gapless f32 pixels, whose last channel is alpha.
bool is_opaque(const ConstView& rows);

/// Memory for gapless rows, which grows as it is asked to and then forgets its contents.
class RowBuffer {
 public:
  View rows(const PictureShape& shape, int64_t count);
  /// A gapless copy.
  ConstView copy_of(const ConstView& given);

 private:
  Buffer memory_;
};

/// Enough for a slab to be worth every core's while, and little enough to stay in cache.
inline constexpr int64_t kSlabBytes = 4 << 20;

class RowSource {
 public:
  virtual ~RowSource() = default;

  /// Writes the next rows. A decoder needs them gapless.
  virtual void read(const View& rows) = 0;
  /// How many rows to read at once.
  virtual int64_t slab_rows() const;
  /// The picture, if it is in memory anyway.
  virtual std::optional<ConstView> whole() { return std::nullopt; }

  PictureShape shape;
};
using Source = std::unique_ptr<RowSource>;

/// The picture must outlive its source.
Source rows_in(const ConstView& picture);
void read_all(RowSource& source, const View& picture);

/// The rows of a source that a later step still needs.
class Window {
 public:
  explicit Window(Source source);

  const PictureShape& shape() const { return source_->shape; }
  /// Of the whole picture, with the strides that `at` gives.
  Layout layout() const;
  /// Valid until the next call, whose rows may begin at most a few before these.
  ConstView at(Range rows);
  /// Reads what is left, so that damage there is noticed.
  void finish();

 private:
  std::byte* address(int64_t row) const;
  void drop_before(int64_t row);

  Source source_;
  std::optional<ConstView> whole_;
  Buffer memory_;
  Range held_;
};

}  // namespace bandloom::pipeline
