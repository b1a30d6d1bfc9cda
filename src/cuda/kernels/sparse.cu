// Sparse products. The tensor cores get weights that are read sparse and expanded in registers.
#include "ending.h"
#include "families.h"
#include "main_loop.h"

namespace bandloom::gpu {
namespace {

constexpr int kBandTiles = kBandRows / kMmaRows;

// Each warp copies the segments of its own band.
class Segments {
 public:
  BANDLOOM_DEVICE Segments(const TiledSparseProduct& job, const SparseTask& task, std::byte* stages)
      : job_(job),
        starts_(job.starts +
                (int64_t{task.shelf} * (kShelfRows / kBandRows) + warp_index()) * job.steps),
        stages_(stages + warp_index() * kSparseStages * job.segment_bytes),
        begin_(load_global(starts_ + task.first_step)),
        end_(load_global(starts_ + std::min(task.first_step + 1, job.steps))) {}

  /// Steps come in order. The next one's end is loaded early, since its copies depend on it.
  BANDLOOM_DEVICE void fetch(int step, int stage) {
    const std::byte* const from = job_.segments + int64_t{begin_} * 16;
    const auto size = static_cast<int>(end_ - begin_) * 16;
    begin_ = end_;
    end_ = load_global(starts_ + std::min(step + 2, job_.steps));
    BANDLOOM_UNROLL(1)
    for (int byte = lane_index() * 16; byte < size; byte += kWarp * 16)
      copy_async(segment(stage) + byte, from + byte, 16);
  }

 protected:
  BANDLOOM_DEVICE std::byte* segment(int stage) const {
    return stages_ + stage * job_.segment_bytes;
  }

 private:
  const TiledSparseProduct& job_;
  const uint32_t* starts_;
  std::byte* stages_;
  uint32_t begin_;
  uint32_t end_;
};

class MaskedBand : public Segments {
 public:
  using Fragments = DenseFragments<kBandTiles>;
  using Segments::Segments;

  BANDLOOM_DEVICE void load(int /*step*/, int stage, int half, Fragments& to) {
    if (half == 0) {
      masks_ =
          load_shared(reinterpret_cast<const Pack<uint32_t, 2>*>(segment(stage)) + lane_index());
      const int own = count_ones(masks_.at[0]) + count_ones(masks_.at[1]);
      int through = own;
      BANDLOOM_UNROLL(5)
      for (int distance = 1; distance < kWarp; distance *= 2) {
        const auto before = static_cast<int>(from_lane(through, lane_index() - distance));
        if (lane_index() >= distance) through += before;
      }
      next_ = reinterpret_cast<const uint16_t*>(segment(stage) + kMaskBytes) + through - own;
    }
    BANDLOOM_UNROLL(16)
    for (int word = 0; word < 16; ++word) {
      const uint32_t bits = masks_.at[half] >> 2 * word;
      const uint32_t low = (bits & 1) != 0 ? load_shared(next_++) : 0;
      const uint32_t high = (bits & 2) != 0 ? load_shared(next_++) : 0;
      to.words[word / 4 % kBandTiles][word / 4 / kBandTiles][word % 4] = low + high * 65536;
    }
  }

 private:
  Pack<uint32_t, 2> masks_{};
  const uint16_t* next_ = nullptr;
};

class TwoOfFourBand : public Segments {
 public:
  struct Fragments {
    static constexpr int kCount = kBandTiles;

    template <class T>
    BANDLOOM_DEVICE void multiply(float (&sums)[4], int tile, const uint32_t (&b)[2][4],
                                  int side) const {
      const uint32_t deep[4] = {b[0][side], b[0][side + 2], b[1][side], b[1][side + 2]};
      if constexpr (std::is_same_v<T, Half>) {
        multiply_sparse_halves(sums, values[tile].at, deep, metadata[tile]);
      } else {
        multiply_sparse_bfloats(sums, values[tile].at, deep, metadata[tile]);
      }
    }

    Pack<uint32_t, 4> values[kBandTiles];
    uint32_t metadata[kBandTiles];
  };
  using Segments::Segments;

