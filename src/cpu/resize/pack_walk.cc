#include "cpu/resize/pack_walk.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <unordered_map>
#include <utility>

#include "core/arithmetic.h"

namespace bandloom::detail {
namespace {

// Finds the band's period, by keeping each distinct entry once.
class EntryTable {
 public:
  explicit EntryTable(int64_t entry_bytes) : next_(entry_bytes, '\0') {}

  /// Of the entry that is being filled, which starts as zeros.
  template <class T>
  void set(int64_t index, T value) {
    std::memcpy(next_.data() + index * sizeof(T), &value, sizeof(T));
  }

  void add_block(bool is_padded) {
    const auto offset = static_cast<uint32_t>(offsets_.size() * next_.size());
    blocks_.push_back({offsets_.try_emplace(next_, offset).first->second, is_padded});
    std::ranges::fill(next_, '\0');
  }

  PackedBand finish(std::vector<int64_t> starts) && {
    PackedBand packed{.window_starts = std::move(starts),
                      .windows = Buffer(offsets_.size() * next_.size()),
                      .block_entries = std::move(blocks_)};
    for (const auto& [entry, offset] : offsets_) {
      std::memcpy(packed.windows.data() + offset, entry.data(), entry.size());
    }
    return packed;
  }

 private:
  std::string next_;
  std::unordered_map<std::string, uint32_t> offsets_;
  std::vector<BlockEntry> blocks_;
};

// An output's weights on the positions from `first` on.
std::array<double, kMostWalkTaps> padded_weights(const Band& band, const Taps& output,
                                                 int64_t first) {
  std::array<double, kMostWalkTaps> weights{};
  std::ranges::copy(band.weights_of(output), weights.begin() + (output.first - first));
  return weights;
}

// On AVX2 this is both a lane's index and the shuffle of bytes that widens that bf16.
uint32_t widening_index(uint32_t index) {
  return (2 * index + 1) << 24 | 2 * index << 16 | 0x8080 | index;
}

// Where each vector's windows start, and how many of its lanes read the first.
struct WindowCover {
  std::vector<int64_t> starts;
  std::vector<int64_t> in_first;
};

// `room` bounds the first taps in a window, and `last` its start.
std::optional<WindowCover> cover(const WindowPacker& packer, int64_t lanes, int64_t windows,
                                 int64_t room, int64_t last) {
  WindowCover all;
  for (int64_t at = 0; at < round_up(packer.elements(), kBlockVectors * lanes); at += lanes) {
    // AVX2 takes each half of a vector from its own window.
    int64_t split = windows == 2 && lanes == 8 ? lanes / 2 : lanes;
    while (windows == 2 && lanes != 8 && split > 1 && packer.hull(at, split).size() > room) --split;
    all.in_first.push_back(split);
    for (int64_t window = 0; window < windows; ++window) {
      const Range firsts = window == 0 || split == lanes ? packer.hull(at, split)
                                                         : packer.hull(at + split, lanes - split);
      if (firsts.size() > room) return {};
      all.starts.push_back(std::min(firsts.begin, last));
    }
  }
  return all;
}

// The longest run of blocks in which each vector is the one before, moved by a constant step.
Range steady_blocks(const PackedBand& packed, int64_t vector_entry_bytes) {
  const std::vector<BlockEntry>& entries = packed.block_entries;
  Range longest;
  Range run;
  for (int64_t block = 0; block < std::ssize(entries); block = std::max(block + 1, run.end)) {
    run = {block, block};
    const BlockEntry first = entries[run.begin];
    const std::byte* const entry = packed.windows.data() + first.offset;
    if (first.is_padded || std::memcmp(entry, entry + vector_entry_bytes, vector_entry_bytes) != 0)
      continue;
    const int64_t* const from = &packed.window_starts[run.begin * kBlockVectors];
    const auto is_in_step = [&](int64_t vector) {
      return from[vector] == from[0] + vector * (from[1] - from[0]);
    };
    while (run.end < std::ssize(entries) && entries[run.end].offset == first.offset &&
           is_in_step(run.size() * kBlockVectors) && is_in_step(run.size() * kBlockVectors + 1)) {
      ++run.end;
    }
    if (run.size() > longest.size()) longest = run;
  }
  return longest;
}

std::optional<PackedBand> pack_float_windows(const WalkProblem& problem, Reading reading) {
  const auto& [kernels, band, channels, taps, stored] = problem;
  const int64_t lanes = kernels.vector_bytes / size_of(DType::f32);
  const int64_t windows = vectors_of(reading);
  const int64_t indices = slides(reading) ? 1 : taps;
  const WindowPacker packer(band, channels, taps);
  const int64_t last = (band.position_count() - (taps - indices)) * channels - lanes;
  std::optional<WindowCover> covered =
      cover(packer, lanes, windows, lanes - (indices - 1) * channels, std::max<int64_t>(last, 0));
  if (!covered) return {};
  const bool widens = stored == DType::bf16 && lanes == 8;
  const int64_t vector_entry_bytes = (indices + taps) * kernels.vector_bytes;
  EntryTable table(kBlockVectors * vector_entry_bytes);
  for (int64_t block = 0; block < packer.elements(); block += kBlockVectors * lanes) {
    bool is_padded = false;
    for (int64_t at = block; at < std::min(block + kBlockVectors * lanes, packer.elements());
         ++at) {
      const Taps& output = band.taps[at / channels];
      const auto weights = padded_weights(band, output, packer.padded_first(output));
      const int64_t slot = (at - block) / lanes * (indices + taps) * lanes + at % lanes;
      const int64_t window = at % lanes < covered->in_first[at / lanes] ? 0 : 1;
      const int64_t first = packer.first_of(at) - covered->starts[at / lanes * windows + window] +
                            (lanes == 8 ? 0 : window * lanes);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const auto index = static_cast<uint32_t>(first + tap * channels);
        if (tap < indices) table.set(slot + tap * lanes, widens ? widening_index(index) : index);
        table.set(slot + (indices + tap) * lanes, static_cast<float>(weights[tap]));
        is_padded |= static_cast<float>(weights[tap]) == 0;
      }
    }
    table.add_block(is_padded);
  }
  PackedBand packed = std::move(table).finish(std::move(covered->starts));
  if (reading == Reading::one_fixed) packed.steady = steady_blocks(packed, vector_entry_bytes);
  return packed;
}

std::optional<PackedBand> pack_strided(const WalkProblem& problem, int64_t stride) {
  const auto& [kernels, band, channels, taps, stored] = problem;
  const int64_t lanes = kernels.vector_bytes / size_of(DType::f32);
  const int64_t per_block = kBlockVectors * lanes;
  const int64_t outputs = band.out_size();
  const Taps& middle = band.taps[outputs / 2];
  if (channels != 1 || middle.count != taps) return {};
  const auto usual = padded_weights(band, middle, middle.first);
  if (std::ranges::count(usual, 0.0) != kMostWalkTaps - taps) return {};
  const int64_t origin = middle.first - outputs / 2 * stride;
  EntryTable table(kBlockVectors * taps * kernels.vector_bytes);
  std::vector<int64_t> starts;
  Range steady;
  for (int64_t block = 0; block * per_block < outputs; ++block) {
    int64_t alike = 0;
    for (int64_t lane = 0; lane < per_block; ++lane) {
      const int64_t at = block * per_block + lane;
      const int64_t first = origin + at * stride;
      if (lane % lanes == 0) starts.push_back(first);
      if (at >= outputs) continue;
      const Taps& output = band.taps[at];
      if (output.first < first || output.first + output.count > first + taps) return {};
      const auto weights = padded_weights(band, output, first);
      alike += weights == usual ? 1 : 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        table.set((lane / lanes * taps + tap) * lanes + lane % lanes,
                  static_cast<float>(weights[tap]));
      }
    }
    table.add_block(alike < per_block);
    if (alike < per_block) continue;
    if (steady.size() == 0) steady = {block, block};
    if (steady.end++ != block) return {};
  }
  // The ends are slow.
  if (2 * steady.size() * per_block < outputs) return {};
  PackedBand packed = std::move(table).finish(std::move(starts));
  packed.steady = steady;
  return packed;
}

