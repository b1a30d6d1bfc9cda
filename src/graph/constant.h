// Tensors that a graph owns, and the elements of any type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/tensor.h"
#include "cpu/shuffle/views.h"

namespace bandloom::graph {

using detail::copy_view;
using detail::is_contiguous;
using detail::permuted;

/// Holds every integer type.
using Wide = __int128;

struct Constant {
  /// Uninitialised, for a contiguous layout.
  explicit Constant(Layout contiguous);

  Layout layout;
  Buffer data;

  View view() const { return {data.data(), layout}; }
  int64_t count() const { return layout.element_count(); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data.data());
  }
};
using ConstantPtr = std::shared_ptr<const Constant>;

ConstantPtr copy_of(const ConstView& view);
ConstantPtr make_constant(DType dtype, Dims shape, const std::vector<double>& values);
/// A vector of i64.
ConstantPtr make_constant(const Dims& values);

/// Of a contiguous view.
std::vector<double> reals_of(const ConstView& view);
std::vector<float> floats_of(const ConstView& view);
/// Throws Error unless the type is an integer one.
Dims integers_of(const ConstView& view);

/// `Number` is double or `Wide`. Strides are in bytes. Storing casts as C does: integers wrap, and
/// reals are truncated.
template <class Number>
void load_run(DType dtype, const void* from, int64_t stride, int64_t count, Number* to);
template <class Number>
void store_run(DType dtype, const Number* from, int64_t count, void* to);

/// By the numbers of ONNX's `TensorProto.DataType`. Throws TypeError for one that we lack.
DType dtype_from_onnx(int64_t code);
int64_t onnx_code_of(DType dtype);

}  // namespace bandloom::graph
