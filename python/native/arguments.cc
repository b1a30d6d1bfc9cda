#include "arguments.h"

#include <algorithm>
#include <limits>
#include <string>

#include "errors.h"

namespace bandloom::python {
namespace {

[[noreturn]] void wrong_type(nb::handle value, std::string_view name, std::string_view allowed) {
  PyErr_Clear();
  fail<TypeError>({name, " is ", show(value), "; it must be ", allowed});
}

// An array of no dimensions is a scalar, although it has the methods of a sequence.
bool is_sequence(nb::handle value) {
  if (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr())) return true;
  if (PySequence_Check(value.ptr()) == 0 || PyUnicode_Check(value.ptr())) return false;
  const bool has_length = PyObject_Length(value.ptr()) >= 0;
  PyErr_Clear();
  return has_length;
}

template <class Convert>
auto as_list(nb::handle value, std::string_view name, const Convert& convert) {
  std::vector<decltype(convert(value, name))> items;
  if (value.is_none()) return items;
  if (!is_sequence(value)) {
    items.push_back(convert(value, name));
  } else if (PyTuple_Check(value.ptr())) {
    items.reserve(nb::len(value));
    for (const nb::handle item : nb::borrow<nb::tuple>(value)) items.push_back(convert(item, name));
  } else {
    for (const nb::handle item : value) items.push_back(convert(item, name));
  }
  return items;
}

Interval as_interval(nb::handle value, std::string_view name) {
  const std::vector<double> ends = as_reals(value, name);
  if (ends.size() != 2) wrong_type(value, "an entry of box", "(begin, end) on one axis");
  return {ends[0], ends[1]};
}

ImageSize as_image_size(nb::handle value, std::string_view name) {
  const Dims sides = as_integers(value, name);
  if (sides.empty() || sides.size() > 2) wrong_type(value, name, "(height, width)");
  return {sides.front(), sides.back()};
}

template <class Enum>
Enum as_option(nb::handle value, std::string_view name) {
  return parse_option<Enum>(as_text(value, name), name);
}

void set_option(ResizeOptions& options, std::string_view name, nb::handle value) {
  if (name == "size") {
    options.size = as_integers(value, name);
  } else if (name == "scale") {
    options.scale = as_reals(value, name);
  } else if (name == "axes") {
    options.axes = as_integers(value, name);
    if (options.axes.empty()) fail({"axes is empty; name at least one axis"});
  } else if (name == "filter") {
    options.filter = as_option<Filter>(value, name);
  } else if (name == "antialias") {
    options.antialias = as_flag(value, name);
  } else if (name == "cubic_a") {
    options.cubic_a = as_real(value, name);
  } else if (name == "sigma") {
    options.sigma = as_real(value, name);
  } else if (name == "coordinates") {
    options.coordinates = as_option<Coordinates>(value, name);
  } else if (name == "nearest_mode") {
    options.nearest_mode = as_option<NearestMode>(value, name);
  } else if (name == "edge") {
    options.edge = as_option<Edge>(value, name);
  } else if (name == "exclude_outside") {
    options.edge = as_flag(value, name) ? Edge::exclude : Edge::clamp;
  } else if (name == "fill") {
    options.fill = as_real(value, name);
  } else if (name == "aspect") {
    options.aspect = as_option<Aspect>(value, name);
  } else if (name == "box") {
    options.box = as_list(value, name, as_interval);
  } else if (name == "convention") {
    options.convention = as_option<Convention>(value, name);
  } else if (name == "alpha") {
    options.alpha = as_flag(value, name);
    if (options.alpha) options.channel_axis = -1;
  } else if (name == "linear_light") {
    options.linear_light = as_flag(value, name);
  } else {
    fail<TypeError>({"'", name, "' is not an option of resize"});
  }
}

nb::handle keyword(const nb::dict& keywords, const char* name) {
  PyObject* const value = PyDict_GetItemString(keywords.ptr(), name);
  return value != nullptr ? value : Py_None;
}

}  // namespace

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

