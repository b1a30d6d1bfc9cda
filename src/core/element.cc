#include "core/element.h"

#include <hwy/base.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace bandloom::detail {
namespace {

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
void write(T value, void* address) {
  std::memcpy(address, &value, sizeof(T));
}

template <class T>
T saturate(double value) {
  if (std::isnan(value)) return 0;
  // A double rounds the largest of 64 bits up.
  if (value >= static_cast<double>(hwy::LimitsMax<T>())) return hwy::LimitsMax<T>();
  return static_cast<T>(std::nearbyint(std::max<double>(value, hwy::LimitsMin<T>())));
}

}  // namespace

double load_element(const void* address, DType dtype) {
  switch (dtype) {
    case DType::f32:
      return read<float>(address);
    case DType::f16:
      return hwy::F32FromF16(read<hwy::float16_t>(address));
    case DType::bf16:
      return hwy::F32FromBF16(read<hwy::bfloat16_t>(address));
    case DType::u8:
      return read<uint8_t>(address);
    case DType::u16:
      return read<uint16_t>(address);
    case DType::i8:
      return read<int8_t>(address);
    case DType::i32:
      return read<int32_t>(address);
    default:
      break;
  }
  return read<double>(address);
}

void store_element(double value, void* address, DType dtype) {
  switch (dtype) {
    case DType::f32:
      write(static_cast<float>(value), address);
      break;
    case DType::f16:
      write(hwy::F16FromF64(value), address);
      break;
    case DType::bf16:
      write(hwy::BF16FromF64(value), address);
      break;
    case DType::u8:
      write(saturate<uint8_t>(value), address);
      break;
    case DType::u16:
      write(saturate<uint16_t>(value), address);
      break;
    case DType::i8:
      write(saturate<int8_t>(value), address);
      break;
    case DType::i32:
      write(saturate<int32_t>(value), address);
      break;
    case DType::i16:
      write(saturate<int16_t>(value), address);
      break;
    case DType::u32:
      write(saturate<uint32_t>(value), address);
      break;
    case DType::i64:
      write(saturate<int64_t>(value), address);
      break;
    case DType::u64:
      write(saturate<uint64_t>(value), address);
      break;
    case DType::boolean:
      write(static_cast<uint8_t>(value != 0), address);
      break;
    default:
      write(value, address);
      break;
  }
}

}  // namespace bandloom::detail
