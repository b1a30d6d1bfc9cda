// The definition of each wrapper of PTX.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/element.h"
#include "cuda/call.h"
#include "cuda/kernels/contract/fragments.h"
#include "cuda/self_test/self_test.h"

namespace bandloom::gpu {
namespace {

using WarpWords = std::array<ProbeWords, kWarp>;
using ProbeInput = std::array<WarpWords, 2>;

// Ties, and the edges of each type's range.
constexpr std::array<float, 11> kHardValues{0.5F,         1.5F,         254.5F,      -3.0F,
                                            1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-8F, 7e4F,
                                            0x3p-25F,     5e9F,         -0.0F};

ProbeInput hard_values() {
  ProbeInput input{};
  for (size_t lane = 0; lane < kWarp; ++lane) {
    for (size_t word = 0; word < 2; ++word) {
      input[0][lane].words[word] =
          std::bit_cast<uint32_t>(kHardValues[(lane + 3 * word) % kHardValues.size()]);
    }
  }
  return input;
}

ProbeInput small_numbers(DType dtype, int limit) {
  const Sample sample(
      InlineLayout::contiguous(dtype, {int64_t{sizeof(ProbeInput)} / size_of(dtype)}), limit);
  ProbeInput input;
  std::memcpy(&input, sample.view().data, sizeof(input));
  return input;
}

uint32_t narrowed_pair(const ProbeWords& floats, DType dtype) {
  std::array<uint16_t, 2> pair{};
  for (size_t i = 0; i < 2; ++i)
    detail::store_element(std::bit_cast<float>(floats.words[i]), &pair[i], dtype);
  return std::bit_cast<uint32_t>(pair);
}

// One more than the product, as the probe's sums start at 1.
ProbeWords product_in_lane(const ProbeInput& input, int lane, DType of_a, DType of_b) {
  uint32_t a[kMmaRows][8];
  uint32_t b[kMmaColumns][8];
  for (int other = 0; other < kWarp; ++other) {
    for (int word = 0; word < 4; ++word) {
      a[cell_of_a(other, word).row][cell_of_a(other, word).column] = input[0][other].words[word];
      if (word < 2)
        b[cell_of_b(other, word).column][cell_of_b(other, word).row] = input[1][other].words[word];
    }
  }
  ProbeWords sums{};
  for (int i = 0; i < 4; ++i) {
    const Cell cell = cell_of_sum(lane, i);
    double sum = 1;
    for (int64_t at = 0; at < kMmaBytes; at += size_of(of_a)) {
      sum += detail::load_element(reinterpret_cast<const std::byte*>(a[cell.row]) + at, of_a) *
             detail::load_element(reinterpret_cast<const std::byte*>(b[cell.column]) + at, of_b);
    }
    detail::store_element(sum, &sums.words[i], of_a == DType::u8 ? DType::i32 : DType::f32);
  }
  return sums;
}

}  // namespace

std::vector<std::string_view> wrong_wrappers(const Gpu& gpu) {
  std::vector<std::string_view> wrong;
  const auto check = [&](Wrapper wrapper, std::string_view name, const ProbeInput& input,
                         const auto& in_lane) {
    WarpWords found{};
    const auto bytes = [](size_t count) {
      return InlineLayout::contiguous(DType::u8, {static_cast<int64_t>(count)});
    };
    Call call(gpu);
    const ProbeJob job{
        {call.read({&input, bytes(sizeof(input))}), call.write({&found, bytes(sizeof(found))})},
        wrapper};
    gpu.launch(&job, {.threads = kWarp, .shared_bytes = sizeof(WarpWords)}, call.stream());
    call.finish();
    for (int lane = 0; lane < kWarp; ++lane) {
      if (!std::ranges::equal(found[lane].words, ProbeWords{in_lane(input[0][lane], lane)}.words)) {
        return wrong.push_back(name);
      }
    }
  };

  check(Wrapper::widen_half, "cvt.f32.f16", small_numbers(DType::u16, 0x7C00),
        [](const ProbeWords& own, int) {
          return std::bit_cast<uint32_t>(
              static_cast<float>(detail::load_element(own.words, DType::f16)));
        });
  check(Wrapper::narrow_halves, "cvt.f16x2", hard_values(),
        [](const ProbeWords& own, int) { return narrowed_pair(own, DType::f16); });
  check(Wrapper::narrow_bfloats, "cvt.bf16x2", hard_values(),
        [](const ProbeWords& own, int) { return narrowed_pair(own, DType::bf16); });
  check(Wrapper::round_to_level, "cvt.u32", hard_values(), [](const ProbeWords& own, int) {
    const double rounded = std::nearbyint(std::bit_cast<float>(own.words[0]));
    return static_cast<uint32_t>(std::clamp<double>(rounded, 0, UINT32_MAX));
  });

  const ProbeInput bytes = small_numbers(DType::u8, 256);
  check(Wrapper::copy_async, "cp.async", bytes, [](const ProbeWords& own, int lane) {
    ProbeWords copied{};
    std::memcpy(&copied, &own, lane % 17);
    return copied;
  });
  check(Wrapper::load_matrices, "ldmatrix", bytes, [&](const ProbeWords&, int lane) {
    ProbeWords loaded{};
    for (int i = 0; i < 4; ++i) loaded.words[i] = bytes[0][8 * i + lane / 4].words[lane % 4];
    return loaded;
  });
  const auto check_product = [&](Wrapper wrapper, std::string_view name, DType of_a, DType of_b) {
    const ProbeInput input = of_a == DType::u8 ? bytes : small_numbers(of_a, 16);
    check(wrapper, name, input,
          [&](const ProbeWords&, int lane) { return product_in_lane(input, lane, of_a, of_b); });
  };
  check_product(Wrapper::multiply_halves, "mma.f16", DType::f16, DType::f16);
  check_product(Wrapper::multiply_bfloats, "mma.bf16", DType::bf16, DType::bf16);
  check_product(Wrapper::multiply_bytes, "mma.u8", DType::u8, DType::i8);
  return wrong;
}

}  // namespace bandloom::gpu
