#include "resize_options.h"

#include "array_kinds.h"
#include "errors.h"

namespace bandloom::python {
namespace {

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

nb::object peers_module() {
  return nb::module_::import_("bandloom._peers");
}

// Of what the caller pinned, or else of what is installed; empty for the newest.
std::optional<PeerVersion> version_of(const char* package, nb::handle pinned) {
  const Dims numbers = as_integers(peers_module().attr("release")(package, pinned), "version");
  if (numbers.empty()) return std::nullopt;
  return PeerVersion{static_cast<int>(numbers[0]), static_cast<int>(numbers[1])};
}

// Without torch in the process, there is nothing to follow.
bool torch_fuses_coordinates() {
  static std::optional<bool> answer;
  if (!answer && is_torch_loaded()) answer = nb::cast<bool>(peers_module().attr("torch_fuses")());
  return answer.value_or(true);
}

void set_option(ResizeOptions& options, std::string_view name, nb::handle value) {
  if (name == "size") {
    options.size = as_integers(value, name);
  } else if (name == "scale") {
    options.scale = as_reals(value, name);
  } else if (name == "axes") {
    options.axes = as_integers(value, name);
    if (options.axes.empty()) fail("axes is empty; name at least one axis");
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
  } else if (name != "version") {
    fail<TypeError>("'", name, "' is not an option of resize");
  }
}

}  // namespace

nb::handle keyword(const nb::dict& keywords, const char* name) {
  PyObject* const value = PyDict_GetItemString(keywords.ptr(), name);
  return value != nullptr ? value : Py_None;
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
  options.fuses_coordinates = !options.mode.ends_with("linear") || torch_fuses_coordinates();
  if (!align_corners.is_none()) options.align_corners = as_flag(align_corners, "align_corners");
  return options;
}

ResizeOptions resize_options(const nb::dict& keywords, int rank) {
  ResizeOptions options;
  for (const auto [name, value] : keywords) {
    if (!value.is_none()) set_option(options, as_text(name, "an option's name"), value);
  }
  if (!keyword(keywords, "edge").is_none() && !keyword(keywords, "exclude_outside").is_none()) {
    fail("give edge or exclude_outside, not both");
  }
  const nb::handle version = keyword(keywords, "version");
  // OpenCV takes a while to import, and only this filter differs between its releases.
  if (options.convention == Convention::opencv && options.filter == Filter::nearest_exact) {
    options.version = version_of("cv2", version);
  } else if (options.convention == Convention::pillow || !version.is_none()) {
    options.version = version_of("PIL", version);
  }
  if (options.convention == Convention::torch)
    options.fuses_coordinates = torch_fuses_coordinates();
  if (options.size.empty() == options.scale.empty()) return options;
  const char* const name = options.size.empty() ? "scale" : "size";
  const nb::handle given = keyword(keywords, name);
  if (!options.axes.empty()) {
    if (!options.size.empty() && !is_sequence(given)) {
      options.size.resize(options.axes.size(), options.size[0]);
    }
  } else if (rank > 1 && !is_sequence(given)) {
    fail(name, " is the scalar ", show(given), ", so axes must say which axes it is for");
  } else if (rank == 3 && options.size.size() + options.scale.size() == 2) {
    fail(name, " is ", show(given),
         " for a 3-D array, so axes must be given: (0, 1) for HWC, or (1, 2) for CHW");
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
  if (!get("like").is_none()) options.like = as_option<PreprocessLike>(get("like"), "like");
  if (options.like || !get("pillow_version").is_none()) {
    options.pillow_version = version_of("PIL", get("pillow_version"));
  }
  return options;
}

}  // namespace bandloom::python
