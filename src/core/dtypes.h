// The one table of element types. Nothing depends on the order of `DType`.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "bandloom/error.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {

enum class NumberKind : uint8_t {
  ieee_float,
  brain_float,
  unsigned_integer,
  signed_integer,
  truth
};

/// Who takes a type. Each also takes those before it.
enum class TakenBy : uint8_t { resize, products, models };

struct DTypeFacts {
  DType dtype;
  std::string_view name;
  std::string_view short_name;
  NumberKind kind;
  TakenBy taken_by;
  int64_t onnx_code;  ///< of `TensorProto.DataType`
  std::string_view safetensors_name;
};

inline constexpr std::array<DTypeFacts, 13> kDTypes{{
    {DType::f32, "float32", "f32", NumberKind::ieee_float, TakenBy::resize, 1, "F32"},
    {DType::f16, "float16", "f16", NumberKind::ieee_float, TakenBy::resize, 10, "F16"},
    {DType::bf16, "bfloat16", "bf16", NumberKind::brain_float, TakenBy::resize, 16, "BF16"},
    {DType::f64, "float64", "f64", NumberKind::ieee_float, TakenBy::resize, 11, "F64"},
    {DType::u8, "uint8", "u8", NumberKind::unsigned_integer, TakenBy::resize, 2, "U8"},
    {DType::u16, "uint16", "u16", NumberKind::unsigned_integer, TakenBy::resize, 4, "U16"},
    {DType::i8, "int8", "i8", NumberKind::signed_integer, TakenBy::products, 3, "I8"},
    {DType::i32, "int32", "i32", NumberKind::signed_integer, TakenBy::products, 6, "I32"},
    {DType::i16, "int16", "i16", NumberKind::signed_integer, TakenBy::models, 5, "I16"},
    {DType::i64, "int64", "i64", NumberKind::signed_integer, TakenBy::models, 7, "I64"},
    {DType::u32, "uint32", "u32", NumberKind::unsigned_integer, TakenBy::models, 12, "U32"},
    {DType::u64, "uint64", "u64", NumberKind::unsigned_integer, TakenBy::models, 13, "U64"},
    {DType::boolean, "bool", "bool", NumberKind::truth, TakenBy::models, 9, "BOOL"},
}};

constexpr const DTypeFacts& facts_of(DType dtype) {
  for (const DTypeFacts& facts : kDTypes) {
    if (facts.dtype == dtype) return facts;
  }
  throw TypeError("the element type is unknown");
}

constexpr bool is_resizable(DType dtype) {
  return facts_of(dtype).taken_by == TakenBy::resize;
}

constexpr bool is_for_models_only(DType dtype) {
  return facts_of(dtype).taken_by == TakenBy::models;
}

}  // namespace bandloom::detail
