// Pictures of different sizes in one launch. Each slice of the grid has one picture, and takes its
// strips from a table.
#include "columns_first.h"
#include "families.h"
#include "rows_first.h"

namespace bandloom::gpu {
namespace {

// A warp takes whole rows of the canvas.
BANDLOOM_DEVICE void fill_margins(const BatchJob& job, const BatchImage& image, int64_t canvas) {
  if (image.rows.count == job.height && image.columns.count == job.width) return;
  constexpr int kWarps = kThreads / kWarp;
  for (int y = block_index() * kWarps + thread_index() / kWarp; y < job.height;
       y += block_count() * kWarps) {
    const bool is_covered = y >= image.rows.first && y < image.rows.first + image.rows.count;
    const Span gap = is_covered ? image.columns : Span{0, 0};
    for (int channel = 0; channel < job.channels; ++channel) {
      const float value = load_global(job.fill.in(job.at.tables) + channel);
      const int64_t row = canvas + y * job.out.y + channel * job.out.channel;
      for (int i = thread_index() % kWarp; i < job.width - gap.count; i += kWarp) {
        store_one(job.to, job.at.out, row + (i < gap.first ? i : i + gap.count) * job.out.x, value);
      }
    }
  }
}

template <class Sum>
BANDLOOM_KERNEL(kThreads, 2)
void resize_batch(BANDLOOM_JOB BatchJob job) {
  using Chunk = Pack<uint32_t, 4>;
  const auto* const described = job.images.in(job.at.tables) + slice_index();
  if (thread_index() < static_cast<int>(sizeof(BatchImage) / sizeof(Chunk))) {
    store_shared(reinterpret_cast<Chunk*>(shared_memory()) + thread_index(),
                 load_global(reinterpret_cast<const Chunk*>(described) + thread_index()));
  }
  sync_block();
  const auto& image = *reinterpret_cast<const BatchImage*>(shared_memory());
  const int64_t canvas = slice_index() * job.image_stride;
  fill_margins(job, image, canvas);
  if (block_index() >= image.blocks) return;

  Strip strip(image.strips, {job.pixels[slice_index()], job.at.out, job.at.tables + image.tables},
              block_index());
  strip.move_by({0, canvas + image.rows.first * job.out.y + image.columns.first * job.out.x});
  std::byte* const rows = shared_memory() + sizeof(BatchImage);
  if (image.strips.columns_first) {
    resize_columns_first<uint8_t, Sum>(strip, rows);
  } else {
    RowsFirst<uint8_t, Sum>(strip, rows).walk_down();
  }
}

}  // namespace

Kernel<BatchJob> kernel_for(const BatchJob& job) {
  return job.as_pillow ? &resize_batch<int> : &resize_batch<float>;
}

}  // namespace bandloom::gpu
