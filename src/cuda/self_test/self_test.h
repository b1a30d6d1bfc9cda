// Compares each wrapper of PTX and each family of kernels with its definition, on small cases.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cuda/gpu.h"

namespace bandloom::gpu {

/// It runs on a stream of the library's own. Throws DeviceError if the GPU runs no kernel at all.
Faults self_test(const Gpu& gpu);

/// An array of whole numbers from 0 to `limit - 1`, which every type holds exactly.
class Sample {
 public:
  Sample(const InlineLayout& layout, int limit);

  const InlineView& view() const { return view_; }
  double at(const Shape& index) const;

 private:
  std::vector<double> storage_;
  InlineView view_;
};

/// A wrong wrapper fails each family that uses it, since that one's own case may miss a wrong tie.
void check_wrappers(const Gpu& gpu, Faults& faults);
void check_resizes(const Gpu& gpu, Faults& faults);
void check_products(const Gpu& gpu, Faults& faults);

/// Keeps a family's first fault.
void note_fault(Faults& faults, size_t family, const std::string& fault);

/// Calls `visit` with each index of `shape`.
void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit);

/// What is wrong with `result`, or nothing.
std::string difference(const Sample& result, double tolerance,
                       const std::function<double(const Shape&)>& expected);

}  // namespace bandloom::gpu
