// Reads a TensorProto, whose data may be in one of six fields or in another file.
#include <algorithm>
#include <charconv>

#include "formats/files.h"
#include "formats/onnx.h"
#include "formats/onnx_fields.h"
#include "formats/protobuf.h"

namespace bandloom::formats {
namespace {

namespace fs = std::filesystem;
using detail::fail;
using detail::shown;
using graph::Constant;

struct Fields {
  std::string name;
  Dims shape;
  int64_t type = 0;
  std::string_view raw;
  std::string fixed;
  Dims integers;
  bool is_external = false;
  std::map<std::string_view, std::string_view> place;
};

Fields fields_of(std::string_view message) {
  namespace f = field::tensor;
  Fields fields;
  for (FieldReader reader(message); reader.next();) {
    const int64_t number = reader.number();
    if (number == f::dims) reader.append_integers(fields.shape);
    if (number == f::data_type) fields.type = reader.integer();
    if (number == f::name) fields.name = reader.bytes();
    if (number == f::raw_data) fields.raw = reader.bytes();
    if (number == f::float_data || number == f::double_data) reader.append_fixed(fields.fixed);
    if (number == f::int32_data || number == f::int64_data || number == f::uint64_data) {
      reader.append_integers(fields.integers);
    }
    if (number == f::data_location) fields.is_external = reader.integer() == 1;
    if (number != f::external_data) continue;
    std::string_view key;
    std::string_view value;
    for (FieldReader entry(reader.bytes()); entry.next();) {
      (entry.number() == field::entry::key ? key : value) = entry.bytes();
    }
    fields.place[key] = value;
  }
  return fields;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// It may lie beside the model as that was named, or beside the file that it really is: a cache of
// downloads links both the model and its data to another folder.
fs::path external_path(std::string_view location, const fs::path& model) {
  const fs::path relative = fs::path(location).lexically_normal();
  std::error_code error;
  const fs::path path = fs::weakly_canonical(fs::absolute(model).parent_path() / relative, error);
  const fs::path named = fs::weakly_canonical(fs::absolute(model).parent_path(), error);
  const fs::path real = fs::weakly_canonical(model, error).parent_path();
  if (location.empty() || location.find('\0') != std::string_view::npos || relative.is_absolute() ||
      *relative.begin() == ".." || path.empty() || named.empty() || real.empty() ||
      (!lies_in(path, named) && !lies_in(path, real))) {
    fail("its external data ", shown(location), " is not in the model's own folder");
  }
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    fail("its external data ", shown(location), " is not a regular file");
  }
  return path;
}

graph::ConstantPtr read_external(Fields& fields, const Layout& layout, const Source& model) {
  if (!model) fail("it has external data, so the model must be loaded from its path");
  const auto number = [&](std::string_view key, int64_t value) {
    const std::string_view text = fields.place[key];
    if (text.empty()) return value;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || value < 0)
      fail("its ", key, " is ", shown(text));
    return value;
  };
  const int64_t bytes = layout.byte_count();
  const int64_t offset = number("offset", 0);
  if (number("length", bytes) != bytes)
    fail("its length is not the ", bytes, " bytes of its shape");
  const fs::path path = external_path(fields.place["location"], *model);
  return reading(path, [&] {
    const File file = open_for_reading(path);
    if (offset > file_size(file.get()) - bytes) fail("it is truncated");
    auto constant = std::make_shared<const Constant>(layout);
    read_at(file.get(), offset, constant->data.data(), bytes);
    return constant;
  });
}

graph::ConstantPtr read_data(Fields& fields, const Source& model) {
  const Layout layout = graph::checked_layout(graph::dtype_from_onnx(fields.type), fields.shape);
  if (fields.is_external) return read_external(fields, layout, model);
  // 16-bit floats are their bits there, so every type is the low bytes.
  for (const int64_t value : fields.integers) {
    fields.fixed.append(reinterpret_cast<const char*>(&value), size_of(layout.dtype));
  }
  const std::string_view data = fields.raw.empty() ? fields.fixed : fields.raw;
  if (std::ssize(data) != layout.byte_count()) {
    fail("it has ", data.size(), " bytes, but its shape ", layout.shape, " needs ",
         layout.byte_count());
  }
  const void* const first = data.data();
  return graph::copy_of({first, layout});
}

}  // namespace

OnnxTensor read_onnx_tensor(std::string_view message, const Source& source) {
  Fields fields = fields_of(message);
  return {fields.name,
          with_context("tensor " + shown(fields.name), [&] { return read_data(fields, source); })};
}

}  // namespace bandloom::formats