Dims as_integers(nb::handle value, std::string_view name) {
  return as_list(value, name, as_integer);
}

std::vector<double> as_reals(nb::handle value, std::string_view name) {
  return as_list(value, name, as_real);
}

std::filesystem::path as_path(const nb::bytes& encoded) {
  std::string text(encoded.c_str(), encoded.size());
  if (text.find('\0') != std::string::npos) fail({"the path has a null byte"});
  return text;
}

ShuffleOrder as_shuffle_order(nb::handle value, std::string_view name) {
  const std::string_view order = as_text(value, name);
  if (order == "crd" || order == "CRD") return ShuffleOrder::crd;
  if (order != "dcr" && order != "DCR")
    fail({name, " is '", order, "'; it must be 'crd' or 'dcr'"});
  return ShuffleOrder::dcr;
}

InterpolateOptions interpolate_options(nb::handle size, nb::handle scale_factor, nb::handle mode,
                                       nb::handle align_corners, nb::handle recompute_scale_factor,
                                       nb::handle antialias) {
  InterpolateOptions options{
      .size = as_integers(size, "size"),
      .scale_factor = as_reals(scale_factor, "scale_factor"),
      .mode = as_text(mode, "mode"),
      .recompute_scale_factor = as_flag(recompute_scale_factor, "recompute_scale_factor"),
      .antialias = as_flag(antialias, "antialias")};
  if (!align_corners.is_none()) options.align_corners = as_flag(align_corners, "align_corners");
  return options;
}

ResizeOptions resize_options(const nb::dict& keywords, int rank) {
  ResizeOptions options;
  for (const auto [name, value] : keywords) {
    if (!value.is_none()) set_option(options, as_text(name, "an option's name"), value);
  }
  if (!keyword(keywords, "edge").is_none() && !keyword(keywords, "exclude_outside").is_none()) {
    fail({"give edge or exclude_outside, not both"});
  }
  if (options.size.empty() == options.scale.empty()) return options;
  const char* const name = options.size.empty() ? "scale" : "size";
  const nb::handle given = keyword(keywords, name);
  if (!options.axes.empty()) {
    if (!options.size.empty() && !is_sequence(given)) {
      options.size.resize(options.axes.size(), options.size[0]);
    }
  } else if (rank > 1 && !is_sequence(given)) {
    fail({name, " is the scalar ", show(given), ", so axes must say which axes it is for"});
  } else if (rank == 3 && options.size.size() + options.scale.size() == 2) {
    fail({name, " is ", show(given),
          " for a 3-D array, so axes must be given: (0, 1) for HWC, or (1, 2) for CHW"});
  }
  return options;
}

PreprocessOptions preprocess_options(const nb::dict& keywords) {
  const auto get = [&](const char* name) { return keyword(keywords, name); };
  PreprocessOptions options{.letterbox = as_flag(get("letterbox"), "letterbox"),
                            .fill = as_reals(get("fill"), "fill"),
                            .mean = as_reals(get("mean"), "mean"),
                            .std = as_reals(get("std"), "std"),
                            .antialias = as_flag(get("antialias"), "antialias")};
  const nb::handle size = get("size");
  if (is_sequence(size) && nb::len(size) > 0 && is_sequence(nb::object(size[0]))) {
    options.sizes = as_list(size, "size", as_image_size);
  } else if (const Dims sides = as_integers(size, "size"); sides.size() == 1) {
    options.shorter_side = sides[0];
  } else {
    options.sizes = {as_image_size(size, "size")};
  }
  if (!get("crop").is_none()) options.crop = as_image_size(get("crop"), "crop");
  if (!get("filter").is_none()) options.filter = as_option<Filter>(get("filter"), "filter");
  if (!get("like").is_none()) {
    const std::string_view like = as_text(get("like"), "like");
    if (like != "torchvision" && like != "transformers") {
      fail({"like is '", like, "'; it must be 'torchvision', 'transformers' or None"});
    }
    options.like = like == "torchvision" ? Like::torchvision : Like::transformers;
  }
  return options;
}

}  // namespace bandloom::python
