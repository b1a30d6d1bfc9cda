// The nearest filters, as copies of bits. A thread finds its columns once, for a run of rows.
#include "elements.h"
#include "families.h"
#include "spread.h"

namespace bandloom::gpu {
namespace {

template <class Unit>
BANDLOOM_KERNEL(kThreads, 4)
void resize_by_picking(BANDLOOM_JOB PickJob job) {
  constexpr int kCount = picked_units(sizeof(Unit));
  using Units = Pack<Unit, kCount>;
  const Share share(job.spread, job.rows);
  if (!share.exists) return;
  const auto source = [&](Table<int> table, int output) {
    return table.exists() ? load_global(table.in(job.at.tables) + output) : output;
  };

  int64_t reads[kCount];
  int64_t writes[kCount];
  bool is_inside[kCount];
  bool is_read[kCount];
  BANDLOOM_UNROLL(4)
  for (int i = 0; i < kCount; ++i) {
    const int unit =
        job.packs ? share.column * kCount + i : share.column + i * job.spread.columns.value();
    is_inside[i] = unit < job.row_units;
    const Quotient pixel = job.depth.divide(is_inside[i] ? unit : 0);
    const int x = source(job.x, pixel.whole);
    is_read[i] = is_inside[i] && x >= 0;
    reads[i] = share.offsets.in + x * job.in.x + pixel.rest;
    writes[i] = share.offsets.out + pixel.whole * job.out.x + pixel.rest;
  }

  const Unit fill = bits_as<Pack<Unit, 16 / sizeof(Unit)>>(job.fill).at[0];
  BANDLOOM_UNROLL(4)
  for (int y = share.first_row; y < share.end_row; ++y) {
    const int row = source(job.y, y);
    const Unit* const from = element_at<Unit>(job.at.in, row * job.in.y);
    Unit* const to = element_at<Unit>(job.at.out, y * job.out.y);
    Units units;
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kCount; ++i) {
      units.at[i] = row >= 0 && is_read[i] ? load_global(from + reads[i]) : fill;
    }
    if (job.packs) {
      store_global(reinterpret_cast<Units*>(to + writes[0]), units);
      continue;
    }
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kCount; ++i) {
      if (is_inside[i]) store_global(to + writes[i], units.at[i]);
    }
  }
}

}  // namespace

Kernel<PickJob> kernel_for(const PickJob& job) {
  switch (job.unit) {
    case 1:
      return &resize_by_picking<uint8_t>;
    case 2:
      return &resize_by_picking<uint16_t>;
    case 4:
      return &resize_by_picking<uint32_t>;
    case 8:
      return &resize_by_picking<Pack<uint32_t, 2>>;
    default:
      return &resize_by_picking<Pack<uint32_t, 4>>;
  }
}

}  // namespace bandloom::gpu
