#include "resize/pack.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"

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

}  // namespace

BandView PackedBand::view(const Band& band) const {
  return {.taps = band.taps.data(),
          .reach = band.reach.data(),
          .source = band.source.empty() ? nullptr : band.source.data(),
          .weights = weights.data(),
          .high_weights = reinterpret_cast<const int16_t*>(high_weights.data()),
          .weight_bits = weight_bits,
          .window_starts = window_starts.data(),
          .windows = windows.data(),
          .max_taps = band.max_taps};
}

size_t PackedBand::table_size() const {
  return weights.size() + high_weights.size() + windows.size() +
         window_starts.capacity() * sizeof(int64_t);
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
  int16_t* const all = allocate_shorts(packed.weights, band);
  for (int64_t i = 0; i < band.out_size(); ++i) {
    int16_t* const weights = all + band.taps[i].offset + i;
    quantise(band.weights_of(band.taps[i]), bits,
             [&](int64_t tap, int16_t weight) { weights[tap] = weight; });
  }
  return packed;
}

PackedBand pack_pillow(const Band& band) {
  PackedBand packed;
  int16_t* const low = allocate_shorts(packed.weights, band);
  int16_t* const high = allocate_shorts(packed.high_weights, band);
  for (int64_t i = 0; i < band.out_size(); ++i) {
    int64_t at = band.taps[i].offset + i;
    for (const double weight : band.weights_of(band.taps[i])) {
      const auto fixed =
          static_cast<int64_t>(weight * (1 << kPillowWeightBits) + std::copysign(0.5, weight));
      low[at] = static_cast<int16_t>(fixed);
      high[at] = static_cast<int16_t>((fixed - low[at]) >> 16);
      ++at;
    }
  }
  return packed;
}

WindowPacker::WindowPacker(const Band& band, int64_t channels, int64_t taps)
    : band_(band), channels_(channels), taps_(taps) {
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
int64_t WindowPacker::start(int64_t first_element, int64_t lanes, int64_t loaded) const {
  return std::min(hull(first_element, lanes).begin,
                  std::max<int64_t>(band_.position_count() * channels_ - loaded, 0));
}

int64_t WindowPacker::spread(int64_t lanes) const {
  int64_t widest = 0;
  for (int64_t at = 0; at < elements(); at += lanes) {
    widest = std::max(widest, hull(at, lanes).size());
  }
  return widest;
}

template <class T, class Index>
PackedBand WindowPacker::floats_as(int64_t lanes, int64_t loaded) const {
  PackedBand packed;
  T* table = allocate_zeros<T>(packed.windows, round_up(elements(), lanes) * (taps_ + 1));
  packed.window_starts.reserve(ceil_div(elements(), lanes));
  const Taps* output = band_.taps.data();
  int64_t channel = 0;
  for (int64_t at = 0; at < elements(); at += lanes, table += (taps_ + 1) * lanes) {
    const int64_t origin = packed.window_starts.emplace_back(start(at, lanes, loaded));
    for (int64_t lane = 0; lane < std::min(lanes, elements() - at); ++lane) {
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

PackedBand WindowPacker::floats(DType sum, int64_t lanes, int64_t loaded) const {
  return sum == DType::f64 ? floats_as<double, int64_t>(lanes, loaded)
                           : floats_as<float, int32_t>(lanes, loaded);
}

PackedBand WindowPacker::bytes(int64_t vector_bytes, int64_t permute_bytes) const {
  constexpr uint8_t kZero = 0x80;
  const int64_t lanes = vector_bytes / 2;
  const int64_t per_window = permute_bytes / 2;
  const int64_t group_bytes = (taps_ + 2) * vector_bytes;
  PackedBand packed;
  auto* const table =
      allocate_zeros<uint8_t>(packed.windows, ceil_div(elements(), lanes) * group_bytes);
  for (int64_t at = 0; at < round_up(elements(), lanes); at += per_window) {
    packed.window_starts.push_back(start(at, per_window, permute_bytes + (taps_ - 2) * channels_));
  }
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
  for (int64_t at = 0; at < elements(); at += lanes) {
    const int64_t origin = packed.window_starts.emplace_back(start(at, lanes, loaded));
    for (int64_t element = at; element < std::min(at + lanes, elements()); ++element) {
      // Every target is little-endian, and an index fits its low byte.
      table[element * lane_bytes] = static_cast<uint8_t>(firsts_[element] - origin);
    }
  }
  if (!std::ranges::is_sorted(packed.window_starts)) return std::nullopt;
  return packed;
}

}  // namespace bandloom::detail
