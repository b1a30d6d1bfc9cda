// Reorders a sparse matrix for a GPU. No more than a band of 32 rows is ever dense, and only here.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/element.h"
#include "cuda/axes.h"
#include "cuda/kernels/contract/fragments.h"
#include "cuda/products/sparse.h"

namespace bandloom::gpu {
namespace {

constexpr int kBandsInShelf = kShelfRows / kBandRows;
constexpr int kFragmentDepth = 16;

struct HostCsr {
  explicit HostCsr(const SparseMatrix& w)
      : size(size_of(w.dtype())),
        offsets(w.shape()[0] + 1),
        columns(w.nonzero_count()),
        values(w.nonzero_count() * size) {
    w.to_csr(offsets, columns, values.data());
  }

  int64_t size;
  std::vector<int64_t> offsets;
  std::vector<int32_t> columns;
  std::vector<std::byte> values;
};

using StepOfBand = std::array<std::array<uint16_t, kStepDepth>, kBandRows>;

template <class T>
void append_bytes(std::vector<std::byte>& bytes, std::span<const T> values) {
  const auto more = std::as_bytes(values);
  bytes.insert(bytes.end(), more.begin(), more.end());
}

void append_masked(std::vector<std::byte>& bytes, const StepOfBand& dense) {
  std::array<uint64_t, kWarp> masks{};
  std::array<uint16_t, size_t{kBandRows} * kStepDepth + 8> values{};
  int64_t count = 0;
  for (int lane = 0; lane < kWarp; ++lane) {
    for (int bit = 0; bit < 64; ++bit) {
      const Cell cell = cell_of_a(lane, bit / 2 % 4);
      const uint16_t value = dense[bit / 8 % 2 * kMmaRows + cell.row]
                                  [bit / 16 * kFragmentDepth + 2 * cell.column + bit % 2];
      masks[lane] |= uint64_t{value != 0} << bit;
      values[count] = value;
      count += value != 0 ? 1 : 0;
    }
  }
  append_bytes<uint64_t>(bytes, masks);
  append_bytes<uint16_t>(bytes, std::span(values).first(round_up(count, 8)));
}

void append_two_of_four(std::vector<std::byte>& bytes, const StepOfBand& dense) {
  std::array<uint32_t, kCompressedBytes / 4> words{};
  std::array<uint32_t, (kTwoOfFourBytes - kCompressedBytes) / 4> metadata{};
  for (int fragment = 0; fragment < 4; ++fragment) {
    const auto four_at = [&](Cell cell) {
      return &dense[fragment % 2 * kMmaRows + cell.row]
                   [fragment / 2 * 2 * kFragmentDepth + 4 * cell.column];
    };
    // Where there are fewer than two values, zeros fill in.
    const auto places_in = [](const uint16_t* four) {
      unsigned taken = 0;
      for (int i = 0; i < 4; ++i) taken |= unsigned{four[i] != 0} << i;
      while (std::popcount(taken) < 2) taken |= taken + 1;
      return std::array<unsigned, 2>{static_cast<unsigned>(std::countr_zero(taken)),
                                     static_cast<unsigned>(std::bit_width(taken) - 1)};
    };
    for (int lane = 0; lane < kWarp; ++lane) {
      for (int word = 0; word < 4; ++word) {
        const uint16_t* const four = four_at(cell_of_a(lane, word));
        const auto [low, high] = places_in(four);
        words[(fragment * kWarp + lane) * 4 + word] = four[low] | uint32_t{four[high]} << 16;
      }
      for (int nibble = 0; nibble < 8 && lane % 4 < 2; ++nibble) {
        const auto [low, high] = places_in(four_at(cell_of_metadata(lane, nibble)));
        metadata[fragment * kWarp / 2 + metadata_word(lane)] |= (low | high << 2) << 4 * nibble;
      }
    }
  }
  append_bytes<uint32_t>(bytes, words);
  append_bytes<uint32_t>(bytes, metadata);
}

}  // namespace

SparseSegments::SparseSegments(const Gpu& gpu, const SparseMatrix& w)
    : tables(gpu),
      is_two_of_four(w.layout() == SparseLayout::two_of_four),
      steps(static_cast<int>(ceil_div(w.shape()[1], kStepDepth))) {
  // Expanding a step takes about as long as reading this many bytes.
  constexpr int64_t kWorkOfStep = 1024;
  const int64_t rows = w.shape()[0];
  const int64_t bands = ceil_div(rows, kShelfRows) * kBandsInShelf;
  check_table_size(static_cast<double>(bands) * steps *
                       (is_two_of_four ? kTwoOfFourBytes : kMaskBytes) +
                   (is_two_of_four ? 0 : 2.0 * static_cast<double>(w.nonzero_count())));
  const HostCsr csr(w);
  std::vector<std::byte> bytes;
  std::vector<uint32_t> offsets{0};
  work.assign(bands / kBandsInShelf, std::vector<int64_t>(steps + 1));
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t first_row = std::min(band * kBandRows, rows);
    std::vector<int64_t> next(csr.offsets.begin() + first_row,
                              csr.offsets.begin() + std::min(first_row + kBandRows, rows));
    for (int64_t step = 0; step < steps; ++step) {
      StepOfBand dense{};
      for (int64_t row = 0; row < std::ssize(next); ++row) {
        for (int64_t& at = next[row];
             at < csr.offsets[first_row + row + 1] && csr.columns[at] / kStepDepth == step; ++at) {
          std::memcpy(&dense[row][csr.columns[at] % kStepDepth], &csr.values[2 * at], 2);
        }
      }
      (is_two_of_four ? append_two_of_four : append_masked)(bytes, dense);
      const int64_t size = std::ssize(bytes) - int64_t{offsets.back()} * 16;
      largest = std::max(largest, static_cast<int>(size));
      work[band / kBandsInShelf][step + 1] += size + kWorkOfStep;
      offsets.push_back(bytes.size() / 16);
    }
  }
  for (std::vector<int64_t>& shelf : work)
    std::partial_sum(shelf.begin(), shelf.end(), shelf.begin());
  starts = tables.add(offsets);
  segments = tables.add(bytes);
}

