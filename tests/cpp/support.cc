#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/checks.h"
#include "core/choices.h"
#include "core/element.h"

namespace bandloom::test {
namespace {

// In bytes from element zero.
Range extent_of(const Layout& layout) {
  return layout.element_count() == 0 ? Range{} : detail::byte_extent(layout);
}

void walk(const Layout& layout, int axis, std::byte* data,
          const std::function<void(std::byte*)>& visit) {
  if (layout.rank() == 0) return visit(data);
  for (int64_t i = 0; i < layout.shape[axis]; ++i, data += layout.byte_strides[axis]) {
    axis + 1 == layout.rank() ? visit(data) : walk(layout, axis + 1, data, visit);
  }
}

}  // namespace

Guarded::Guarded(size_t size, bool at_end) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (size + page - 1) / page * page;
  void* const mapped =
      mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(mapped), usable + 2 * page};
  mprotect(mapping_.data() + page, usable, PROT_READ | PROT_WRITE);
  bytes_ = mapping_.subspan(page + (at_end ? usable - size : 0), size);
  std::ranges::fill(bytes_, Tensor::kGap);
}

Guarded::~Guarded() {
  munmap(mapping_.data(), mapping_.size());
}

Tensor::Tensor(const Layout& layout, bool at_end)
    : memory_(extent_of(layout).size(), at_end),
      view_{memory_.span().data() - extent_of(layout).begin, layout} {}

void Tensor::randomise(Random& random) const {
  const DType dtype = view_.layout.dtype;
  const double white = detail::full_scale(dtype);
  // Integers beyond their range saturate, which gives many extremes to overshoot on.
  const double least = detail::is_integer(dtype) ? -0.2 * white : -3;
  const double most = detail::is_integer(dtype) ? 1.2 * white : 3;
  for_each_element(
      view_, [&](std::byte* at) { detail::store_element(random.real(least, most), at, dtype); });
}

bool Tensor::gaps_are_untouched() const {
  std::vector<std::byte> rest(memory_.span().begin(), memory_.span().end());
  for_each_element(view_, [&](std::byte* at) {
    std::fill_n(rest.begin() + (at - memory_.span().data()), size_of(view_.layout.dtype), kGap);
  });
  return std::ranges::count(rest, kGap) == std::ssize(rest);
}

void for_each_element(const ConstView& view, const std::function<void(std::byte*)>& visit) {
  walk(view.layout, 0, static_cast<std::byte*>(const_cast<void*>(view.data)), visit);
}

std::vector<double> values_of(const ConstView& view) {
  std::vector<double> values;
  for_each_element(
      view, [&](std::byte* at) { values.push_back(detail::load_element(at, view.layout.dtype)); });
  return values;
}

std::vector<std::byte> bytes_of(const ConstView& view) {
  const int64_t size = size_of(view.layout.dtype);
  std::vector<std::byte> bytes(view.layout.byte_count());
  std::byte* next = bytes.data();
  for_each_element(view, [&](std::byte* at) { next = std::copy_n(at, size, next); });
  return bytes;
}

Layout random_layout(Random& random, DType dtype, const Dims& shape) {
  const int64_t rank = std::ssize(shape);
  const int64_t kind = random.between(0, 9);
  if (kind < 4) return Layout::contiguous(dtype, shape);
  if (kind < 7 && rank >= 2) return Layout::channels_last(dtype, shape);
  std::vector<int64_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  for (int64_t i = 0; i < rank && kind > 7; ++i) std::swap(order[i], order[random.between(0, i)]);
  Layout layout{dtype, shape, Dims(rank)};
  int64_t stride = size_of(dtype);
  for (const int64_t axis : order) {
    if (random.one_in(5)) stride += random.pick<int64_t>({1, size_of(dtype), stride});
    layout.byte_strides[axis] = random.one_in(5) ? -stride : stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

std::string describe(const Layout& layout) {
  return detail::concat(layout.dtype, ' ', layout.shape, " by ", layout.byte_strides);
}

::testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "'" << text << "' lacks '" << part << "'";
}

std::string with_random_picks(int64_t seed, const std::function<void(Random&)>& check) {
  Random chance(~seed);
  detail::Tuning tuning;
  std::string turned;
  for (int round = 0; round < 3 && !::testing::Test::HasFailure(); ++round) {
    SCOPED_TRACE("seed " + std::to_string(seed) + ", with " + turned);
    const detail::Trial trial(tuning);
    std::vector<detail::Knob> knobs;
    const detail::Trial::Scope scope(trial, &knobs);
    Random random(seed);
    check(random);
    for (const detail::Knob& knob : knobs) {
      if (chance.one_in(2)) continue;
      const std::string& value = knob.others[chance.between(0, std::ssize(knob.others) - 1)];
      tuning[knob.problem][knob.name] = value;
      turned += knob.name + ": " + value + "; ";
    }
  }
  return turned;
}

int64_t case_count(int64_t usual) {
  const char* const effort = std::getenv("BANDLOOM_TEST_EFFORT");
  const double factor = effort == nullptr ? 1 : std::strtod(effort, nullptr);
  return std::max<int64_t>(static_cast<int64_t>(static_cast<double>(usual) * factor), 1);
}

void OnEachIsa::SetUp() {
  if (std::ranges::count(cpu_info().isas, GetParam()) == 0) {
    GTEST_SKIP() << "this machine cannot run " << name_of(GetParam());
  }
  set_isa(GetParam());
}

void OnEachIsa::TearDown() {
  set_isa(cpu_info().isas.front());
}

}  // namespace bandloom::test
