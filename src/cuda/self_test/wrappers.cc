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
using ProbeInput = std::array<WarpWords, 3>;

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

// Each nibble names two of four places, in their order.
ProbeInput with_metadata(ProbeInput input) {
  constexpr std::array<uint32_t, 7> kPairs{0x4, 0x8, 0xC, 0x9, 0xD, 0xE, 0x9};
  for (size_t lane = 0; lane < kWarp; ++lane) {
    uint32_t& word = input[2][lane].words[0] = 0;
    for (size_t nibble = 0; nibble < 8; ++nibble)
      word |= kPairs[(lane * 3 + nibble * nibble + nibble / 4) % kPairs.size()] << 4 * nibble;
  }
  return input;
}

// One more than the product, as the probe's sums start at 1.
ProbeWords product_in_lane(const ProbeInput& input, int lane, DType of_a, DType of_b,
                           bool is_sparse) {
  uint32_t a[kMmaRows][8];
  uint32_t b[kMmaColumns][16];
  uint32_t places[kMmaRows][8];
  for (int other = 0; other < kWarp; ++other) {
    for (int word = 0; word < 4; ++word) {
      a[cell_of_a(other, word).row][cell_of_a(other, word).column] = input[0][other].words[word];
      b[cell_of_b(other, word).column][cell_of_b(other, word).row] = input[1][other].words[word];
    }
    for (int nibble = 0; nibble < 8 && other % 4 < 2; ++nibble) {
      const Cell cell = cell_of_metadata(other, nibble);
      places[cell.row][cell.column] = input[2][other].words[0] >> 4 * nibble;
    }
  }
  const auto value = [](const uint32_t* words, int64_t index, DType dtype) {
    return detail::load_element(reinterpret_cast<const std::byte*>(words) + index * size_of(dtype),
                                dtype);
  };
  ProbeWords sums{};
  for (int i = 0; i < 4; ++i) {
    const Cell cell = cell_of_sum(lane, i);
    double sum = 1;
    for (int64_t k = 0; k < kMmaBytes / size_of(of_a); ++k) {
      const int64_t deep = is_sparse ? k / 2 * 4 + (places[cell.row][k / 2] >> k % 2 * 2 & 3) : k;
      sum += value(a[cell.row], k, of_a) * value(b[cell.column], deep, of_b);
    }
    detail::store_element(sum, &sums.words[i], of_a == DType::u8 ? DType::i32 : DType::f32);
  }
  return sums;
}

template <class... Jobs>
std::vector<size_t> families() {
  return {kFamilyOf<Jobs>...};
}

}  // namespace

void check_wrappers(const Gpu& gpu, Faults& faults) {
  std::vector<size_t> users;
  const auto check = [&](Wrapper wrapper, std::string_view name, const ProbeInput& input,
                         const auto& in_lane) {
    WarpWords found{};
    const auto bytes = [](int64_t count) { return InlineLayout::contiguous(DType::u8, {count}); };
    Call call(gpu);
    const ProbeJob job{{call.read({&input, bytes(sizeof(input))}).data,
                        call.write({&found, bytes(sizeof(found))}).data},
                       wrapper};
    call.launch(&job, {.threads = kWarp, .shared_bytes = sizeof(WarpWords)});
    call.finish();
    for (int lane = 0; lane < kWarp; ++lane) {
      if (std::ranges::equal(found[lane].words, ProbeWords{in_lane(input[0][lane], lane)}.words))
        continue;
      for (const size_t family : users)
        note_fault(faults, family, concat("a wrong result from ", name));
      note_fault(faults, kFamilyOf<ProbeJob>, concat("a wrong result from ", name));
    }
  };

  for (size_t family = 0; family < kFamilyCount; ++family) {
    if (std::ranges::count(families<PickJob, ShuffleJob, PackJob>(), family) == 0)
      users.push_back(family);
  }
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
  users = families<StripJob, BlockJob, BatchJob>();
  check(Wrapper::move_pointer, "mad.wide", bytes,
        [&](const ProbeWords&, int lane) { return bytes[0][kWarp - 1 - lane]; });
  users = families<SparseJob, SparseRowsJob, PoolJob>();
  check(Wrapper::from_lane, "shfl", bytes,
        [&](const ProbeWords&, int lane) { return bytes[0][(lane + kWarp - 3) % kWarp].words[0]; });

  users = families<BlockJob, MatmulJob, SparseJob, TwoOfFourJob, ConvJob>();
  check(Wrapper::copy_async, "cp.async", bytes, [](const ProbeWords& own, int lane) {
    ProbeWords copied{};
    std::memcpy(&copied, &own, lane % 17);
    return copied;
  });
  for (const bool transposes : {false, true}) {
    check(transposes ? Wrapper::load_transposed : Wrapper::load_matrices, "ldmatrix", bytes,
          [&](const ProbeWords&, int lane) {
            std::array<uint16_t, 8> loaded{};
            for (int i = 0; i < 8; ++i) {
              const Cell cell = cell_of_loaded(lane, i % 2, transposes);
              loaded[i] =
                  std::bit_cast<decltype(loaded)>(bytes[0][i / 2 * 8 + cell.row])[cell.column];
            }
            return std::bit_cast<ProbeWords>(loaded);
          });
  }
  const auto check_product = [&](Wrapper wrapper, std::string_view name, DType dtype,
                                 bool is_sparse) {
    const ProbeInput input = with_metadata(dtype == DType::u8 ? bytes : small_numbers(dtype, 16));
    check(wrapper, name, input, [&](const ProbeWords&, int lane) {
      return product_in_lane(input, lane, dtype, dtype == DType::u8 ? DType::i8 : dtype, is_sparse);
    });
  };
  check_product(Wrapper::multiply_halves, "mma.f16", DType::f16, false);
  check_product(Wrapper::multiply_bfloats, "mma.bf16", DType::bf16, false);
  users = families<BlockJob>();
  check_product(Wrapper::multiply_bytes, "mma.u8", DType::u8, false);
  users = families<TwoOfFourJob>();
  check_product(Wrapper::multiply_sparse_halves, "mma.sp.f16", DType::f16, true);
  check_product(Wrapper::multiply_sparse_bfloats, "mma.sp.bf16", DType::bf16, true);
}

}  // namespace bandloom::gpu
