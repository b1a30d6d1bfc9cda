// Edits of XMP packets, which leave every other byte as it is. A property is an attribute or an
// element, and a file may bind any prefix to its namespace.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bandloom::image {

struct XmpSpace {
  std::string_view usual_prefix;
  std::string_view uri;
};

inline constexpr XmpSpace kXmpTiff{"tiff", "http://ns.adobe.com/tiff/1.0/"};
inline constexpr XmpSpace kXmpExif{"exif", "http://ns.adobe.com/exif/1.0/"};
inline constexpr XmpSpace kXmpDimensions{"stDim", "http://ns.adobe.com/xap/1.0/sType/Dimensions#"};
inline constexpr XmpSpace kXmpPanorama{"GPano", "http://ns.google.com/photos/1.0/panorama/"};

/// Of a property that holds a whole number.
std::optional<int> xmp_integer(std::string_view xmp, const XmpSpace& space, std::string_view name);
/// Does nothing unless the property is there.
void set_xmp_number(std::string& xmp, const XmpSpace& space, std::string_view name,
                    std::string_view value);

/// Whether it lists a video, a gain map or a depth map that is stored beside the picture.
bool lists_attachments(std::string_view xmp);
/// Removes those properties, and the one that points to extended XMP.
void forget_attachments(std::string& xmp);

/// Tagged parts of the picture, such as faces.
bool has_regions(std::string_view xmp);
void forget_regions(std::string& xmp);

}  // namespace bandloom::image
