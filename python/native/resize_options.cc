#include "resize_options.h"

#include <algorithm>

#include "array_kinds.h"
#include "errors.h"
#include "ops/resize/interpolate.h"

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

// Into the memory that it has.
template <class T, class List>
void refill(std::vector<T>& list, const List& values) {
  list.assign(values.begin(), values.end());
}

void set_option(ResizeOptions& options, std::string_view name, nb::handle value) {
  if (name == "size") {
    refill(options.size, as_integers(value, name));
  } else if (name == "scale") {
    refill(options.scale, as_list_of<detail::Factors>(value, name, as_real));
  } else if (name == "axes") {
    refill(options.axes, as_integers(value, name));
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

Keywords keywords_of(const nb::dict& given) {
  Keywords keywords;
  for (const auto [name, value] : given)
    keywords.push_back({as_text(name, "an option's name"), value});
  return keywords;
}

nb::handle keyword(const Keywords& keywords, std::string_view name) {
  const Keyword* const found = std::ranges::find(keywords, name, &Keyword::name);
  return found != keywords.end() ? found->value : Py_None;
}

void read_interpolation(const InterpolateKeywords& keywords, const Shape& input_shape,
                        ResizeOptions& options) {
  const Shape size = as_integers(keywords.size, "size");
  const auto scale_factor =
      as_list_of<detail::Factors>(keywords.scale_factor, "scale_factor", as_real);
  InterpolateOptions rest{
      .mode = as_text(keywords.mode, "mode"),
      .recompute_scale_factor = as_flag(keywords.recompute_scale_factor, "recompute_scale_factor"),
      .antialias = as_flag(keywords.antialias, "antialias")};
  rest.fused_coordinates = !rest.mode.ends_with("linear") || torch_fuses_coordinates();
  if (!keywords.align_corners.is_none())
    rest.align_corners = as_flag(keywords.align_corners, "align_corners");
  describe_interpolation(input_shape, size, scale_factor, rest, options);
}

void read_resize_options(const Keywords& keywords, int rank, ResizeOptions& options) {
  for (const auto& [name, value] : keywords) {
    if (!value.is_none()) set_option(options, name, value);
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
    options.fused_coordinates = torch_fuses_coordinates();
  if (options.size.empty() == options.scale.empty()) return;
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
}

PreprocessOptions preprocess_options(const Keywords& keywords) {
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
  options.corners = as_list(get("corners"), "corners", [](nb::handle value, std::string_view name) {
    const Shape given = as_integers(value, name);
    if (given.size() != 2) wrong_type(value, "a corner", "(top, left)");
    return ImageCorner{given[0], given[1]};
  });
  options.flips = as_list(get("flips"), "flips", [](nb::handle value, std::string_view) {
    return ImageFlip{nb::cast<bool>(value[0]), nb::cast<bool>(value[1])};
  });
  if (options.like || !get("pillow_version").is_none()) {
    options.pillow_version = version_of("PIL", get("pillow_version"));
  }
  return options;
}

}  // namespace bandloom::python
