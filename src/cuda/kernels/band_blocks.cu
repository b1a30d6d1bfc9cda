// The pass along x on tensor cores, for wide bands: 16 input rows times a dense block of the band
// give 8 elements of 16 rows of the ring. The zero blocks are never visited. The next rows are
// copied to shared memory meanwhile.
#include "columns_first.h"
#include "contract/fragments.h"
#include "families.h"

namespace bandloom::gpu {
namespace {

template <class In, class Sum>
class BlockFilter {
 public:
  BANDLOOM_DEVICE BlockFilter(const BlockJob& job, const Strip& strip, const Ring<Sum>& ring)
      : job_(job),
        strip_(strip),
        ring_(ring),
        staged_(load_global(job.staged.in(job.at.tables) + strip.number_in_row)),
        input_(element_at<In>(job.at.in, strip.offsets.in + ring.top() * strip.filter.in.y)) {
    const int group = strip.number_in_row * (thread_count() / kWarp) + thread_index() / kWarp;
    if (group < job.groups) block_ = load_global(job.blocks.in(job.at.tables) + group);
    const FragmentOfB* const fragments =
        job.fragments.in(job.at.tables) + block_.fragments + lane();
    BANDLOOM_UNROLL(36)
    for (int i = 0; i < kMaxBlockSteps * kPieces; ++i) {
      weights_[i] = i < block_.steps * kPieces ? load_global(fragments + i * kWarp) : FragmentOfB{};
    }
    for (int chunk = 0; chunk < kBlockStages - 1; ++chunk) stage(chunk);
  }

  /// Rows come in chunks of 16.
  BANDLOOM_DEVICE void filter(int chunk) const {
    wait_for_copies<kBlockStages - 2>();
    sync_block();
    stage(chunk + kBlockStages - 1);

    const std::byte* const rows = stage_of(chunk);
    const std::byte* const own_row = rows + lane() % kMmaRows * job_.stage_pitch +
                                     lane() / kMmaRows * 16 + block_.first_byte - staged_.first;
    Product products[kPieces][4] = {};
    BANDLOOM_UNROLL(12)
    for (int step = 0; step < kMaxBlockSteps; ++step) {
      if (step >= block_.steps) continue;
      uint32_t pixels[4];
      load_matrices<false>(pixels, own_row + step * kMmaBytes);
      BANDLOOM_UNROLL(3)
      for (int piece = 0; piece < kPieces; ++piece) {
        multiply(products[piece], pixels, weights_[step * kPieces + piece]);
      }
    }

    BANDLOOM_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      const Cell cell = cell_of_sum(lane(), i);
      const Pixel pixel =
          strip_.strips.reads.pixel_of(thread_index() / kWarp * kMmaColumns + cell.column);
      if (!strip_.holds(pixel)) continue;
      Sum sum = joined(products, i);
      // A zero of the block would spread a NaN or an infinity to outputs that do not read it.
      if constexpr (!kOfBytes) {
        if (!(fabsf(sum) < INFINITY)) sum = sum_taps(rows + cell.row * job_.stage_pitch, pixel);
      }
      store_shared(ring_.row(chunk * kMmaRows + cell.row) + ring_.slot_of(pixel), sum);
    }
  }

 private:
  static constexpr bool kOfBytes = sizeof(In) == 1;
  static constexpr int kPieces =
      pieces_of_weight(std::is_same_v<In, Half> ? DType::f16 : DType::u8);
  using Product = std::conditional_t<kOfBytes, int, float>;

  static BANDLOOM_DEVICE int lane() { return thread_index() % kWarp; }

  BANDLOOM_DEVICE std::byte* stage_of(int chunk) const {
    return shared_memory() + job_.stages_at + chunk % kBlockStages * kMmaRows * job_.stage_pitch;
  }

