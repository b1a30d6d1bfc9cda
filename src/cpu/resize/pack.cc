#include "cpu/resize/pack.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "core/memory_limit.h"

namespace bandloom::detail {
namespace {

template <class T>
T* allocate_zeros(Buffer& buffer, int64_t count) {
  buffer = Buffer(count * sizeof(T));
  std::memset(buffer.data(), 0, buffer.size());
  return reinterpret_cast<T*>(buffer.data());
}

int16_t* allocate_shorts(Buffer& buffer, const Band& band) {
  return allocate_zeros<int16_t>(buffer, std::ssize(band.weights) + band.out_size());
}

// Calls `take(tap, weight)`. Each weight is the step between two rounded running sums.
template <class Take>
void quantise(std::span<const double> weights, int bits, const Take& take) {
  const double unit = std::ldexp(1.0, bits);
  double sum = 0;
  int64_t given = 0;
  for (int64_t tap = 0; tap < std::ssize(weights); ++tap) {
    sum += weights[tap];
    const int64_t due = std::llrint(sum * unit);
    take(tap, static_cast<int16_t>(due - given));
    given = due;
  }
}

class WeightErrors {
 public:
  void add(double error) { (error < 0 ? under_ : over_) += std::abs(error); }
  /// At worst the taps that err one way are white, and the others black.
  double in_levels() const { return 255 * std::max(under_, over_); }
  double on_white() const { return 255 * std::abs(over_ - under_); }

