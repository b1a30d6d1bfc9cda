#include <algorithm>
#include <cstring>

#include "bandloom/matmul.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/memory_limit.h"
#include "cpu/matmul/pack.h"
#include "cpu/parallel.h"

namespace bandloom {

PackedMatrix::PackedMatrix(const ConstView& b) {
  using detail::ceil_div;
  const Layout& layout = b.layout;
  detail::check_weight(b, 2, "b");
  const Isa isa = active_isa();
  const detail::Dot dot = dot_for(isa, layout.dtype, detail::Halves::kept);
  const detail::PanelPacker packer(isa, layout.dtype, dot);
  const int64_t depth = layout.shape[0];
  const int64_t columns = layout.shape[1];
  const int64_t per_step = format_of(dot).depth;
  const int64_t panel_count = ceil_div(columns, tile_kernels(isa, dot).width());
  check_fits_in_memory(static_cast<double>(ceil_div(depth, per_step)) *
                           static_cast<double>(panel_count) *
                           static_cast<double>(packer.step_bytes()),
                       "the packed matrix");
  const int64_t step_of_all = panel_count * packer.step_bytes();
  Buffer data(ceil_div(depth, per_step) * step_of_all);

  const detail::ConstMatrix source{static_cast<const std::byte*>(b.data), layout.byte_strides[0],
                                   layout.byte_strides[1]};
  const int64_t block_depth = detail::kBlockSteps * per_step;
  const int workers = detail::workers_for(static_cast<double>(layout.element_count()), 0);
  const int64_t blocks = columns == 0 ? 0 : ceil_div(depth, block_depth);
  detail::parallel_for(default_executor(), blocks, workers, [&](int64_t block, int) {
    const int64_t rows = std::min(block_depth, depth - block * block_depth);
    packer.pack(source.from(block * block_depth, 0), rows, columns,
                data.data() + block * detail::kBlockSteps * step_of_all,
                ceil_div(rows, per_step) * packer.step_bytes());
  });
  Buffer few;
  if (columns > 0 && columns <= detail::kMostFewColumns && depth > 0) {
    const int64_t size = size_of(layout.dtype);
    few = Buffer(layout.byte_count());
    detail::move_kernel(isa, size)(source, {few.data(), size, depth * size}, depth, columns);
  }
  panels_ = std::make_shared<detail::Panels>(
      detail::Panels{isa, layout.dtype, dot, depth, columns, std::move(data), std::move(few)});
}

void PackedMatrix::unpack(const View& b) const {
  detail::check_matches(b.layout, dtype(), shape(), "b");
  detail::check_output(b);
  const detail::Panels& panels = *panels_;
  const detail::DotFormat format = format_of(panels.dot);
  const int64_t width = tile_kernels(panels.isa, panels.dot).width();
  const int64_t size = size_of(panels.dtype);
  const int64_t block_depth = detail::kBlockSteps * format.depth;
  const std::byte* from = panels.data.data();
  for (int64_t first = 0; first < panels.depth; first += block_depth) {
    const int64_t end = std::min(first + block_depth, panels.depth);
    for (int64_t left = 0; left < panels.columns; left += width) {
      const int64_t columns = std::min(width, panels.columns - left);
      for (int64_t k = first; k < end; k += format.depth, from += width * format.unit_bytes()) {
        for (int64_t i = 0; i < std::min(format.depth, end - k); ++i) {
          std::byte* const row =
              static_cast<std::byte*>(b.data) + (k + i) * b.layout.byte_strides[0];
          for (int64_t j = 0; j < columns; ++j) {
            std::memcpy(row + (left + j) * b.layout.byte_strides[1],
                        from + j * format.unit_bytes() + i * size, size);
          }
        }
      }
    }
  }
}

DType PackedMatrix::dtype() const {
  return panels_->dtype;
}

Dims PackedMatrix::shape() const {
  return {panels_->depth, panels_->columns};
}

size_t PackedMatrix::byte_count() const {
  return panels_->data.size() + panels_->few_columns.size();
}

}  // namespace bandloom
