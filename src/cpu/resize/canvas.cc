#include "cpu/resize/canvas.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace bandloom::detail {
namespace {

template <class T>
void fill_margins(const PreprocessProblem& problem, const PlacedImage& placed, std::byte* canvas) {
  const auto& [dtype, shape, strides] = problem.batch;
  const int64_t step = strides[3];
  for (int64_t row = 0; row < shape[2]; ++row) {
    const bool is_covered = row >= placed.rows.begin && row < placed.rows.end;
    const Range gap = is_covered ? placed.columns : Range{};
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      std::byte* const first = canvas + row * strides[2] + channel * strides[1];
      T value;
      std::memcpy(&value, &problem.fill_pixel[channel * sizeof(T)], sizeof(T));
      for (const Range part : {Range{0, gap.begin}, Range{gap.end, shape[3]}}) {
        for (int64_t x = part.begin; x < part.end; ++x)
          std::memcpy(first + x * step, &value, sizeof(T));
      }
    }
  }
}

// A line has `count` elements, `step` bytes apart.
template <class T>
void swap_lines(std::byte* line, int64_t step, std::byte* other, int64_t other_step,
                int64_t count) {
  for (int64_t i = 0; i < count; ++i, line += step, other += other_step) {
    T kept;
    std::memcpy(&kept, line, sizeof(T));
    std::memcpy(line, other, sizeof(T));
    std::memcpy(other, &kept, sizeof(T));
  }
}

// In blocks, which the compiler reverses in one instruction each. Returns how many are done at each
// end.
template <class T>
int64_t reverse_ends(std::byte* row, int64_t count) {
  constexpr int64_t kBlock = 16 / sizeof(T);
  int64_t done = 0;
  for (; 2 * (done + kBlock) <= count; done += kBlock) {
    const std::array places{row + done * sizeof(T), row + (count - done - kBlock) * sizeof(T)};
    std::array<std::array<T, kBlock>, 2> blocks;
    for (int end = 0; end < 2; ++end) std::memcpy(&blocks[end], places[end], sizeof(blocks[end]));
    for (int end = 0; end < 2; ++end) {
      std::array<T, kBlock> reversed;
      std::ranges::reverse_copy(blocks[end], reversed.begin());
      std::memcpy(places[1 - end], &reversed, sizeof(reversed));
    }
  }
  return done;
}

template <class T>
void flip_canvas(const InlineLayout& batch, ImageFlip flip, std::byte* canvas) {
  const auto& [dtype, shape, strides] = batch;
  const int64_t step = strides[3];
  for (int64_t channel = 0; channel < shape[1]; ++channel) {
    const auto row = [&](int64_t y) { return canvas + channel * strides[1] + y * strides[2]; };
    for (int64_t y = 0; flip.horizontal && y < shape[2]; ++y) {
      const int64_t done = step == sizeof(T) ? reverse_ends<T>(row(y), shape[3]) : 0;
      swap_lines<T>(row(y) + done * step, step, row(y) + (shape[3] - 1 - done) * step, -step,
                    shape[3] / 2 - done);
    }
    for (int64_t y = 0; flip.vertical && y < shape[2] / 2; ++y)
      swap_lines<T>(row(y), step, row(shape[2] - 1 - y), step, shape[3]);
  }
}

template <class Element>
void finish_canvas_of(const PreprocessProblem& problem, const PlacedImage& placed,
                      std::byte* canvas) {
  const Shape& shape = problem.batch.shape;
  if (placed.rows.size() != shape[2] || placed.columns.size() != shape[3])
    fill_margins<Element>(problem, placed, canvas);
  flip_canvas<Element>(problem.batch, placed.flip, canvas);
}

}  // namespace

void finish_canvas(const PreprocessProblem& problem, int64_t index, void* batch) {
  const int64_t size = size_of(problem.batch.dtype);
  const auto finish = size == 1   ? finish_canvas_of<uint8_t>
                      : size == 2 ? finish_canvas_of<uint16_t>
                      : size == 4 ? finish_canvas_of<uint32_t>
                                  : finish_canvas_of<uint64_t>;
  finish(problem, problem.images[index],
         static_cast<std::byte*>(batch) + index * problem.batch.byte_strides[0]);
}

}  // namespace bandloom::detail
