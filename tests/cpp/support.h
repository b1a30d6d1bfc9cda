#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "bandloom/bandloom.h"

namespace bandloom::test {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % static_cast<uint64_t>(most - least + 1));
  }
  double real(double least, double most) {
    return least + (most - least) * 0x1p-53 * static_cast<double>(engine_() >> 11);
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

/// Bytes with an inaccessible page right after them, or right before.
class Guarded {
 public:
  Guarded(size_t size, bool at_end);
  ~Guarded();
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  std::span<std::byte> span() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

/// A tensor of any strides against a guard page. Its gaps hold `kGap`.
class Tensor {
 public:
  static constexpr std::byte kGap{0xFF};  // a NaN in every floating-point type

  Tensor(const Layout& layout, bool at_end);

  const View& view() const { return view_; }
  void randomise(Random& random) const;
  bool gaps_are_untouched() const;

 private:
  Guarded memory_;
  View view_;
};

/// Calls `visit` with each element's address, in row-major order.
void for_each_element(const ConstView& view, const std::function<void(std::byte*)>& visit);
std::vector<double> values_of(const ConstView& view);
std::vector<std::byte> bytes_of(const ConstView& view);

/// Mostly gapless, in the usual orders; sometimes permuted, sliced, flipped or unaligned.
Layout random_layout(Random& random, DType dtype, const Dims& shape);
std::string describe(const Layout& layout);

/// The message of the `Exception` that `call` throws, or a note that it threw none.
template <class Exception = Error, class Call>
std::string error_of(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.what();
  }
  return "no error";
}

::testing::AssertionResult contains(const std::string& text, const std::string& part);

/// Calls `check` with the same random numbers a few times: untuned, and then with more and more of
/// the planners' knobs turned to other candidates. Returns the names of those knobs.
std::string with_random_picks(int64_t seed, const std::function<void(Random&)>& check);

/// Of `operator new` and of `Buffer`, on all threads so far.
int64_t allocation_count();

/// `usual` cases, times BANDLOOM_TEST_EFFORT: more for a long hunt, fewer under an emulator.
int64_t case_count(int64_t usual);

/// Runs a test on each instruction set, and skips those that this machine lacks.
class OnEachIsa : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override;
  void TearDown() override;
};

#define BANDLOOM_ON_EACH_ISA(SUITE)                                                          \
  INSTANTIATE_TEST_SUITE_P(Isas, SUITE,                                                      \
                           ::testing::Values(Isa::scalar, Isa::neon, Isa::avx2, Isa::avx512, \
                                             Isa::avx512_vnni, Isa::avx512_bf16),            \
                           [](const auto& isa) { return std::string(name_of(isa.param)); })

}  // namespace bandloom::test