SparseRows::SparseRows(const Gpu& gpu, const SparseMatrix& w) : tables(gpu) {
  constexpr int64_t kWarps = kThreads / kWarp;
  const int64_t rows = w.shape()[0];
  check_table_size(static_cast<double>(w.nonzero_count()) * sizeof(SparseEntry) +
                   static_cast<double>(rows) * sizeof(RowTask));
  const HostCsr csr(w);
  std::vector<SparseEntry> all(csr.columns.size());
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = {csr.columns[i],
              static_cast<float>(detail::load_element(&csr.values[i * csr.size], w.dtype()))};
  }

  // The longest rows start first and take several warps, and a block's rows are about equally long.
  const auto length_of = [&](int64_t row) { return csr.offsets[row + 1] - csr.offsets[row]; };
  std::vector<int> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, length_of);
  const int64_t share =
      std::max<int64_t>(w.nonzero_count() / (int64_t{64} * gpu.facts().multiprocessors), 128);
  std::vector<RowTask> dealt;
  for (const int row : order) {
    const auto parts = static_cast<int>(std::bit_floor(
        static_cast<uint64_t>(std::clamp<int64_t>(length_of(row) / share, 1, kWarps))));
    const auto bound = [&](int part) {
      return static_cast<int>(csr.offsets[row] + length_of(row) * part / parts);
    };
    for (int part = 0; part < parts; ++part)
      dealt.push_back({row, bound(part), bound(part + 1), part == 0 ? parts : 0});
  }
  blocks = ceil_div(std::ssize(dealt), kWarps);
  dealt.resize(blocks * kWarps);
  entries = tables.add(all);
  tasks = tables.add(dealt);
}

}  // namespace bandloom::gpu
