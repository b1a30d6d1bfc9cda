#include "cpu/resize/kernels/kernels.h"

#include <map>

#include "core/element.h"

namespace bandloom::detail {
namespace {

// To and from f64, which is too rare to earn vector code for every other type.
void convert_one_by_one(const RowJob& job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const auto* src = static_cast<const std::byte*>(job.src[row]);
    auto* dst = static_cast<std::byte*>(job.dst[row]);
    for (int64_t i = 0; i < job.length; ++i) {
      store_element(load_element(src + i * size_of(job.from), job.from), dst + i * size_of(job.to),
                    job.to);
    }
  }
}

ResizeKernels collect(Isa isa) {
  ResizeKernels kernels;
  for (auto& row : kernels.convert.items) row.items.fill(convert_one_by_one);
  for (const auto add :
       {add_blend_kernels, add_window_kernels, add_column_kernels, add_corners_kernels,
        add_bilinear_kernels, add_accumulate_kernels, add_long_filter_kernels,
        add_float_walk_kernels, add_byte_walk_kernels, add_overlapping_blend_kernels,
        add_byte_blend_kernels, add_byte_window_kernels, add_pillow_kernels, add_pick_kernels,
        add_stride_kernels, add_pixel_kernels}) {
    add(isa, kernels);
  }
  return kernels;
}

}  // namespace

const ResizeKernels& resize_kernels(Isa isa) {
  static const auto tables = [] {
    std::map<Isa, ResizeKernels> all;
    for (const Isa runnable : cpu_info().isas) all.emplace(runnable, collect(runnable));
    return all;
  }();
  return tables.at(isa);
}

}  // namespace bandloom::detail
