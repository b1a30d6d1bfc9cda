#include "core/checks.h"

#include <algorithm>
#include <cstdlib>

#include "core/element.h"

namespace bandloom::detail {
namespace {

Range address_range(const void* data, const InlineLayout& layout) {
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(data));
  const Range extent = byte_extent(layout);
  return {address + extent.begin, address + extent.end};
}

// The bytes covered by the axes whose stride is below `period`, or -1 if another axis's stride is
// no multiple of it. Otherwise the tensor is that many bytes at some multiples of the period.
int64_t bytes_per_period(const InlineLayout& layout, int64_t period) {
  int64_t bytes = size_of(layout.dtype);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t stride = std::abs(layout.byte_strides[axis]);
    if (layout.shape[axis] == 1) continue;
    if (stride < period) {
      bytes += (layout.shape[axis] - 1) * stride;
    } else if (stride % period != 0) {
      return -1;
    }
  }
  return bytes;
}

// Whether two tensors with crossing address ranges still miss each other, as two channel slices of
// one concatenation buffer do. `gap` is the distance from a's lowest byte to b's.
bool interleave(const InlineLayout& a, const InlineLayout& b, int64_t gap) {
  return std::ranges::any_of(b.byte_strides, [&](int64_t stride) {
    const int64_t period = std::abs(stride);
    if (period == 0) return false;
    const int64_t a_bytes = bytes_per_period(a, period);
    const int64_t b_bytes = bytes_per_period(b, period);
    const int64_t phase = ((gap % period) + period) % period;
    return a_bytes > 0 && b_bytes > 0 && phase >= a_bytes && phase + b_bytes <= period;
  });
}

// Each axis must step over all that the axes with smaller strides cover.
bool overlaps_itself(const InlineLayout& layout) {
  if (is_contiguous(layout)) return false;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    const int64_t stride = std::abs(layout.byte_strides[axis]);
    int64_t covered = size_of(layout.dtype);
    for (int other = 0; other < layout.rank(); ++other) {
      const int64_t other_stride = std::abs(layout.byte_strides[other]);
      if (other != axis && other_stride <= stride) {
        covered += (layout.shape[other] - 1) * other_stride;
      }
    }
    if (stride < covered) return true;
  }
  return false;
}

}  // namespace

std::string shown(std::string_view text) {
  constexpr size_t kMaxLength = 100;
  std::string safe(text.substr(0, kMaxLength));
  std::ranges::replace_if(safe, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + safe + (text.size() > kMaxLength ? "...'" : "'");
}

std::string escaped(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const auto at = [&](size_t i) { return i < name.size() ? static_cast<uint8_t>(name[i]) : 0; };
  std::string safe;
  for (size_t i = 0; i < name.size(); ++i) {
    const int byte = at(i);
    // UTF-8 spells the second set of controls, 80 to 9f, after a c2; Latin-1 has them bare.
    const bool is_high_control = (byte == 0xc2 && (at(i + 1) & 0xe0) == 0x80) ||
                                 ((byte & 0xe0) == 0x80 && (at(i - 1) == 0xc2 || at(i - 1) < 0x80));
    if (byte == '\n') {
      safe += "\\n";
    } else if (byte < ' ' || byte == 0x7f || is_high_control) {
      safe += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      safe += name[i];
    }
  }
  return safe;
}

void check_layout(const InlineLayout& layout, std::string_view name) {
  if (layout.byte_strides.size() != layout.shape.size()) {
    fail(name, " has ", layout.shape.size(), " sizes but ", layout.byte_strides.size(), " strides");
  }
  // Planners multiply sizes by the bytes of a vector or a tile, which must not overflow.
  constexpr int64_t kMostBytes = int64_t{1} << 52;
  int64_t bytes = size_of(layout.dtype);
  for (const int64_t size : layout.shape) {
    if (size < 0) fail(name, " has shape ", layout.shape, "; sizes must not be negative");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMostBytes) {
      fail<TooLargeError>(name, " of shape ", layout.shape, " is too large to allocate");
    }
  }
}

void check_region(const Region& region, const Shape& shape) {
  bool inside = region.size() == shape.size();
  for (size_t axis = 0; inside && axis < shape.size(); ++axis) {
    inside = region[axis].begin >= 0 && region[axis].begin <= region[axis].end &&
             region[axis].end <= shape[axis];
  }
  if (!inside) fail("region ", region, " does not lie inside shape ", shape);
}

void check_matches(const InlineLayout& layout, DType dtype, const Shape& shape,
                   std::string_view name) {
  if (layout.dtype != dtype) {
    fail<TypeError>(name, " has type ", layout.dtype, ", but must have type ", dtype);
  }
  if (layout.shape != shape) fail(name, " has shape ", layout.shape, ", but must have ", shape);
  check_layout(layout, name);
}

void check_planned(const InlineLayout& layout, const InlineLayout& planned, std::string_view name) {
  check_matches(layout, planned.dtype, planned.shape, name);
  if (layout.byte_strides != planned.byte_strides) {
    fail(name, " has byte strides ", layout.byte_strides, ", but the plan was made for ",
         planned.byte_strides);
  }
}

void check_weight(const InlineConstView& weight, int rank, std::string_view name) {
  const InlineLayout& layout = weight.layout;
  check_layout(layout, name);
  if (layout.rank() != rank) {
    fail(name, " has shape ", layout.shape, "; it must have ", rank, " dimensions");
  }
  if (!is_narrow_float(layout.dtype) && layout.dtype != DType::i8) {
    fail<TypeError>(name, " has type ", layout.dtype,
                    "; it must be float32, float16, bfloat16 or int8");
  }
  if (weight.data == nullptr && layout.element_count() != 0) fail(name, " has a null data pointer");
}

void check_output(const InlineView& output) {
  if (output.layout.element_count() == 0) return;
  if (output.data == nullptr) fail("out has a null data pointer");
  if (overlaps_itself(output.layout)) {
    fail("out has byte strides ", output.layout.byte_strides, " for shape ", output.layout.shape,
         ", so its elements overlap one another");
  }
}

void check_disjoint(const InlineConstView& input, const InlineView& output,
                    std::string_view input_name) {
  check_output(output);
  if (output.layout.element_count() == 0 || input.layout.element_count() == 0) return;
  if (input.data == nullptr) fail(input_name, " has a null data pointer");
  const Range in = address_range(input.data, input.layout);
  const Range out = address_range(output.data, output.layout);
  if (in.begin < out.end && out.begin < in.end &&
      !interleave(input.layout, output.layout, out.begin - in.begin)) {
    fail("out overlaps ", input_name, " in memory; it must be a separate array");
  }
}

}  // namespace bandloom::detail
