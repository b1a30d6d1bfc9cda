// Argument checks and error messages shared by the operators.
#pragma once

#include <cstdint>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "bandloom/error.h"
#include "core/views.h"

namespace bandloom::detail {

template <class T>
void print(std::ostream& stream, const T& value) {
  stream << value;
}

inline void print(std::ostream& stream, DType dtype) {
  stream << name_of(dtype);
}

inline void print(std::ostream& stream, Range range) {
  stream << range.begin << ':' << range.end;
}

template <class T>
void print(std::ostream& stream, const std::vector<T>& values) {
  stream << '(';
  for (size_t i = 0; i < values.size(); ++i) {
    if (i != 0) stream << ", ";
    print(stream, values[i]);
  }
  stream << ')';
}

inline void print(std::ostream& stream, const Shape& shape) {
  print(stream, Dims(shape.begin(), shape.end()));
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream stream;
  stream.precision(10);
  (print(stream, parts), ...);
  return stream.str();
}

template <class Exception = Error, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Exception(concat(parts...));
}

/// Quoted and short enough for a message, without bytes that a terminal would act on.
std::string shown(std::string_view text);

/// Whole, with each control character spelled out as in C, so that a name cannot act on a terminal
/// or forge a line.
std::string escaped(std::string_view name);
/// The same, between apostrophes.
inline std::string in_quotes(std::string_view name) {
  return '\'' + escaped(name) + '\'';
}

inline void check_max_workers(int count) {
  if (count < 0) fail("max_workers is ", count, "; it must not be negative");
}

/// One stride per axis, no negative size, and a byte count of at most 2^52.
void check_layout(const InlineLayout& layout, std::string_view name);

/// `region` lies inside `shape`.
void check_region(const Region& region, const Shape& shape);

/// `layout` has this type and shape.
void check_matches(const InlineLayout& layout, DType dtype, const Shape& shape,
                   std::string_view name);

/// And these strides.
void check_planned(const InlineLayout& layout, const InlineLayout& planned, std::string_view name);

/// A constant operand of a product has this rank, a type that can be packed, and its data.
void check_weight(const InlineConstView& weight, int rank, std::string_view name);

/// Its pointer is not null, and no two of its elements share a byte. An empty one passes.
void check_output(const InlineView& output);

/// Likewise, and the input has a pointer and shares no byte with the output.
void check_disjoint(const InlineConstView& input, const InlineView& output,
                    std::string_view input_name = "the input");

}  // namespace bandloom::detail