  BANDLOOM_DEVICE void load(int /*step*/, int stage, int half, Fragments& to) const {
    const auto* const values = reinterpret_cast<const Pack<uint32_t, 4>*>(segment(stage));
    const auto* const metadata =
        reinterpret_cast<const uint32_t*>(segment(stage) + kCompressedBytes);
    BANDLOOM_UNROLL(2)
    for (int tile = 0; tile < kBandTiles; ++tile) {
      const int fragment = half * kBandTiles + tile;
      to.values[tile] = load_shared(values + fragment * kWarp + lane_index());
      to.metadata[tile] =
          load_shared(metadata + fragment * kWarp / 2 + metadata_word(lane_index()));
    }
  }
};

template <class Job, class Band, class T, int kColumns>
BANDLOOM_KERNEL(kProductThreads, 2)
void multiply_sparse_tiles(BANDLOOM_JOB Job job) {
  using X = DenseOperand<kColumns, kColumns / kMmaRows>;
  const Quotient place = job.column_tiles.divide(block_index());
  const SparseTask task = load_global(job.tasks + place.whole);
  const X x(job.x, job.x.data, place.rest * kColumns, 0, shared_memory());
  Band w(job, task, shared_memory() + kSparseStages * x.bytes());
  Sums<Band, X> sums = {};
  multiply_steps<T, kSparseStages>(w, x, task.first_step, task.end_step, job.x.depth, sums);
  const SumTile<kShelfRows, kColumns> result(job.output.order);
  result.put(warp_index() * kBandRows, 0, sums);
  result.store(job.output.ending, InMatrix{job.output,
                                           task.shelf * kShelfRows,
                                           place.rest * kColumns,
                                           {task.part * job.part_stride, 0}});
}

template <class Job, class Band>
Kernel<Job> tiled_kernel(const Job& job) {
  const auto of_type = [&]<class T>(T) {
    return job.tile_columns == 16 ? &multiply_sparse_tiles<Job, Band, T, 16>
                                  : &multiply_sparse_tiles<Job, Band, T, 64>;
  };
  return job.dtype == DType::f16 ? of_type(Half{}) : of_type(BFloat{});
}

template <class T>
BANDLOOM_KERNEL(kThreads, 4)
void multiply_sparse_rows(BANDLOOM_JOB SparseRowsJob job) {
  const Quotient place = job.column_tiles.divide(block_index());
  const RowTask task =
      load_global(job.tasks + int64_t{place.whole} * (kThreads / kWarp) + warp_index());
  const int column = place.rest * job.column_lanes + lane_index() % job.column_lanes;
  const T* const x = element_at<T>(job.x.data, std::min(column, job.x.size - 1) * job.x.stride);
  const int step = kWarp / job.column_lanes;
  float sum = 0;
  BANDLOOM_UNROLL(4)
  for (int i = task.begin + lane_index() / job.column_lanes; i < task.end; i += step) {
    const SparseEntry entry = load_global(job.entries + i);
    sum = fmaf(entry.value, widen(load_global(x + entry.column * job.x.depth_stride)), sum);
  }
  for (int distance = kWarp / 2; distance >= job.column_lanes; distance /= 2) {
    sum += bits_as<float>(from_lane(bits_as<uint32_t>(sum), lane_index() ^ distance));
  }
  float* const own = reinterpret_cast<float*>(shared_memory()) + thread_index();
  store_shared(own, sum);
  sync_block();
  if (task.parts == 0 || lane_index() >= job.column_lanes) return;
  for (int part = 1; part < task.parts; ++part) sum += load_shared(own + part * kWarp);
  finish_one(job.output.ending, InMatrix{job.output, 0, 0, {}}(task.row, column), sum);
}

}  // namespace

Kernel<SparseJob> kernel_for(const SparseJob& job) {
  return tiled_kernel<SparseJob, MaskedBand>(job);
}

Kernel<TwoOfFourJob> kernel_for(const TwoOfFourJob& job) {
  return tiled_kernel<TwoOfFourJob, TwoOfFourBand>(job);
}

Kernel<SparseRowsJob> kernel_for(const SparseRowsJob& job) {
  return with_float_type(job.dtype, []<class T>(T) { return &multiply_sparse_rows<T>; });
}

}  // namespace bandloom::gpu
