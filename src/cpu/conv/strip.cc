// One task: rows go into the ring, through a method, and out to their places.
#include <algorithm>
#include <cstring>
#include <limits>

#include "core/arithmetic.h"
#include "core/interruption.h"
#include "cpu/conv/program.h"

namespace bandloom::detail {
namespace {

// Whether the input's rows are what the ring would hold.
bool can_read_in_place(const ConvPart& part, const InlineLayout& input) {
  const RowFormat& format = part.method->format();
  const int64_t size = size_of(input.dtype);
  return format.conversion.to == input.dtype && !format.overreads &&
         part.pixel_bytes == input.shape[1] * size && input.byte_strides[3] == part.pixel_bytes &&
         (input.byte_strides[1] == size || input.shape[1] == 1);
}

bool clips_padding(const ConvPart& part) {
  return part.method->format().clips && part.x.mode == PaddingMode::zeros;
}

// For `Batch::inside`.
Range unpadded(const SlidingWindow& window, int64_t first) {
  return window.mode == PaddingMode::zeros ? Range{-first, window.size - first} : kEverywhere;
}

// Nothing, unless the channels or the pixels are gapless.
RowsAhead rows_ahead(const void* data, const InlineLayout& layout, int64_t image, Range rows,
                     Range pixels) {
  const auto& [dtype, shape, strides] = layout;
  const int64_t size = size_of(dtype);
  const std::byte* const first = static_cast<const std::byte*>(data) + image * strides[0] +
                                 rows.begin * strides[2] + pixels.begin * strides[3];
  if (strides[3] == shape[1] * size) {
    return {first, rows.size(), strides[2], 1, 0, pixels.size() * strides[3]};
  }
  if (strides[3] != size) return {};
  return {first, rows.size(), strides[2], shape[1], strides[1], pixels.size() * size};
}

// The part of `range` that lies in `region`, counted from there.
Range within(Range range, Range region) {
  return {std::clamp(range.begin, region.begin, region.end) - region.begin,
          std::clamp(range.end, region.begin, region.end) - region.begin};
}

class Strip {
 public:
  Strip(const ConvProgram& program, const ConvPart& part, const ConvOperands& operands,
        const ConvCall& call, int64_t image, Range pixels, std::byte* workspace)
      : program_(program),
        part_(part),
        format_(part.method->format()),
        operands_(operands),
        call_(call),
        image_(image),
        pixels_(pixels),
        reach_(part.x.reach(pixels)),
        in_place_(can_read_in_place(part, call.input.layout) &&
                  (clips_padding(part) || (reach_.begin >= 0 && reach_.end <= part.x.size))),
        workspace_(workspace),
        tags_(reinterpret_cast<int64_t*>(workspace + part.tags_offset)) {
    std::fill_n(tags_, part.slots, std::numeric_limits<int64_t>::min());
    if (format_.group_elements != depth()) {
      std::memset(workspace + part.ring_offset, 0, part.slots * part.slot_stride);
    }
  }

  void run(Range rows) {
    Batch batch = part_.driver.batch(operands_, rows, pixels_.size(), part_.pixel_bytes, workspace_,
                                     [&](int64_t y, int64_t use) { return ring_row(y, use); });
    batch.out = direct_output(rows);
    batch.inside = {unpadded(part_.y, part_.y.reach(rows).begin), unpadded(part_.x, reach_.begin)};
    batch.next_input = next_input(rows);
    batch.output = output_of(rows);
    batch.next_output = output_of({rows.end, rows.end + rows.size()});
    if (part_.method->run(batch)) return;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      store(row, batch.staging.from(row - rows.begin, 0).data);
    }
  }

 private:
  int64_t depth() const {
    return program_.problem.input.shape[1] / program_.problem.settings.groups;
  }

  RowsAhead next_input(Range rows) const {
    const int64_t end = part_.y.reach(rows).end;
    return rows_ahead(call_.input.data, call_.input.layout, image_,
                      within({end, end + rows.size() * part_.y.stride}, call_.input_region[2]),
                      within(reach_, call_.input_region[3]));
  }

