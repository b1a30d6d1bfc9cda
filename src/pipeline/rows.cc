#include "pipeline/rows.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "core/memory_limit.h"
#include "cpu/shuffle/views.h"

namespace bandloom::pipeline {
namespace {

// An output row that lies on an input row has fewer taps than the next, which then begins earlier.
constexpr int64_t kRowsKeptBehind = 8;

class RowsInMemory final : public RowSource {
 public:
  explicit RowsInMemory(ConstView picture) : picture_(std::move(picture)) {
    shape = PictureShape::of(picture_.layout);
  }

  void read(const View& rows) override {
    const int64_t first = std::exchange(next_, next_ + rows.layout.shape[0]);
    detail::copy_view(rows_of(picture_, {first, next_}), rows);
  }
  std::optional<ConstView> whole() override { return picture_; }

 private:
  ConstView picture_;
  int64_t next_ = 0;
};

}  // namespace

Size Size::scaled(double factor) const {
  const auto side = [&](int64_t length) {
    return std::llround(std::clamp(static_cast<double>(length) * factor, 1.0, 0x1p62));
  };
  return {side(height), side(width)};
}

PictureShape PictureShape::of(const Layout& layout) {
  return {{layout.shape[0], layout.shape[1]}, layout.shape[2], layout.dtype};
}

Layout PictureShape::layout(int64_t rows) const {
  return Layout::contiguous(dtype, {rows, size.width, channels});
}

View RowBuffer::rows(const PictureShape& shape, int64_t count) {
  const Layout layout = shape.layout(count);
  if (std::cmp_less(memory_.size(), layout.byte_count())) {
    memory_ = {};
    check_fits_in_memory(static_cast<double>(layout.byte_count()), "the picture");
    memory_ = Buffer(layout.byte_count());
  }
  return {memory_.data(), layout};
}

int64_t RowSource::slab_rows() const {
  return std::max<int64_t>(kSlabBytes / shape.row_bytes(), 1);
}

bool is_opaque(const ConstView& rows) {
  const auto* const values = static_cast<const float*>(rows.data);
  const int64_t channels = rows.layout.shape[2];
  const int64_t count = rows.layout.element_count();
  for (int64_t at = channels - 1; at < count; at += channels) {
    if (values[at] < 1) return false;
  }
  return true;
}

Source rows_in(const ConstView& picture) {
  return std::make_unique<RowsInMemory>(picture);
}

ConstView RowBuffer::copy_of(const ConstView& given) {
  const View copy = rows(PictureShape::of(given.layout), given.layout.shape[0]);
  detail::copy_view(given, copy);
  return copy;
}

void read_all(RowSource& source, const View& picture) {
  const int64_t height = source.shape.size.height;
  const int64_t step = source.slab_rows();
  for (int64_t y = 0; y < height; y += step) {
    source.read(rows_of(picture, {y, std::min(y + step, height)}));
  }
}

Window::Window(Source source) : source_(std::move(source)), whole_(source_->whole()) {}

Layout Window::layout() const {
  return whole_ ? whole_->layout : shape().layout(shape().size.height);
}

std::byte* Window::address(int64_t row) const {
  return memory_.data() + (row - held_.begin) * shape().row_bytes();
}

void Window::drop_before(int64_t row) {
  row = std::min(row, held_.end);
  if (row <= held_.begin) return;
  std::memmove(memory_.data(), address(row), (held_.end - row) * shape().row_bytes());
  held_.begin = row;
}

ConstView Window::at(Range rows) {
  if (whole_) return rows_of(*whole_, rows);
  if (rows.begin < held_.begin) throw std::logic_error("a row was asked for after it was dropped");
  const int64_t row_bytes = shape().row_bytes();
  const int64_t keep_from = rows.begin - kRowsKeptBehind;
  while (held_.end < rows.end) {
    drop_before(keep_from);
    // Rows that nobody needs pass through a slab at a time.
    const int64_t end =
        held_.end < keep_from ? std::min(keep_from, held_.end + source_->slab_rows()) : rows.end;
    if (const int64_t bytes = (end - held_.begin) * row_bytes;
        std::cmp_less(memory_.size(), bytes)) {
      check_fits_in_memory(static_cast<double>(bytes), "a slab of the picture");
      Buffer larger(bytes);
      std::copy_n(memory_.data(), held_.size() * row_bytes, larger.data());
      memory_ = std::move(larger);
    }
    source_->read({address(held_.end), shape().layout(end - held_.end)});
    held_.end = end;
  }
  return {address(rows.begin), shape().layout(rows.size())};
}

void Window::finish() {
  at({shape().size.height - 1, shape().size.height});
}

}  // namespace bandloom::pipeline
