// Preprocessing of pictures that are still encoded. Of each, only what its crop reads is decoded.
#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "bandloom/preprocess.h"
#include "image/picture_file.h"

namespace bandloom::image {

struct BatchPicture {
  /// Empty if `pixels` has data.
  std::function<std::unique_ptr<PictureFile>()> open;
  /// Of the file, as its header said.
  pipeline::Size size;
  /// The rows and the columns that are resized.
  Region box;
  /// Of that box: (H, W, C) in u8.
  ConstView pixels;
};

/// With `may_shrink`, a decoder may do a part of the resize. Returns the Error of each file that
/// could not be read, and null for the other pictures.
std::vector<std::exception_ptr> preprocess_files(std::span<const BatchPicture> pictures,
                                                 const View& batch,
                                                 const PreprocessOptions& options, bool may_shrink);

}  // namespace bandloom::image