  RowsAhead output_of(Range rows) const {
    const auto outputs = [&](const SlidingWindow& window, Range positions, int axis) {
      return within({window.origin + positions.begin * window.step,
                     window.origin + positions.end * window.step},
                    call_.output_region[axis]);
    };
    return rows_ahead(call_.output.data, call_.output.layout, image_, outputs(part_.y, rows, 2),
                      outputs(part_.x, pixels_, 3));
  }

  const std::byte* ring_row(int64_t y, int64_t slot_of_tap) {
    const int64_t source = part_.y.source(y);
    if (in_place_ && source != SlidingWindow::kZeros)
      return input_pixels(source, reach_.begin).data;
    const int64_t slot = part_.slides ? floor_mod(y, part_.slots) : slot_of_tap;
    std::byte* const row = workspace_ + part_.ring_offset + slot * part_.slot_stride;
    if (tags_[slot] != y) load_row(source, row);
    tags_[slot] = y;
    return row;
  }

  // In runs of padding and runs of consecutive pixels.
  void load_row(int64_t y, std::byte* row) const {
    const SlidingWindow& across = part_.x;
    for (int64_t x = reach_.begin, count = 0; x < reach_.end; x += count) {
      const int64_t source = y == SlidingWindow::kZeros ? y : across.source(x);
      count = 1;
      if (y == SlidingWindow::kZeros) count = reach_.size();
      if (source == x && x >= 0) count = std::min(reach_.end, across.size) - x;
      std::byte* const to = row + (x - reach_.begin) * part_.pixel_bytes;
      if (source == SlidingWindow::kZeros) {
        std::memset(to, std::to_integer<int>(format_.padding), count * part_.pixel_bytes);
      } else {
        load_pixels(y, source, count, to);
      }
    }
  }

  // Pixels by channels, from input (y, x) of the whole.
  ConstMatrix input_pixels(int64_t y, int64_t x) const {
    const Shape& strides = call_.input.layout.byte_strides;
    return {static_cast<const std::byte*>(call_.input.data) + image_ * strides[0] +
                (y - call_.input_region[2].begin) * strides[2] +
                (x - call_.input_region[3].begin) * strides[3],
            strides[3], strides[1]};
  }

  void load_pixels(int64_t y, int64_t x, int64_t count, std::byte* to) const {
    const ConstMatrix from = input_pixels(y, x);
    const Matrix pixels{to, part_.pixel_bytes, size_of(format_.conversion.to)};
    const int64_t pieces = format_.group_elements == depth() ? 1 : program_.problem.settings.groups;
    const int64_t channels = program_.problem.input.shape[1] / pieces;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      part_.load(from.from(0, piece * channels), pixels.from(0, piece * format_.group_elements),
                 count, channels);
    }
  }

  // Positions by channels, from output (y, x) of the whole.
  template <class Byte>
  MatrixOf<Byte> pixels_of(Byte* data, const InlineLayout& layout, int64_t y, int64_t x) const {
    const Shape& strides = layout.byte_strides;
    return {data + image_ * strides[0] + (y - call_.output_region[2].begin) * strides[2] +
                (x - call_.output_region[3].begin) * strides[3],
            part_.x.step * strides[3], strides[1]};
  }

  Destination destination(int64_t y, int64_t x) const {
    Destination to{pixels_of(static_cast<std::byte*>(call_.output.data), call_.output.layout, y, x),
                   {},
                   call_.add_residual};
    if (call_.residual) {
      to.residual = pixels_of(static_cast<const std::byte*>(call_.residual->data),
                              call_.residual->layout, y, x);
    }
    return to;
  }

