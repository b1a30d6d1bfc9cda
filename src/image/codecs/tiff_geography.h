// GeoTIFF's fields, which libtiff does not know by itself.
#pragma once

#include "image/codecs/tiff_session.h"
#include "image/metadata.h"

namespace bandloom::image {

/// Warns of what it leaves out.
Georeference read_georeference(const TiffSession& tiff, Warnings& warnings);
void write_georeference(TiffSession& tiff, const Georeference& geo);

}  // namespace bandloom::image
