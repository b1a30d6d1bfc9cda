// Cuts the band along x into dense blocks for the tensor cores.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include "core/element.h"
#include "cuda/kernels/contract/fragments.h"
#include "cuda/resize/strips.h"

namespace bandloom::gpu {
namespace {

// With fewer, a block is nearly all zeros, and an f16 weight's 22 bits would show in the tolerance.
constexpr int64_t kLeastBlockTaps = 8;
constexpr int64_t kWantedRingBytes = 24 << 10;

/// The band of a row's elements, in which interleaved channels keep to themselves.
class ElementBand {
 public:
  ElementBand(const Pass& pass, int64_t depth)
      : band_(*pass.x.band), dtype_(pass.from), depth_(depth) {
    for (int64_t first = 0; first < band_.out_size() * depth; first += kMmaColumns) {
      Range bytes;
      for_each_column(first, [&](int64_t /*column*/, const detail::Taps& taps, int64_t channel) {
        if (taps.count == 0) return;
        const int64_t begin = taps.first * depth + channel;
        bytes =
            detail::hull(bytes, {begin * size(), (begin + (taps.count - 1) * depth + 1) * size()});
      });
      // `ldmatrix` takes rows that start on 16 bytes.
      const int64_t start = bytes.begin & -16;
      blocks_.push_back(
          {static_cast<int>(start), static_cast<int>(ceil_div(bytes.end - start, kMmaBytes)), 0});
    }
  }

  const std::vector<BandBlock>& blocks() const { return blocks_; }

  /// The bytes of a row that each strip of `warps` groups reads.
  std::vector<Span> staged(int64_t warps) const {
    std::vector<Span> spans;
    for (int64_t first = 0; first < std::ssize(blocks_); first += warps) {
      Range bytes;
      for (int64_t i = first; i < std::min(first + warps, std::ssize(blocks_)); ++i) {
        bytes = detail::hull(
            bytes, {blocks_[i].first_byte, blocks_[i].first_byte + blocks_[i].steps * kMmaBytes});
      }
      spans.push_back({static_cast<int>(bytes.begin), static_cast<int>(bytes.size())});
    }
    return spans;
  }

  void add_tables(BlockJob& job, Tables& tables) const {
    // An f16 weight is scaled up, so that its second piece is no subnormal.
    const int scale_bits = dtype_ == DType::u8 ? kFixedBits : dtype_ == DType::f16 ? 14 : 0;
    std::vector<BandBlock> blocks = blocks_;
    std::vector<FragmentOfB> fragments;
    // At a whole ratio, most blocks are the same.
    std::map<std::string, int> known;
    for (int64_t group = 0; group < std::ssize(blocks); ++group) {
      const std::vector<FragmentOfB> own = fragments_of(group, scale_bits);
      const auto [place, is_new] = known.emplace(
          std::string(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(FragmentOfB)),
          static_cast<int>(fragments.size()));
      if (is_new) fragments.insert(fragments.end(), own.begin(), own.end());
      check_table_size(static_cast<double>(fragments.size() * sizeof(FragmentOfB)));
      blocks[group].fragments = place->second;
    }
    job.blocks = tables.add(blocks);
    job.fragments = tables.add(fragments);
    job.groups = static_cast<int>(blocks.size());
    job.unscale = std::ldexp(1.0F, -scale_bits);
  }

 private:
  int64_t size() const { return size_of(dtype_); }

  template <class Visit>
  void for_each_column(int64_t first, const Visit& visit) const {
    for (int64_t i = first; i < std::min(first + kMmaColumns, band_.out_size() * depth_); ++i) {
      visit(i - first, band_.taps[i / depth_], i % depth_);
    }
  }

  // Stores the pieces of a weight, the least first, `step` bytes apart.
  void split(double weight, int scale_bits, std::byte* least, int64_t step) const {
    const int pieces = pieces_of_weight(dtype_);
    if (dtype_ == DType::u8) {
      // Digits from -128 to 127, since the tensor cores take them as signed.
      for (int piece = 0, rest = fixed_weight(weight); piece < pieces;
           ++piece, rest = (rest + 128) >> 8) {
        least[piece * step] = static_cast<std::byte>(rest);
      }
      return;
    }
    double rest = std::ldexp(weight, scale_bits);
    for (int piece = pieces - 1; piece >= 0; --piece) {
      detail::store_element(rest, least + piece * step, dtype_);
      rest -= detail::load_element(least + piece * step, dtype_);
    }
  }

  std::vector<FragmentOfB> fragments_of(int64_t group, int scale_bits) const {
    const BandBlock& block = blocks_[group];
    const int64_t pieces = pieces_of_weight(dtype_);
    const int64_t column_bytes = block.steps * kMmaBytes;
    std::vector<std::byte> dense(pieces * kMmaColumns * column_bytes);  // [piece][column][byte]
    for_each_column(group * kMmaColumns, [&](int64_t column, const detail::Taps& taps,
                                             int64_t channel) {
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const int64_t byte = ((taps.first + tap) * depth_ + channel) * size() - block.first_byte;
        split(band_.weights[taps.offset + tap], scale_bits, &dense[column * column_bytes + byte],
              kMmaColumns * column_bytes);
      }
    });
    std::vector<FragmentOfB> fragments(block.steps * pieces * kWarp);
    for (int64_t i = 0; i < std::ssize(fragments); ++i) {
      const int64_t piece = i / kWarp % pieces;
      const int64_t step = i / kWarp / pieces;
      for (int word = 0; word < 2; ++word) {
        const Cell cell = cell_of_b(static_cast<int>(i % kWarp), word);
        std::memcpy(&fragments[i].words[word],
                    &dense[(piece * kMmaColumns + cell.column) * column_bytes + step * kMmaBytes +
                           cell.row * 4],
                    4);
      }
    }
    return fragments;
  }