  // The positions at which output `phase` of a block lies in the region.
  static Range inside(SlidingWindow window, int64_t phase, Range outputs, Range positions) {
    window.origin += phase;
    window.block = 1;
    const Range all = window.positions(outputs, 1);
    const int64_t begin = std::max(all.begin, positions.begin);
    return {begin, std::max(begin, std::min(all.end, positions.end))};
  }

  OutputRows direct_output(Range rows) const {
    const Box& region = call_.output_region;
    const Shape& strides = call_.output.layout.byte_strides;
    if (call_.residual || !operands_.epilogue.ends_in_registers(format_.narrow_type) ||
        strides[1] != size_of(program_.problem.output.dtype) ||
        region[1].size() != program_.problem.output.shape[1] ||
        part_.y.block * part_.x.block != 1 || inside(part_.y, 0, region[2], rows) != rows ||
        inside(part_.x, 0, region[3], pixels_) != pixels_) {
      return {};
    }
    const Matrix first = destination(part_.y.origin + rows.begin * part_.y.step,
                                     part_.x.origin + pixels_.begin * part_.x.step)
                             .out;
    auto* const starts = part_.driver.out_rows(workspace_);
    for (int64_t i = 0; i < rows.size(); ++i)
      starts[i] = first.data + i * part_.y.step * strides[2];
    return {starts, first.row_stride};
  }

  void store(int64_t row, std::byte* sums) const {
    const CompiledEpilogue& epilogue = operands_.epilogue;
    const Box& region = call_.output_region;
    const ColumnOrder& order = part_.order;
    epilogue.curve({sums, 0, 4}, 1, pixels_.size() * format_.staged_columns);
    for (int64_t j = 0; j < part_.x.block; ++j) {
      const Range pixels = inside(part_.x, j, region[3], pixels_);
      for (int64_t i = 0; i < part_.y.block && pixels.size() > 0; ++i) {
        const int64_t y = part_.y.origin + row * part_.y.step + i;
        if (y < region[2].begin || y >= region[2].end) continue;
        const Matrix phase{sums + 4 * (i * order.per_row + j * order.per_column),
                           4 * format_.staged_columns, 4 * order.per_channel};
        epilogue.store(phase.from(pixels.begin - pixels_.begin, region[1].begin),
                       destination(y, part_.x.origin + pixels.begin * part_.x.step + j),
                       pixels.size(), region[1].size());
      }
    }
  }

  const ConvProgram& program_;
  const ConvPart& part_;
  const RowFormat& format_;
  const ConvOperands& operands_;
  const ConvCall& call_;
  int64_t image_;
  Range pixels_;
  Range reach_;
  bool in_place_;
  std::byte* workspace_;
  int64_t* tags_;  // the row in each slot
};

}  // namespace

void run_strip(const ConvProgram& program, const ConvPart& part, const ConvOperands& operands,
               const ConvCall& call, int64_t image, Range rows, Range pixels,
               std::byte* workspace) {
  // Padded edges become narrow strips of their own, so that the rest is read in place. That pays
  // unless the method wants large batches, or there is little to copy.
  constexpr int64_t kLeastPixelBytes = 128;
  constexpr int64_t kEdge = 8;
  Range middle = pixels;
  if (!clips_padding(part) && part.pixel_bytes >= kLeastPixelBytes &&
      part.method->format().batch < 2 * pixels.size() && pixels.size() >= 6 * kEdge &&
      can_read_in_place(part, call.input.layout)) {
    const Range reach = part.x.reach(pixels);
    if (reach.begin < 0) middle.begin += kEdge;
    if (reach.end > part.x.size) middle.end -= kEdge;
  }
  for (const Range piece : {middle, {pixels.begin, middle.begin}, {middle.end, pixels.end}}) {
    if (piece.size() == 0) continue;
    Strip strip(program, part, operands, call, image, piece, workspace);
    for (int64_t row = rows.begin; row < rows.end; row += part.rows) {
      check_interruption();
      strip.run({row, std::min(row + part.rows, rows.end)});
    }
  }
}

}  // namespace bandloom::detail
