// What crosses between C and C++: errors, tensors, options and handles.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "bandloom/bandloom.h"
#include "bandloom/c.h"
#include "core/checks.h"

namespace bandloom::c {

/// For the exception that is being handled.
bandloom_status note_error() noexcept;

template <class Body>
bandloom_status guarded(const Body& body) noexcept {
  try {
    body();
    return BANDLOOM_OK;
  } catch (...) {
    return note_error();
  }
}

template <class T>
T& present(T* pointer, std::string_view name) {
  if (pointer == nullptr) detail::fail(name, " is NULL");
  return *pointer;
}

/// The handle is NULL if that fails.
template <class Handle, class Make>
bandloom_status created(Handle** handle, const Make& make) noexcept {
  return guarded([&] {
    present(handle, "the place for the handle") = nullptr;
    *handle = std::make_unique<Handle>(Handle{make()}).release();
  });
}

View view_of(const DLTensor* tensor, std::string_view name);
DLDataType dlpack_type_of(DType dtype);

template <class AnyView>
std::vector<AnyView> views_of(const DLTensor* tensors, size_t count, std::string_view name) {
  std::vector<AnyView> views;
  views.reserve(count);
  for (size_t i = 0; i < count; ++i)
    views.push_back(view_of(&present(tensors, name) + i, detail::concat(name, '[', i, ']')));
  return views;
}

/// Into zeros. The caller's struct may be of an earlier release, or of a later one.
void copy_options(const void* given, void* known, size_t size);

template <class Options>
Options options_of(const Options* given) {
  Options known{};
  if (given != nullptr) copy_options(given, &known, sizeof(known));
  return known;
}

template <class Enum>
void parse_into(Enum& option, const char* text, std::string_view name) {
  if (text != nullptr) option = parse_option<Enum>(text, name);
}

template <class Enum>
void parse_into(std::optional<Enum>& option, const char* text, std::string_view name) {
  if (text != nullptr) option = parse_option<Enum>(text, name);
}

}  // namespace bandloom::c
