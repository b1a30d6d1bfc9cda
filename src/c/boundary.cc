#include "c/boundary.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "core/dtypes.h"

namespace bandloom::c {
namespace {

using detail::fail;

constexpr int kMostAxes = 64;
// No struct will be this large, so such a size was never set.
constexpr size_t kMostOptionBytes = 4096;

// Noting an error must not need memory.
thread_local std::array<char, 2048> last_error{};

bandloom_status noted(bandloom_status status, const char* message) {
  static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s", message));
  return status;
}

uint8_t code_of(detail::NumberKind kind) {
  using enum detail::NumberKind;
  switch (kind) {
    case ieee_float:
      return kDLFloat;
    case brain_float:
      return kDLBfloat;
    case unsigned_integer:
      return kDLUInt;
    case signed_integer:
      return kDLInt;
    default:
      return kDLBool;
  }
}

DType type_in(DLDataType given, std::string_view name) {
  for (const detail::DTypeFacts& facts : detail::kDTypes) {
    const DLDataType known = dlpack_type_of(facts.dtype);
    if (known.code == given.code && known.bits == given.bits && given.lanes == 1)
      return facts.dtype;
  }
  fail<TypeError>(name, " has an unknown type: code ", int{given.code}, " with ", int{given.bits},
                  " bits and ", given.lanes, " lanes");
}

}  // namespace

bandloom_status note_error() noexcept {
  try {
    throw;
  } catch (const TypeError& error) {
    return noted(BANDLOOM_BAD_TYPE, error.what());
  } catch (const TooLargeError& error) {
    return noted(BANDLOOM_TOO_LARGE, error.what());
  } catch (const UnsupportedError& error) {
    return noted(BANDLOOM_UNSUPPORTED, error.what());
  } catch (const FileError& error) {
    return noted(BANDLOOM_FILE_ERROR, error.what());
  } catch (const CancelledError& error) {
    return noted(BANDLOOM_CANCELLED, error.what());
  } catch (const Error& error) {
    return noted(BANDLOOM_BAD_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return noted(BANDLOOM_TOO_LARGE, "there is too little memory");
  } catch (const std::exception& error) {
    return noted(BANDLOOM_INTERNAL_ERROR, error.what());
  } catch (...) {
    return noted(BANDLOOM_INTERNAL_ERROR, "a callback threw an exception");
  }
}

DLDataType dlpack_type_of(DType dtype) {
  return {code_of(detail::facts_of(dtype).kind), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

View view_of(const DLTensor* tensor, std::string_view name) {
  const DLTensor& given = present(tensor, name);
  if (given.device.device_type != kDLCPU && given.device.device_type != kDLCUDAHost)
    fail<UnsupportedError>(name, " is not on the host; its device_type must be kDLCPU");
  if (given.ndim < 0 || given.ndim > kMostAxes)
    fail(name, " has ndim ", given.ndim, "; it must be from 0 to ", kMostAxes);
  if (given.ndim > 0 && given.shape == nullptr) fail("the shape of ", name, " is NULL");
  Layout layout{type_in(given.dtype, name), Dims(given.shape, given.shape + given.ndim),
                Dims(given.ndim)};
  int64_t gapless = 1;
  for (int axis = given.ndim - 1; axis >= 0; --axis) {
    if (layout.shape[axis] < 0)
      fail(name, " has shape ", layout.shape, "; no size may be negative");
    const int64_t stride = given.strides != nullptr ? given.strides[axis] : gapless;
    if (__builtin_mul_overflow(stride, size_of(layout.dtype), &layout.byte_strides[axis]) ||
        __builtin_mul_overflow(gapless, layout.shape[axis], &gapless)) {
      fail<TooLargeError>(name, " is too large, with shape ", layout.shape);
    }
  }
  if (given.data != nullptr)
    return {static_cast<std::byte*>(given.data) + given.byte_offset, layout};
  if (gapless != 0) fail("the data of ", name, " is NULL");
  return {nullptr, layout};
}

void copy_options(const void* given, void* known, size_t size) {
  const size_t stated = *static_cast<const size_t*>(given);
  if (stated < sizeof(size_t) || stated > kMostOptionBytes)
    fail("struct_size is ", stated, "; it must be the size of its struct, which is ", size);
  const auto* const bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + std::min(size, stated), bytes + stated,
                  [](char byte) { return byte != 0; }))
    fail<UnsupportedError>("the options set a member that Bandloom ", version(), " does not have");
  std::memcpy(known, given, std::min(size, stated));
}

}  // namespace bandloom::c

const char* bandloom_last_error() {
  return bandloom::c::last_error.data();
}

const char* bandloom_version() {
  return BANDLOOM_VERSION;
}

bandloom_status bandloom_set_num_threads(int32_t count) {
  return bandloom::c::guarded([&] { bandloom::set_num_threads(count); });
}
