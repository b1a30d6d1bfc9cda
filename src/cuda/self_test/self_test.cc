#include "cuda/self_test/self_test.h"

#include <cmath>
#include <random>

#include "core/element.h"

namespace bandloom::gpu {

Sample::Sample(const InlineLayout& layout, int limit)
    : storage_(ceil_div(layout.byte_count(), sizeof(double))), view_(storage_.data(), layout) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::minstd_rand random(layout.byte_count());
  for (int64_t at = 0; at < layout.byte_count(); at += size_of(layout.dtype)) {
    detail::store_element(static_cast<double>(random() % limit),
                          static_cast<std::byte*>(view_.data) + at, layout.dtype);
  }
}

double Sample::at(const Shape& index) const {
  const auto* address = static_cast<const std::byte*>(view_.data);
  for (size_t axis = 0; axis < index.size(); ++axis)
    address += index[axis] * view_.layout.byte_strides[axis];
  return detail::load_element(address, view_.layout.dtype);
}

void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape index(shape.size());
  for (size_t axis = 0; axis < shape.size();) {
    visit(index);
    for (axis = 0; axis < shape.size() && ++index[axis] == shape[axis]; ++axis) index[axis] = 0;
  }
}

std::string difference(const Sample& result, double tolerance,
                       const std::function<double(const Shape&)>& expected) {
  std::string fault;
  for_each_index(result.view().layout.shape, [&](const Shape& index) {
    if (fault.empty() && !(std::abs(result.at(index) - expected(index)) <= tolerance)) {
      fault = concat("element ", index, " is ", result.at(index), ", not ", expected(index));
    }
  });
  return fault;
}

void note_fault(Faults& faults, size_t family, const std::string& fault) {
  if (faults[family].empty()) faults[family] = fault;
}

Faults self_test(const Gpu& gpu) {
  // Nothing of the user's tuning applies, and the tuner sees none of these plans.
  const detail::Trial untuned{detail::Tuning()};
  const detail::Trial::Scope scope(untuned);
  Faults faults;
  check_wrappers(gpu, faults);
  check_resizes(gpu, faults);
  check_products(gpu, faults);
  return faults;
}

}  // namespace bandloom::gpu