  const Band& band_;
  DType dtype_;
  int64_t depth_;
  std::vector<BandBlock> blocks_;
};

// Bytes in 22 bits then fit a sum of 32, and a scaled weight fits f16.
bool has_small_weights(const Band& band) {
  return std::ranges::all_of(band.taps, [&](const detail::Taps& taps) {
    double total = 0;
    for (const double weight : band.weights_of(taps)) total += std::abs(weight);
    return total < 1.9;
  });
}

bool suits_tensor_cores(const Pass& pass) {
  const Arithmetic& sums = *pass.arithmetic;
  const bool has_type = detail::is_half(pass.from) ||
                        (pass.from == DType::u8 && (sums.as_pillow || sums.allows_fixed_point));
  return has_type && pass.x.band != nullptr && pass.y.band != nullptr && !pass.maps_positions() &&
         pass.allows_first(pass.x) && pass.x.band->max_taps >= kLeastBlockTaps &&
         pass.y.band->max_taps <= 256 && pass.x.inputs() < kMaxCount / 8 &&
         has_small_weights(*pass.x.band);
}

struct BlockPlan {
  StripPlan plan;
  int stage_pitch = 0;
  int ring_bytes = 0;
};

std::optional<BlockPlan> plan_blocks(const Pass& pass, const ElementBand& band, int64_t depth,
                                     int64_t warps, const DeviceFacts& gpu) {
  BlockPlan blocks;
  StripPlan& plan = blocks.plan;
  if (!lay_out_ring(pass, warps * kMmaColumns / depth, depth, kMmaRows, kWantedRingBytes,
                    plan.strips))
    return {};
  plan.strips.reads = {Divisor(depth), true, false};
  // With these pitches, the eight rows of a fragment start on different banks.
  plan.strips.pitch |= 4;
  blocks.stage_pitch = std::ranges::max(band.staged(warps), {}, &Span::count).count | 16;
  const int64_t ring_bytes =
      (plan.strips.ring_mask + int64_t{1}) * plan.strips.pitch * int64_t{sizeof(float)};
  const int64_t bytes = ring_bytes + int64_t{kBlockStages} * kMmaRows * blocks.stage_pitch;
  if (bytes > gpu.shared_bytes) return {};
  blocks.ring_bytes = static_cast<int>(ring_bytes);
  plan.grid = {.threads = static_cast<uint32_t>(warps * kWarp),
               .shared_bytes = static_cast<uint32_t>(bytes)};

  const double threads = plan.grid.threads;
  const size_t middle = band.blocks().size() / 2;
  const double steps = band.blocks()[middle].steps;
  const double products = steps * pieces_of_weight(pass.from);
  const bool copies_async = pass.in().y * size_of(pass.from) % 16 == 0;
  const double copies =
      blocks.stage_pitch / (copies_async ? 16.0 : static_cast<double>(size_of(pass.from)));
  StripWork work = ring_work(pass, plan.strips, threads);
  // A product holds its tensor core for the time of about eight instructions.
  work.per_input_row.instructions =
      threads * (150 + 3 * steps + 8 * products) / kMmaRows + 12 * copies;
  work.per_input_row.wavefronts =
      static_cast<double>(warps) * (4 * steps + 8) / kMmaRows + copies / (copies_async ? 4 : 16);
  work.per_input_row.latency = (kMissLatency / 2 + kHitLatency * (2 + steps)) / kMmaRows +
                               (copies_async ? 0 : kMissLatency * copies / threads / 4);
  work.once.bytes += threads * products * sizeof(FragmentOfB) / 2;
  work.once.latency += kMissLatency;
  work.once.most_resident = std::floor(65536 / (160 * threads));
  choose_height(pass, work, gpu, 1, plan);
  return blocks;
}

}  // namespace

std::optional<Route> route_by_band_blocks(const Pass& pass, const DeviceFacts& gpu) {
  const int64_t depth = pass.in().x == 1 ? 1 : pass.channels.size;
  if (!suits_tensor_cores(pass) || depth > 4 || pass.in().x != depth ||
      (depth > 1 && pass.in().channel != 1))
    return {};
  const ElementBand band(pass, depth);
  if (std::ranges::max(band.blocks(), {}, &BandBlock::steps).steps > kMaxBlockSteps) return {};

  std::optional<BlockPlan> best;
  for (const int64_t warps : {3, 4, 6, 8, kMaxBlockWarps}) {
    if (warps * kMmaColumns % (depth * kQuad) != 0) continue;
    const std::optional<BlockPlan> plan = plan_blocks(pass, band, depth, warps, gpu);
    if (plan && (!best || plan->plan.cost < best->plan.cost)) best = plan;
  }
  if (!best) return {};
  return Route{
      "tensor cores", best->plan.cost.cycles, [=](Program& program, const Choices& choices) {
        StripPlan plan = best->plan;
        set_height(pass, choices.size("strip height", plan.strips.height, 1, pass.y.outputs), plan);
        BlockJob job;
        job.strips = plan.strips;
        job.strips.filter = pass.filtering(program.tables(), true);
        job.planes = planes_of(pass.planes);
        band.add_tables(job, program.tables());
        job.staged = program.tables().add(band.staged(plan.grid.threads / kWarp));
        job.row_bytes = static_cast<int>(pass.x.inputs() * depth * size_of(pass.from));
        job.stage_pitch = best->stage_pitch;
        job.stages_at = best->ring_bytes;
        program.add(job, plan.grid, pass.result_bytes,
                    concat("tensor cores, band blocks: ", describe(plan.strips)));
      }};
}

}  // namespace bandloom::gpu