 private:
  double under_ = 0;
  double over_ = 0;
};

struct Pair {
  std::array<int16_t, 2> shorts{};
  std::array<int8_t, 2> bytes{};
};

// `convert(weights, pair)` gives the integers of each two taps.
template <class Convert>
PackedBand pack_pairs(const Band& band, const Convert& convert) {
  PackedBand packed;
  int16_t* const shorts = allocate_shorts(packed.weights, band);
  int16_t* const bytes = allocate_shorts(packed.byte_weights, band);
  for (int64_t i = 0; i < band.out_size(); ++i) {
    const std::span<const double> weights = band.weights_of(band.taps[i]);
    for (size_t tap = 0; tap < weights.size(); tap += 2) {
      Pair pair;
      convert({weights[tap], tap + 1 < weights.size() ? weights[tap + 1] : 0}, pair);
      for (size_t half = 0; half < 2; ++half) {
        const int64_t at = band.taps[i].offset + i + tap + half;
        shorts[at] = pair.shorts[half];
        std::memcpy(bytes + at, pair.bytes.data(), sizeof(pair.bytes));
      }
    }
  }
  return packed;
}

// Two whole numbers of which the first is about `share` of their sum. The sum is from 64 to 127, so
// that 255 times it fits 16 bits.
std::array<int8_t, 2> nearest_ratio(double share) {
  constexpr int kSteps = 8192;
  static const auto kTable = [] {
    std::array<std::array<int8_t, 2>, kSteps + 1> table{};
    std::vector<double> errors(kSteps + 1, HUGE_VAL);
    for (int sum = 127; sum >= 64; --sum) {
      for (int step = 0; step <= kSteps; ++step) {
        const int first = (step * sum + kSteps / 2) / kSteps;
        const double error = std::abs(first * kSteps - step * sum) * (1.0 / sum);
        if (error >= errors[step]) continue;
        errors[step] = error;
        table[step] = {static_cast<int8_t>(first), static_cast<int8_t>(sum - first)};
      }
    }
    return table;
  }();
  return kTable[std::lrint(share * kSteps)];
}

}  // namespace

BandView PackedBand::view(const Band& band) const {
  int64_t last_start = 0;
  int64_t largest_setback = 0;
  for (const int64_t start : window_starts) {
    last_start = std::max(last_start, start);
    largest_setback = std::max(largest_setback, last_start - start);
  }
  return {.taps = band.taps.data(),
          .reach = band.reach.data(),
          .source = band.source.empty() ? nullptr : band.source.data(),
          .weights = weights.data(),
          .byte_weights = reinterpret_cast<const int16_t*>(byte_weights.data()),
          .weight_bits = weight_bits,
          .window_starts = window_starts.data(),
          .windows = windows.data(),
          .block_entries = block_entries.data(),
          .overlaps =
              std::ranges::adjacent_find(
                  band.reach, [](Range a, Range b) { return b.begin < a.end; }) != band.reach.end(),
          .positions_per_output = ceil_div(band.position_count(), band.out_size()),
          .steady = steady,
          .max_taps = band.max_taps,
          .last_start = last_start,
          .largest_setback = largest_setback};
}

size_t PackedBand::table_size() const {
  return weights.size() + byte_weights.size() + windows.size() +
         window_starts.capacity() * sizeof(int64_t) + block_entries.capacity() * sizeof(BlockEntry);
}

PackedBand pack_floats(const Band& band, DType sum) {
  PackedBand packed;
  const int64_t count = std::ssize(band.weights);
  if (sum == DType::f64) {
    std::ranges::copy(band.weights, allocate_zeros<double>(packed.weights, count));
  } else {
    std::ranges::transform(band.weights, allocate_zeros<float>(packed.weights, count),
                           [](double weight) { return static_cast<float>(weight); });
  }
  return packed;
}

double largest_gain(const Band& band) {
  double largest = 0;
  for (const Taps& output : band.taps) {
    double gain = 0;
    for (const double weight : band.weights_of(output)) gain += std::abs(weight);
    largest = std::max(largest, gain);
  }
  return largest;
}

int short_weight_bits(const Band& band) {
  double largest = 0;
  for (const double weight : band.weights) largest = std::max(largest, std::abs(weight));
  // A carried rounding error adds up to 1 to a weight.
  const double most = std::min(32766 / largest, 0x1p22 / largest_gain(band));
  return std::ilogb(std::min(most, 0x1p22));
}

PackedBand pack_shorts(const Band& band, int bits) {
  PackedBand packed{.weight_bits = bits};
  const double unit = std::ldexp(1.0, -bits);
  int16_t* const all = allocate_shorts(packed.weights, band);
  for (int64_t i = 0; i < band.out_size(); ++i) {
    int16_t* const weights = all + band.taps[i].offset + i;
    const std::span<const double> exact = band.weights_of(band.taps[i]);
    WeightErrors errors;
    quantise(exact, bits, [&](int64_t tap, int16_t weight) {
      weights[tap] = weight;
      errors.add(weight * unit - exact[tap]);
    });
    packed.largest_error = std::max(packed.largest_error, errors.in_levels());
  }
  return packed;
}

PackedBand pack_pillow(const Band& band) {
  return pack_pairs(band, [](std::array<double, 2> weights, Pair& pair) {
    for (size_t i = 0; i < 2; ++i) {
      const auto fixed = static_cast<int64_t>(weights[i] * (1 << kPillowWeightBits) +
                                              std::copysign(0.5, weights[i]));
      pair.shorts[i] = static_cast<int16_t>(fixed);
      pair.bytes[i] = static_cast<int8_t>((fixed - pair.shorts[i]) >> 16);
    }
  });
}

PackedBand pack_ratios(const Band& band, int kept_bits) {
  constexpr double kOne = 1 << (15 + kShortRowBits);
  PackedBand packed = pack_pairs(band, [](std::array<double, 2> weights, Pair& pair) {
    const double total = std::abs(weights[0]) + std::abs(weights[1]);
    if (!(total > 0)) return;
    const auto parts = nearest_ratio(std::abs(weights[0]) / total);
    pair.shorts.fill(
        static_cast<int16_t>(std::min(total * kOne / (parts[0] + parts[1]) + 0.5, 32767.0)));
    for (size_t i = 0; i < 2; ++i)
      pair.bytes[i] = static_cast<int8_t>(weights[i] < 0 ? -parts[i] : parts[i]);
  });
  packed.weight_bits = kept_bits;
  const auto* const factors = reinterpret_cast<const int16_t*>(packed.weights.data());
  const auto* const ratios = reinterpret_cast<const int8_t*>(packed.byte_weights.data());
  for (int64_t i = 0; i < band.out_size(); ++i) {
    const Taps& output = band.taps[i];
    WeightErrors errors;
    for (int64_t tap = 0; tap < output.count; ++tap) {
      const int64_t at = output.offset + i + tap;
      errors.add(factors[at] * ratios[2 * at + tap % 2] / kOne - band.weights[output.offset + tap]);
    }
    packed.largest_error = std::max(packed.largest_error, errors.in_levels());
    packed.constant_error = std::max(packed.constant_error, errors.on_white());
  }
  return packed;
}

WindowPacker::WindowPacker(const Band& band, int64_t channels, int64_t taps)
    : band_(band), channels_(channels), taps_(taps) {
  check_fits_in_memory(static_cast<double>(band.out_size() * channels) * sizeof(int64_t),
                       "the filter's table");
  firsts_.reserve(band.out_size() * channels);
  for (const Taps& output : band.taps) {
    const int64_t first = padded_first(output) * channels;
    for (int64_t channel = 0; channel < channels; ++channel) firsts_.push_back(first + channel);
  }
}

int64_t WindowPacker::padded_first(const Taps& output) const {
  return std::min(output.first, std::max<int64_t>(band_.position_count() - taps_, 0));
}

Range WindowPacker::hull(int64_t first_element, int64_t lanes) const {
  const int64_t begin = std::min(first_element, elements() - 1);
  const auto [least, most] =
      std::ranges::minmax(std::span(firsts_).subspan(begin, std::min(lanes, elements() - begin)));
  return {least, most + 1};
}

// The last windows are moved back into the row, so that they need no partial loads.
std::vector<int64_t> WindowPacker::starts(int64_t lanes, int64_t per_window, int64_t loaded) const {
  const int64_t last = std::max<int64_t>(band_.position_count() * channels_ - loaded, 0);
  std::vector<int64_t> all(round_up(elements(), lanes) / per_window);
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    all[i] = std::min(hull(i * per_window, per_window).begin, last);
  }
  return all;
}

