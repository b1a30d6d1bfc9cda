#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "arrays.h"
#include "cuda/products/finishing.h"
#include "ops/epilogue.h"

namespace bandloom::python {

/// The keywords of a product, as the caller gave them.
struct EpilogueKeywords {
  nb::handle bias = Py_None;
  nb::handle activation = Py_None;
  nb::handle residual = Py_None;
  nb::handle out_dtype = Py_None;
  nb::handle quant = Py_None;
};

/// Its view refers to the caller's arrays, and to its own copies of plain numbers.
class EpilogueArguments {
 public:
  /// For a left operand of type `a`, which is where `input` is.
  EpilogueArguments(const EpilogueKeywords& keywords, DType a, const Array& input);
  EpilogueArguments(const EpilogueArguments&) = delete;
  EpilogueArguments& operator=(const EpilogueArguments&) = delete;

  void check_channels(int64_t channels) const;
  gpu::Finishing finishing() const;
  /// `operands`, and those of its own arrays that are on a GPU.
  detail::InlineVector<const Array*, 6> arrays_with(
      std::initializer_list<const Array*> operands) const;

  detail::EpilogueView view;
  detail::Residual residual;
  DType out_dtype;

 private:
  // What keeps some `ChannelValues` alive.
  struct Source {
    nb::object keeper;
    std::optional<Array> on_gpu;
    detail::InlineVector<float, 1> numbers;

    void keep(Array& array);
    detail::ChannelValues read(nb::handle value, std::string_view name);
    /// Refuses an empty one, which would mean that the argument is absent.
    detail::ChannelValues read_unless_none(nb::handle value, std::string_view name);
  };
  struct GivenScales {
    bool of_operands = false;
    bool of_output = false;
  };

  void read_bias(nb::handle value, DType a);
  void read_activation(nb::handle value);
  GivenScales read_quantization(nb::handle value);

  Source bias_;
  Source slope_;
  Source b_scale_;
  detail::InlineVector<int32_t, 1> b_zero_points_;
  Source residual_;
  bool has_empty_bias_ = false;  ///< which `view` cannot tell from none
};

}  // namespace bandloom::python
