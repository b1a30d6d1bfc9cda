#include "image_files.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "arguments.h"
#include "cpu/parallel.h"
#include "image/levels.h"
#include "module.h"
#include "torch_threads.h"

namespace bandloom::python {
namespace {

// A header in the page cache takes less than a thread does to wake.
constexpr int64_t kHeadersPerThread = 4;

nb::list measure_images(const nb::list& given) {
  std::vector<ImageFile*> files;
  for (const nb::handle file : given) files.push_back(&nb::cast<ImageFile&>(file));
  const int64_t count = std::ssize(files);
  std::vector<std::exception_ptr> errors(count);
  {
    const Computation computation({});
    const auto threads =
        static_cast<int>(std::clamp<int64_t>(count / kHeadersPerThread, 1, get_num_threads()));
    detail::parallel_for(default_executor(), count, threads, [&](int64_t i, int) {
      try {
        files[i]->size = files[i]->open()->shape.size;
      } catch (const Error&) {
        errors[i] = std::current_exception();
      }
    });
  }
  return exceptions_of(errors);
}

// With 0 channels, they are the file's own. It also returns the name of `Metadata::sample_type`.
nb::tuple read_image_file(const ImageFile& file, int64_t channels) {
  pipeline::Source source;
  std::optional<DType> stored;
  {
    const Computation computation({});
    auto opened = file.open();
    stored = opened->metadata().sample_type;
    source = std::move(opened);
  }
  const pipeline::PictureShape shape =
      channels == 0 ? source->shape : pipeline::PictureShape{source->shape.size, channels};
  const Array result = new_array({}, shape.layout(shape.size.height));
  {
    const Computation computation({});
    if (channels != 0) source = image::as_levels(std::move(source), channels);
    pipeline::read_all(*source, result.view);
  }
  return nb::make_tuple(result.object, stored ? name_of(*stored) : "");
}

}  // namespace

ImageFile::ImageFile(nb::handle source, bool upright, int64_t max_pixels, bool keeps_indices)
    : options_{max_pixels, upright, keeps_indices} {
  if (nb::isinstance<nb::bytes>(source)) {
    path_ = as_path(nb::borrow<nb::bytes>(source));
    if (image::is_standard_stream(path_)) path_ = "." / path_;
  } else {
    bytes_ = as_array(source, "source", Access::read);
  }
}

std::unique_ptr<image::PictureFile> ImageFile::open() const {
  if (!bytes_) return std::make_unique<image::PictureFile>(image::Input(path_), options_);
  const std::span bytes(static_cast<const std::byte*>(bytes_->view.data),
                        bytes_->view.layout.element_count());
  return std::make_unique<image::PictureFile>(image::Input(bytes), options_);
}

nb::list exceptions_of(const std::vector<std::exception_ptr>& errors) {
  nb::list found;
  for (const std::exception_ptr& error : errors) {
    try {
      // The call takes it through the module's translator.
      if (error) nb::cpp_function([&] { std::rethrow_exception(error); })();
      found.append(nb::none());
    } catch (const nb::python_error& translated) {
      found.append(translated.value());
    }
  }
  return found;
}

void define_image_files(nb::module_& module) {
  module.attr("MAX_PIXELS") = image::kDefaultMaxPixels;
  nb::class_<ImageFile>(module, "ImageFile")
      .def(nb::init<nb::handle, bool, int64_t, bool>())
      .def_prop_ro(
          "size",
          [](const ImageFile& file) { return std::pair(file.size.height, file.size.width); })
      .def("read", read_image_file);
  module.def("measure_images", measure_images);
}

}  // namespace bandloom::python
