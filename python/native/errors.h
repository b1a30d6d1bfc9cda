#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "core/checks.h"

namespace bandloom::python {

using detail::fail;

/// Python's `str`. `nanobind::str` of an attribute would only reinterpret it.
inline std::string text_of(nanobind::handle value) {
  return nanobind::str(value).c_str();
}

/// Paths, and names in files, need not be UTF-8.
inline nanobind::object decoded(std::string_view text) {
  const char* const first = text.data();
  return nanobind::steal(PyUnicode_DecodeUTF8(first, std::ssize(text), "backslashreplace"));
}

/// Short enough for a message.
inline std::string show(nanobind::handle value) {
  constexpr Py_ssize_t kMaxLength = 80;
  const nanobind::str text = nanobind::repr(value);
  const auto cut = nanobind::steal<nanobind::str>(PyUnicode_Substring(text.ptr(), 0, kMaxLength));
  return std::string(cut.c_str()) + (PyUnicode_GetLength(text.ptr()) > kMaxLength ? "..." : "");
}

}  // namespace bandloom::python
