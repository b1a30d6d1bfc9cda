// Pictures that are still encoded.
#pragma once

#include <filesystem>
#include <optional>

#include "arrays.h"
#include "image/picture_file.h"

namespace bandloom::python {

/// A path or a file's bytes. It holds no open file, so a batch may have any number.
class ImageFile {
 public:
  /// `source` is what `os.fsencode` gives, or a contiguous array of bytes.
  ImageFile(nb::handle source, bool upright, int64_t max_pixels, bool keeps_indices);

  /// It needs no GIL.
  std::unique_ptr<image::PictureFile> open() const;

  /// Once `measure_images` has read its header.
  pipeline::Size size;

 private:
  std::filesystem::path path_;
  std::optional<Array> bytes_;
  image::DecodeOptions options_;
};

/// For each, None or the exception that Python would see.
nb::list exceptions_of(const std::vector<std::exception_ptr>& errors);

}  // namespace bandloom::python
