#pragma once

#include <optional>

#include "arrays.h"
#include "bandloom/epilogue.h"

namespace bandloom::python {

struct EpilogueArguments {
  Epilogue epilogue;
  std::optional<Array> residual;
  DType out_dtype = DType::f32;
  bool has_empty_bias = false;  ///< which `epilogue` cannot tell from none

  /// From (bias, activation, residual, out_dtype, quant), for a left operand of type `a`.
  EpilogueArguments(const nb::tuple& arguments, DType a);

  void check_channels(int64_t channels) const;
  std::optional<ConstView> residual_view() const {
    return residual ? std::optional<ConstView>(residual->view) : std::nullopt;
  }
};

}  // namespace bandloom::python
