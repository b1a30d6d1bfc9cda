#include "formats/stored_matrix.h"

#include <zlib.h>

#include <bit>
#include <span>

#include "bandloom/buffer.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/memory_limit.h"
#include "formats/files.h"
#include "formats/text_reader.h"
#include "ops/sparse/csr.h"

namespace bandloom::formats {
namespace {

using detail::fail;

int64_t mask_bytes(int64_t columns) {
  return detail::ceil_div(columns, 8);
}

// Whichever of the two forms is smaller.
bool uses_mask(const Dims& shape, int64_t nonzeros) {
  return shape[0] * mask_bytes(shape[1]) < 8 * (shape[0] + 1) + 4 * nonzeros && nonzeros > 0;
}

// Of the parts in turn.
class Checksum {
 public:
  void add(const void* data, int64_t bytes) {
    if (bytes > 0) value_ = crc32_z(value_, static_cast<const Bytef*>(data), bytes);
  }
  uint32_t value() const { return value_; }

 private:
  uint32_t value_ = 0;
};

std::vector<uint8_t> as_mask(const Dims& shape, std::span<const int64_t> offsets,
                             std::span<const int32_t> columns) {
  const int64_t stride = mask_bytes(shape[1]);
  std::vector<uint8_t> mask(shape[0] * stride);
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t at = offsets[row]; at < offsets[row + 1]; ++at) {
      mask[row * stride + columns[at] / 8] |= 1U << (columns[at] % 8);
    }
  }
  return mask;
}

SparseMatrix from_mask(const Buffer& mask, const ConstView& values, const Dims& shape,
                       std::optional<DType> dtype) {
  const int64_t count = values.layout.shape[0];
  check_fits_in_memory(8.0 * shape[0] + 4.0 * count, "the matrix");
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> columns;
  columns.reserve(count);
  const auto* next = reinterpret_cast<const uint8_t*>(mask.data());
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t first = 0; first < shape[1]; first += 8) {
      for (unsigned bits = *next++; bits != 0; bits &= bits - 1) {
        columns.push_back(static_cast<int32_t>(first + std::countr_zero(bits)));
      }
      if (std::ssize(columns) > count) fail("its mask has more bits than its ", count, " values");
    }
    offsets.push_back(std::ssize(columns));
  }
  if (offsets.back() != count)
    fail("its mask has ", offsets.back(), " bits for ", count, " values");
  return SparseMatrix::from_csr(offsets, columns, values, shape, dtype);
}

template <class T>
std::span<const T> elements_of(const Buffer& buffer) {
  return {reinterpret_cast<const T*>(buffer.data()), buffer.size() / sizeof(T)};
}

std::vector<TensorInfo> list_parts(const std::string& name, DType dtype, const Dims& shape,
                                   int64_t nonzeros, bool has_mask) {
  std::vector<TensorInfo> parts{tensor_info(name + std::string(kShapeSuffix), "I64", {2})};
  if (!has_mask) {
    parts.push_back(tensor_info(name + ":row_ptr", "I64", {shape[0] + 1}));
    parts.push_back(tensor_info(name + ":col_indices", "I32", {nonzeros}));
  }
  parts.push_back(tensor_info(name + ":values", type_name(dtype), {nonzeros}));
  if (has_mask)
    parts.push_back(tensor_info(name + ":mask", "U8", {shape[0], mask_bytes(shape[1])}));
  parts.push_back(tensor_info(name + ":crc32", "U8", {4}));
  return parts;
}

TensorInfo find_part(const std::map<std::string, TensorInfo>& tensors, const std::string& name) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail("tensor ", shown(name), " is missing");
  return found->second;
}

void check_part(const TensorInfo& part, const TensorInfo& wanted) {
  if (part.type != wanted.type || part.shape != wanted.shape) {
    fail("tensor ", shown(part.name), " is ", part.type, " of shape ", part.shape, "; it must be ",
         wanted.type, " of shape ", wanted.shape);
  }
}

}  // namespace

std::vector<TensorInfo> parts_of(const std::string& name, DType dtype, const Dims& shape,
                                 int64_t nonzeros) {
  return list_parts(name, dtype, shape, nonzeros, uses_mask(shape, nonzeros));
}