  // A warp copies whole rows. Beyond the input there are zeros.
  BANDLOOM_DEVICE void stage(int chunk) const {
    const int count = chunk * kMmaRows < ring_.height() ? kMmaRows : 0;
    for (int row = thread_index() / kWarp; row < count; row += thread_count() / kWarp) {
      const int y = chunk * kMmaRows + row;
      const bool exists = y < ring_.height();
      const auto* const from =
          reinterpret_cast<const std::byte*>(input_ + (exists ? y : 0) * strip_.filter.in.y);
      std::byte* const to = stage_of(chunk) + row * job_.stage_pitch;
      const int left = exists ? job_.row_bytes - staged_.first : 0;
      if (is_aligned(from, 16)) {
        for (int byte = lane() * 16; byte < staged_.count; byte += kWarp * 16) {
          const int size = std::min(std::max(left - byte, 0), 16);
          copy_async(to + byte, from + (size > 0 ? staged_.first + byte : 0), size);
        }
      } else {
        BANDLOOM_UNROLL(4)
        for (int byte = lane() * sizeof(In); byte < staged_.count; byte += kWarp * sizeof(In)) {
          const auto* const element = reinterpret_cast<const In*>(from + staged_.first + byte);
          store_shared(reinterpret_cast<In*>(to + byte), byte < left ? load_global(element) : In{});
        }
      }
    }
    commit_copies();
  }

  static BANDLOOM_DEVICE void multiply(Product (&sums)[4], const uint32_t (&pixels)[4],
                                       FragmentOfB weights) {
    if constexpr (kOfBytes) {
      multiply_bytes(sums, pixels, weights.words[0], weights.words[1]);
    } else if constexpr (std::is_same_v<In, Half>) {
      multiply_halves(sums, pixels, weights.words[0], weights.words[1]);
    } else {
      multiply_bfloats(sums, pixels, weights.words[0], weights.words[1]);
    }
  }

  // The least piece comes first.
  BANDLOOM_DEVICE Sum joined(const Product (&products)[kPieces][4], int i) const {
    if constexpr (kOfBytes) {
      // The parts may wrap around, but their sum fits.
      const auto part = [&](int piece) {
        return static_cast<uint32_t>(products[piece][i]) << 8 * piece;
      };
      const auto sum = static_cast<int>(part(0) + part(1) + part(2));
      if constexpr (std::is_integral_v<Sum>) {
        return settled(sum + kEmptySum<Sum>);
      } else {
        return static_cast<float>(sum) * job_.unscale;
      }
    } else {
      float sum = products[0][i];
      BANDLOOM_UNROLL(2)
      for (int piece = 1; piece < kPieces; ++piece) sum += products[piece][i];
      return sum * job_.unscale;
    }
  }

  BANDLOOM_DEVICE float sum_taps(const std::byte* row, Pixel pixel) const {
    const TapsOf<float> taps(strip_.filter.x, job_.at.tables, strip_.columns.first + pixel.x);
    const In* const elements = reinterpret_cast<const In*>(row - staged_.first) + pixel.channel;
    float sum = 0;
    int x = taps.end();
    taps.for_each<1>(strip_.filter.x.tap_step, [&](float weight) {
      sum = add_tap(sum, weight, widen(load_shared(elements + --x * strip_.strips.depth)));
    });
    return sum;
  }

  const BlockJob& job_;
  const Strip& strip_;
  const Ring<Sum>& ring_;
  Span staged_;
  const In* input_;
  BandBlock block_{};
  FragmentOfB weights_[kMaxBlockSteps * kPieces];
};

template <class In, class Sum>
BANDLOOM_KERNEL(kMaxBlockWarps* kWarp, 1)
void resize_band_blocks(BANDLOOM_JOB BlockJob job) {
  Strip strip(job.strips, job.at, block_index());
  strip.move_by(job.planes.offsets_of(strip.plane));
  const Ring<Sum> ring(strip, shared_memory());
  const BlockFilter<In, Sum> blocks(job, strip, ring);
  ring.walk_down([&](int made, int needed) {
    for (; made < needed; made += kMmaRows) blocks.filter(made / kMmaRows);
    return made;
  });
}

}  // namespace

Kernel<BlockJob> kernel_for(const BlockJob& job) {
  const Filtering& filter = job.strips.filter;
  if (filter.as_pillow) return &resize_band_blocks<uint8_t, int>;
  if (filter.from == DType::u8) return &resize_band_blocks<uint8_t, float>;
  return filter.from == DType::f16 ? &resize_band_blocks<Half, float>
                                   : &resize_band_blocks<BFloat, float>;
}

}  // namespace bandloom::gpu
