#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "bandloom/sparse.h"
#include "core/checks.h"
#include "cpu/sparse/compress.h"
#include "cpu/sparse/costs.h"
#include "ops/sparse/storage.h"

namespace bandloom {
namespace {

using detail::SparseStorage;

template <class Bits>
void scatter(const detail::Csr& csr, const View& dense) {
  const int64_t stride = dense.layout.byte_strides[1];
  for (int64_t row = 0; row < csr.rows; ++row) {
    std::byte* const line =
        static_cast<std::byte*>(dense.data) + row * dense.layout.byte_strides[0];
    for (int64_t column = 0; column < csr.columns; ++column) {
      std::memset(line + column * stride, 0, sizeof(Bits));
    }
    for (int64_t at = csr.offsets[row]; at < csr.offsets[row + 1]; ++at) {
      std::memcpy(line + csr.indices()[at] * stride, csr.values.data() + at * sizeof(Bits),
                  sizeof(Bits));
    }
  }
}

detail::Csr csr_of(const SparseStorage& storage) {
  detail::Csr csr(storage.dtype, {storage.rows, storage.columns}, storage.nonzeros);
  csr.offsets.resize(csr.rows + 1);
  unpack(storage, csr.offsets.data(), csr.indices(), csr.values.data());
  return csr;
}

double percent(double part, double whole) {
  return std::round(part / whole * 1e4) / 100;
}

}  // namespace

SparseMatrix::SparseMatrix(std::shared_ptr<const SparseStorage> storage)
    : storage_(std::move(storage)) {}

SparseMatrix SparseMatrix::from_csr(CsrIndices row_ptr, CsrIndices col_indices,
                                    const ConstView& values, const Dims& shape,
                                    std::optional<DType> dtype) {
  return SparseMatrix(std::make_shared<SparseStorage>(
      pack(detail::csr_from_arrays(row_ptr, col_indices, values, shape, dtype))));
}

SparseMatrix SparseMatrix::from_dense(const ConstView& dense, std::optional<DType> dtype) {
  return SparseMatrix(std::make_shared<SparseStorage>(pack(detail::csr_from_dense(dense, dtype))));
}

SparseMatrix SparseMatrix::for_tokens(int64_t tokens) const {
  if (tokens < 1) detail::fail("tokens is ", tokens, "; it must be at least 1");
  const int64_t tile_columns =
      detail::faster_tile_columns(*storage_, active_isa(), std::min(tokens, kMaxSparseSide));
  if (tile_columns == 0) return *this;
  const detail::Csr csr = csr_of(*storage_);
  return SparseMatrix(std::make_shared<SparseStorage>(pack_as_tiles(csr, tile_columns)));
}

DType SparseMatrix::dtype() const {
  return storage_->dtype;
}

Dims SparseMatrix::shape() const {
  return {storage_->rows, storage_->columns};
}

int64_t SparseMatrix::nonzero_count() const {
  return storage_->nonzeros;
}

SparseLayout SparseMatrix::layout() const {
  return storage_->layout;
}

size_t SparseMatrix::byte_count() const {
  return storage_->byte_count();
}

std::string SparseMatrix::explain() const {
  const double elements = 1.0 * storage_->rows * storage_->columns;
  const std::string head = detail::concat(storage_->rows, " x ", storage_->columns, " ", dtype(),
                                          ", ", nonzero_count(), " non-zeros");
  const std::string size =
      detail::concat(", layout ", name_of(layout()), ", ", byte_count(), " bytes");
  if (elements == 0) return head + size;
  return detail::concat(head, ", sparsity ", percent(elements - nonzero_count(), elements), "%",
                        size, ", ", percent(byte_count(), elements * size_of(dtype())),
                        "% of dense");
}

void SparseMatrix::to_dense(const View& dense) const {
  detail::check_matches(dense.layout, dtype(), shape(), "out");
  detail::check_output(dense);
  if (dense.layout.element_count() == 0) return;
  const detail::Csr csr = csr_of(*storage_);
  detail::with_bits_of(dtype(), [&]<class Bits>(Bits) { scatter<Bits>(csr, dense); });
}

void SparseMatrix::to_csr(std::span<int64_t> row_ptr, std::span<int32_t> col_indices,
                          void* values) const {
  if (std::ssize(row_ptr) != storage_->rows + 1 || std::ssize(col_indices) != nonzero_count()) {
    detail::fail("row_ptr and col_indices have ", row_ptr.size(), " and ", col_indices.size(),
                 " entries; they must have ", storage_->rows + 1, " and ", nonzero_count());
  }
  if (values == nullptr && nonzero_count() > 0) detail::fail("values has no data");
  unpack(*storage_, row_ptr.data(), col_indices.data(), static_cast<std::byte*>(values));
}

}  // namespace bandloom
