// The argument checks that matmul and convolution share.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "bandloom/epilogue.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {

/// A product in which `depth` terms make each sum of `channels` columns.
struct Product {
  std::string_view a_name;
  std::string_view b_name;
  DType a;
  DType b;
  DType out;
  int64_t channels;
  int64_t depth;
};

/// The types multiply, the epilogue suits them, and integer sums cannot overflow.
void check_product(const Product& product, const Epilogue& epilogue);

/// It has the output's shape, and either is the output or lies apart from it.
void check_residual(const std::optional<ConstView>& residual, const View& out);

}  // namespace bandloom::detail
