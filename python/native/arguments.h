// From Python's arguments to plain values. A wrong one gets an error that names it.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "bandloom/bandloom.h"
#include "core/views.h"

namespace bandloom::python {

namespace nb = nanobind;
using detail::Shape;

/// A name that is made once, and never released.
inline nb::handle interned(const char* name) {
  return PyUnicode_InternFromString(name);
}

[[noreturn]] void wrong_type(nb::handle value, std::string_view name, std::string_view allowed);

/// An array of no dimensions is a scalar, although it has the methods of a sequence.
bool is_sequence(nb::handle value);

int64_t as_integer(nb::handle value, std::string_view name);
double as_real(nb::handle value, std::string_view name);
bool as_flag(nb::handle value, std::string_view name);
/// Valid while `value` lives.
std::string_view as_text(nb::handle value, std::string_view name);

/// None gives no entries, and a scalar one.
template <class List, class Convert>
List as_list_of(nb::handle value, std::string_view name, const Convert& convert) {
  List items;
  if (value.is_none()) return items;
  if (!is_sequence(value)) {
    items.push_back(convert(value, name));
  } else if (PyTuple_Check(value.ptr())) {
    for (const nb::handle item : nb::borrow<nb::tuple>(value)) items.push_back(convert(item, name));
  } else {
    for (const nb::handle item : value) items.push_back(convert(item, name));
  }
  return items;
}

template <class Convert>
auto as_list(nb::handle value, std::string_view name, const Convert& convert) {
  return as_list_of<std::vector<decltype(convert(value, name))>>(value, name, convert);
}

Shape as_integers(nb::handle value, std::string_view name);
std::vector<double> as_reals(nb::handle value, std::string_view name);

/// Of what `os.fsencode` gives.
std::filesystem::path as_path(const nb::bytes& encoded);

template <class Enum>
Enum as_option(nb::handle value, std::string_view name) {
  return parse_option<Enum>(as_text(value, name), name);
}

}  // namespace bandloom::python
