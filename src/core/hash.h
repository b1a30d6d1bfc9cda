#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <ranges>
#include <tuple>
#include <type_traits>

#include "core/views.h"

namespace bandloom::detail {

/// For the keys of caches. It takes numbers, ranges, optionals, tuples, structs of two members,
/// and structs for which `fields_of` returns a tuple.
class Hasher {
 public:
  template <class T>
  void add(const T& part) {
    if constexpr (std::is_floating_point_v<T>) {
      add(std::bit_cast<uint64_t>(double{part}));
    } else if constexpr (std::is_scalar_v<T>) {
      state_ = std::rotl((state_ ^ static_cast<uint64_t>(part)) * kOddMultiplier, 29);
    } else if constexpr (requires { part.has_value(); }) {
      add(part.has_value());
      if (part) add(*part);
    } else if constexpr (std::ranges::range<T>) {
      add(part.size());
      for (const auto& entry : part) add(entry);
    } else if constexpr (requires { fields_of(part); }) {
      add(fields_of(part));
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply([&](const auto&... fields) { (add(fields), ...); }, part);
    } else {
      const auto& [first, second] = part;
      add(first);
      add(second);
    }
  }
  uint64_t value() const { return state_; }

 private:
  static constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  uint64_t state_ = kOddMultiplier;
};

inline auto fields_of(const InlineLayout& layout) {
  return std::tie(layout.dtype, layout.shape, layout.byte_strides);
}

template <class... Parts>
uint64_t hash_of(const Parts&... parts) {
  Hasher hasher;
  (hasher.add(parts), ...);
  return hasher.value();
}

}  // namespace bandloom::detail
