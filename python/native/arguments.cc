#include "arguments.h"

#include <algorithm>
#include <limits>
#include <string>

#include "errors.h"

namespace bandloom::python {
void wrong_type(nb::handle value, std::string_view name, std::string_view allowed) {
  PyErr_Clear();
  fail<TypeError>(name, " is ", show(value), "; it must be ", allowed);
}

bool is_sequence(nb::handle value) {
  if (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr())) return true;
  if (PySequence_Check(value.ptr()) == 0 || PyUnicode_Check(value.ptr())) return false;
  const bool has_length = PyObject_Length(value.ptr()) >= 0;
  PyErr_Clear();
  return has_length;
}

double as_real(nb::handle value, std::string_view name) {
  const double real = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) wrong_type(value, name, "a number");
  return real;
}

int64_t as_integer(nb::handle value, std::string_view name) {
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (PyErr_Occurred() != nullptr) wrong_type(value, name, "a whole number");
  return overflow == 0 ? integer : overflow * std::numeric_limits<int64_t>::max();
}

bool as_flag(nb::handle value, std::string_view name) {
  const int truth = PyUnicode_Check(value.ptr()) ? -1 : PyObject_IsTrue(value.ptr());
  if (truth < 0) wrong_type(value, name, "True or False");
  return truth != 0;
}

std::string_view as_text(nb::handle value, std::string_view name) {
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) wrong_type(value, name, "a string");
  return {text, static_cast<size_t>(size)};
}

Shape as_integers(nb::handle value, std::string_view name) {
  return as_list_of<Shape>(value, name, as_integer);
}

std::vector<double> as_reals(nb::handle value, std::string_view name) {
  return as_list(value, name, as_real);
}

std::filesystem::path as_path(const nb::bytes& encoded) {
  std::string text(encoded.c_str(), encoded.size());
  if (text.find('\0') != std::string::npos) fail("the path has a null byte");
  return text;
}

}  // namespace bandloom::python
