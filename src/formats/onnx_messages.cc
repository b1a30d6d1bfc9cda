#include "formats/onnx_messages.h"

#include <algorithm>

#include "formats/files.h"
#include "formats/onnx_fields.h"
#include "formats/protobuf.h"
#include "graph/graph.h"

namespace bandloom::formats {

using detail::fail;
using detail::shown;

std::vector<std::string_view> all_of(std::string_view message, int64_t number) {
  std::vector<std::string_view> found;
  for (FieldReader reader(message); reader.next();) {
    if (reader.number() == number) found.push_back(reader.bytes());
    if (std::ssize(found) > 4 * graph::kMaxNodes)
      fail("it has a list over the limit of ", 4 * graph::kMaxNodes);
  }
  return found;
}

std::optional<std::string_view> last_of(std::string_view message, int64_t number) {
  const std::vector<std::string_view> found = all_of(message, number);
  return found.empty() ? std::nullopt : std::optional(found.back());
}

std::string text_of(std::string_view message, int64_t number) {
  return std::string(last_of(message, number).value_or(""));
}

int64_t integer_of(std::string_view message, int64_t number, int64_t otherwise) {
  for (FieldReader reader(message); reader.next();) {
    if (reader.number() == number) otherwise = reader.integer();
  }
  return otherwise;
}

std::string domain_of(std::string_view message, int64_t number) {
  const std::string domain = text_of(message, number);
  return domain == "ai.onnx" ? "" : domain;
}

Port read_port(std::string_view message) {
  namespace f = field::port;
  Port port{text_of(message, f::name)};
  const auto type = last_of(message, f::type);
  if (!type || type->empty()) return port;
  with_context(shown(port.name), [&] {
    const auto tensor = last_of(*type, f::tensor_type);
    if (!tensor) fail("it is not a tensor");
    const int64_t code = integer_of(*tensor, f::elem_type, 0);
    if (code != 0) port.dtype = graph::dtype_from_onnx(code);
    const auto shape = last_of(*tensor, f::shape);
    if (!shape) return;
    Dims& sizes = port.shape.emplace();
    for (const std::string_view dim : all_of(*shape, f::dim)) {
      sizes.push_back(std::max(integer_of(dim, f::dim_value, kAnySize), kAnySize));
    }
    Dims least = sizes;
    std::ranges::replace(least, kAnySize, 1);
    graph::checked_layout(port.dtype, least);
    // Some converters write a free size of a picture as 0.
    if (sizes.size() == 4 && std::ranges::count(sizes, 0) > 1)
      std::ranges::replace(sizes, 0, kAnySize);
  });
  return port;
}

std::optional<Attribute> read_attribute(std::string_view message) {
  namespace f = field::attribute;
  float real = 0;
  std::string reals;
  Dims integers;
  for (FieldReader reader(message); reader.next();) {
    if (reader.number() == f::f) real = reader.real();
    if (reader.number() == f::floats) reader.append_fixed(reals);
    if (reader.number() == f::ints) reader.append_integers(integers);
  }
  switch (integer_of(message, f::type, 0)) {
    case field::attribute_type::real:
      return real;
    case field::attribute_type::integer:
      return integer_of(message, f::i, 0);
    case field::attribute_type::text:
      return text_of(message, f::s);
    case field::attribute_type::integers:
      return integers;
    case field::attribute_type::reals:
      return graph::floats_of(
          {reals.data(), Layout::contiguous(DType::f32, {std::ssize(reals) / 4})});
    default:
      return std::nullopt;
  }
}

}  // namespace bandloom::formats