void write_matrix(std::FILE* file, const SparseMatrix& matrix) {
  const Dims shape = matrix.shape();
  const int64_t count = matrix.nonzero_count();
  std::vector<int64_t> offsets(shape[0] + 1);
  std::vector<int32_t> columns(count);
  const Buffer values(count * size_of(matrix.dtype()));
  matrix.to_csr(offsets, columns, values.data());

  Checksum checksum;
  const auto write = [&](const auto& part) {
    const std::span bytes = std::as_bytes(std::span(part));
    checksum.add(bytes.data(), std::ssize(bytes));
    write_all(file, bytes.data(), std::ssize(bytes));
  };
  const bool has_mask = uses_mask(shape, count);
  write(shape);
  if (!has_mask) {
    write(offsets);
    write(columns);
  }
  write(values.span());
  if (has_mask) write(as_mask(shape, offsets, columns));
  const uint32_t sum = checksum.value();
  write_all(file, &sum, sizeof(sum));
}

StoredMatrix take_matrix(std::FILE* file, const std::string& name,
                         std::map<std::string, TensorInfo>& tensors) {
  const TensorInfo sizes = find_part(tensors, name + std::string(kShapeSuffix));
  check_part(sizes, tensor_info({}, "I64", {2}));
  const TensorInfo values = find_part(tensors, name + ":values");
  const std::optional<DType> dtype = float_type(values.type);
  if (!dtype || !detail::is_narrow_float(*dtype) || values.shape.size() != 1) {
    fail("tensor ", shown(values.name), " must be a vector of F32, F16 or BF16");
  }
  StoredMatrix stored{*dtype, Dims(2), {}};
  read_at(file, sizes.offset, stored.shape.data(), sizes.bytes);
  detail::check_sparse_shape(stored.shape);
  stored.parts =
      list_parts(name, *dtype, stored.shape, values.shape[0], tensors.contains(name + ":mask"));
  for (TensorInfo& wanted : stored.parts) {
    const TensorInfo part = find_part(tensors, wanted.name);
    check_part(part, wanted);
    wanted = part;
    tensors.erase(wanted.name);
  }
  return stored;
}

StoredMatrix take_foreign_matrix(const FileOf& file_of, const std::string& layer,
                                 std::map<std::string, TensorInfo>& tensors) {
  const TensorInfo sizes = find_part(tensors, layer + ".shape");
  check_part(sizes, tensor_info({}, "I64", sizes.shape.size() == 2 ? Dims{2, 1} : Dims{2}));
  const TensorInfo values = find_part(tensors, layer + ".compressed");
  const std::optional<DType> dtype = float_type(values.type);
  if (!dtype || !detail::is_narrow_float(*dtype) || tensors.contains(layer + ".weight_scale")) {
    fail("layer ", shown(layer), " is quantised, with values of type ", values.type,
         "; only sparse weights of F32, F16 or BF16 are read");
  }
  const TensorInfo mask = find_part(tensors, layer + std::string(kBitmaskSuffix));
  StoredMatrix stored{*dtype, Dims(2), {values, mask}, true};
  read_at(file_of(sizes), sizes.offset, stored.shape.data(), sizes.bytes);
  detail::check_sparse_shape(stored.shape);
  check_part(mask, tensor_info({}, "U8", {stored.shape[0], mask_bytes(stored.shape[1])}));
  // The offsets of the rows follow from the mask.
  for (const std::string& name : {sizes.name, values.name, mask.name, layer + ".row_offsets"})
    tensors.erase(name);
  return stored;
}

SparseMatrix read_matrix(const FileOf& file_of, const StoredMatrix& stored,
                         std::optional<DType> dtype) {
  const auto read = [&](const TensorInfo& part) {
    Buffer data(part.bytes);
    read_at(file_of(part), part.offset, data.data(), part.bytes);
    return data;
  };
  const auto as_values = [&](const Buffer& data) {
    return ConstView{data.data(), Layout::contiguous(stored.dtype, {std::ssize(data.span()) /
                                                                    size_of(stored.dtype)})};
  };
  if (stored.is_foreign)
    return from_mask(read(stored.parts[1]), as_values(read(stored.parts[0])), stored.shape, dtype);
  std::map<std::string, Buffer> parts;
  Checksum checksum;
  for (const TensorInfo& part : stored.parts) {
    const Buffer& data = parts[part.name.substr(part.name.rfind(':') + 1)] = read(part);
    if (&part != &stored.parts.back()) checksum.add(data.data(), part.bytes);
  }
  if (checksum.value() != elements_of<uint32_t>(parts["crc32"])[0]) {
    fail("it is damaged: its checksum does not match");
  }
  const ConstView values = as_values(parts["values"]);
  if (parts.contains("mask")) return from_mask(parts["mask"], values, stored.shape, dtype);
  return SparseMatrix::from_csr(elements_of<int64_t>(parts["row_ptr"]),
                                elements_of<int32_t>(parts["col_indices"]), values, stored.shape,
                                dtype);
}

}  // namespace bandloom::formats