int64_t WindowPacker::spread(int64_t lanes) const {
  int64_t widest = 0;
  for (int64_t at = 0; at < elements(); at += lanes) {
    widest = std::max(widest, hull(at, lanes).size());
  }
  return widest;
}

template <class T, class Index>
PackedBand WindowPacker::floats_as(int64_t lanes, int64_t per_window, int64_t loaded) const {
  PackedBand packed;
  T* table = allocate_zeros<T>(packed.windows, round_up(elements(), lanes) * (taps_ + 1));
  packed.window_starts = starts(lanes, per_window, loaded);
  const Taps* output = band_.taps.data();
  int64_t channel = 0;
  for (int64_t at = 0; at < elements(); at += lanes, table += (taps_ + 1) * lanes) {
    const int64_t* const origins = &packed.window_starts[at / per_window];
    for (int64_t lane = 0; lane < std::min(lanes, elements() - at); ++lane) {
      const int64_t origin = origins[lane >> std::countr_zero(static_cast<uint64_t>(per_window))];
      reinterpret_cast<Index*>(table)[lane] = static_cast<Index>(firsts_[at + lane] - origin);
      int64_t row = 1 + output->first - padded_first(*output);
      for (const double weight : band_.weights_of(*output)) {
        table[row++ * lanes + lane] = static_cast<T>(weight);
      }
      if (++channel == channels_) {
        channel = 0;
        ++output;
      }
    }
  }
  return packed;
}

PackedBand WindowPacker::floats(DType sum, WindowShape shape) const {
  const int64_t per_window = shape.lanes / shape.starts;
  // A window of one output has no indices, so it cannot be moved back.
  const int64_t loaded = per_window == 1 ? 0 : shape.loaded(taps_, channels_);
  return sum == DType::f64 ? floats_as<double, int64_t>(shape.lanes, per_window, loaded)
                           : floats_as<float, int32_t>(shape.lanes, per_window, loaded);
}

PackedBand WindowPacker::bytes(int64_t vector_bytes, int64_t permute_bytes) const {
  constexpr uint8_t kZero = 0x80;
  const int64_t lanes = vector_bytes / 2;
  const int64_t per_window = permute_bytes / 2;
  const int64_t group_bytes = (taps_ + 2) * vector_bytes;
  PackedBand packed;
  auto* const table =
      allocate_zeros<uint8_t>(packed.windows, ceil_div(elements(), lanes) * group_bytes);
  packed.window_starts = starts(lanes, per_window, permute_bytes + (taps_ - 2) * channels_);
  for (int64_t element = 0; element < elements(); ++element) {
    const int64_t lane = element % lanes;
    uint8_t* const slot = table + element / lanes * group_bytes + lane / 4 % 2 * vector_bytes +
                          lane / 8 * 16 + lane % 4 * 4;
    const int64_t index = firsts_[element] - packed.window_starts[element / per_window];
    slot[0] = static_cast<uint8_t>(index);
    slot[2] = static_cast<uint8_t>(index + channels_);
    slot[1] = slot[3] = kZero;
    const Taps& output = band_.taps[element / channels_];
    quantise(band_.weights_of(output), kShortWeightBits, [&](int64_t tap, int16_t weight) {
      const int64_t padded = tap + output.first - padded_first(output);
      reinterpret_cast<int16_t*>(slot + (padded / 2 + 1) * 2 * vector_bytes)[padded % 2] = weight;
    });
  }
  return packed;
}

std::optional<PackedBand> WindowPacker::picks(int64_t lane_bytes, int64_t lanes,
                                              int64_t loaded) const {
  PackedBand packed;
  auto* const table =
      allocate_zeros<uint8_t>(packed.windows, round_up(elements(), lanes) * lane_bytes);
  packed.window_starts = starts(lanes, lanes, loaded);
  for (int64_t at = 0; at < elements(); at += lanes) {
    const int64_t origin = packed.window_starts[at / lanes];
    for (int64_t element = at; element < std::min(at + lanes, elements()); ++element) {
      // Every target is little-endian, and an index fits its low byte.
      table[element * lane_bytes] = static_cast<uint8_t>(firsts_[element] - origin);
    }
  }
  if (!std::ranges::is_sorted(packed.window_starts)) return std::nullopt;
  return packed;
}

}  // namespace bandloom::detail