struct ByteWeights {
  std::array<int8_t, kMostWalkTaps> coarse{};
  std::array<int8_t, kMostWalkTaps> fine{};
};

// Each weight is the step between two rounded running sums. Empty if a sum of bytes could overflow.
std::optional<ByteWeights> split_weights(const std::array<double, kMostWalkTaps>& weights) {
  ByteWeights split;
  double sum = 0;
  std::array<int64_t, 2> given{};
  std::array<std::array<int64_t, 2>, 2> gains{};  // [is fine][is negative]
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    sum += weights[tap];
    const int64_t whole = std::llrint(sum * (1 << (kShortRowBits + kFineWeightBits)));
    const int64_t coarse = (whole + (1 << (kFineWeightBits - 1))) >> kFineWeightBits;
    const std::array due{coarse, whole - (coarse << kFineWeightBits)};
    for (size_t part = 0; part < 2; ++part) {
      const int64_t step = due[part] - given[part];
      int64_t& gain = gains[part][step < 0 ? 1 : 0];
      gain += std::abs(step);
      if (std::abs(step) > 127 || gain > 128) return {};
      (part == 0 ? split.coarse : split.fine)[tap] = static_cast<int8_t>(step);
    }
    given = due;
  }
  return split;
}

std::optional<PackedBand> pack_byte_windows(const WalkProblem& problem, int64_t parts) {
  constexpr uint8_t kNone = 0x80;
  const auto& [kernels, band, channels, taps, stored] = problem;
  const int64_t bytes = kernels.vector_bytes;
  const int64_t part_bytes = kernels.permute_bytes;
  const int64_t lanes = bytes / 2;
  const WindowPacker packer(band, channels, taps);
  if (packer.spread(part_bytes / 2) + channels > parts * part_bytes) return {};
  std::vector<int64_t> starts = packer.starts(kBlockVectors * lanes, part_bytes / 2,
                                              parts * part_bytes + (taps - 2) * channels);
  // A permute of 64 bytes takes both parts at once.
  const int64_t reach = part_bytes == 64 ? parts * part_bytes : part_bytes;
  EntryTable table(kBlockVectors * (parts + taps) * bytes);
  const int64_t elements = band.out_size() * channels;
  std::optional<ByteWeights> weights;
  bool is_fine = false;
  for (int64_t at = 0; at < elements; ++at) {
    if (at % channels == 0) {
      const Taps& output = band.taps[at / channels];
      weights = split_weights(padded_weights(band, output, packer.padded_first(output)));
    }
    if (!weights) return {};
    is_fine |= weights->fine != ByteWeights().fine;
    const int64_t slot = at / lanes % kBlockVectors * (parts + taps) * bytes + at % lanes * 2;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t index = packer.first_of(at) + tap * channels - starts[2 * at / part_bytes];
      for (int64_t part = 0; tap < 2 && part < parts; ++part) {
        table.set<uint8_t>(slot + part * bytes + tap,
                           index / reach == part ? index % reach : kNone);
      }
      const int64_t of_pair = slot + (parts + tap / 2 * 2) * bytes + tap % 2;
      table.set(of_pair, weights->coarse[tap]);
      table.set(of_pair + bytes, weights->fine[tap]);
    }
    if ((at + 1) % (kBlockVectors * lanes) == 0 || at + 1 == elements) table.add_block(false);
  }
  PackedBand packed = std::move(table).finish(std::move(starts));
  packed.weight_bits = kShortRowBits + (is_fine ? kFineWeightBits : 0);
  return packed;
}

}  // namespace

std::optional<PackedBand> pack_walk(const WalkProblem& problem, Reading reading) {
  // An entry's offset has 32 bits.
  constexpr int64_t kMostElements = 1 << 24;
  if (problem.band.out_size() * problem.channels > kMostElements) return {};
  if (problem.stored == DType::u8) return pack_byte_windows(problem, vectors_of(reading));
  if (is_strided(reading)) return pack_strided(problem, vectors_of(reading));
  return pack_float_windows(problem, reading);
}

}  // namespace bandloom::detail
