#include "image/xmp.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace bandloom::image {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kNameEnds = " \t\r\n=/>";

// The properties of a namespace whose names start so.
struct Family {
  XmpSpace space;
  std::string_view start;
};

constexpr XmpSpace kGoogleCamera{"GCamera", "http://ns.google.com/photos/1.0/camera/"};
// Each says that something is attached.
constexpr std::array<Family, 9> kAttachments{
    {{{"Container", "http://ns.google.com/photos/1.0/container/"}, ""},
     {{"hdrgm", "http://ns.adobe.com/hdr-gain-map/1.0/"}, ""},
     {{"HDRGainMap", "http://ns.apple.com/HDRGainMap/1.0/"}, ""},
     {{"GDepth", "http://ns.google.com/photos/1.0/depthmap/"}, ""},
     {{"GImage", "http://ns.google.com/photos/1.0/image/"}, ""},
     {{"GAudio", "http://ns.google.com/photos/1.0/audio/"}, ""},
     {{"Device", "http://ns.google.com/photos/dd/1.0/device/"}, ""},
     {kGoogleCamera, "MotionPhoto"},
     {kGoogleCamera, "MicroVideo"}}};
// These only serve those.
constexpr std::array<Family, 2> kPointers{
    {{{"Item", "http://ns.google.com/photos/1.0/container/item/"}, ""},
     {{"xmpNote", "http://ns.adobe.com/xmp/note/"}, "HasExtendedXMP"}}};

constexpr std::array<Family, 2> kRegions{
    {{{"mwg-rs", "http://www.metadataworkinggroup.com/schemas/regions/"}, "Regions"},
     {{"MP", "http://ns.microsoft.com/photo/1.2/"}, "RegionInfo"}}};

struct Property {
  size_t begin = kNowhere;  ///< of the whole attribute or element
  size_t end = kNowhere;
  std::string_view name = {};
  std::string_view value = {};
};

// The first attribute or element from `from` on whose name starts with `start`.
Property find_property(std::string_view xmp, std::string_view start, size_t from = 0) {
  for (size_t at = xmp.find(start, std::max<size_t>(from, 1)); at != kNowhere;
       at = xmp.find(start, at + 1)) {
    const bool is_element = xmp[at - 1] == '<';
    if (!is_element && kBlanks.find(xmp[at - 1]) == kNowhere) continue;
    const size_t name_end = xmp.find_first_of(kNameEnds, at);
    if (name_end == kNowhere) break;
    const std::string_view name = xmp.substr(at, name_end - at);
    if (is_element) {
      const size_t head_end = xmp.find('>', name_end);
      if (head_end == kNowhere) break;
      if (xmp[head_end - 1] == '/') return {at - 1, head_end + 1, name, xmp.substr(head_end, 0)};
      const size_t tail = xmp.find("</" + std::string(name), head_end);
      const size_t tail_end = xmp.find('>', tail);
      if (tail_end == kNowhere) break;
      return {at - 1, tail_end + 1, name, xmp.substr(head_end + 1, tail - head_end - 1)};
    }
    const size_t equals = xmp.find_first_not_of(kBlanks, name_end);
    if (equals == kNowhere || xmp[equals] != '=') continue;
    const size_t opening = xmp.find_first_not_of(kBlanks, equals + 1);
    if (opening == kNowhere || (xmp[opening] != '"' && xmp[opening] != '\'')) continue;
    const size_t closing = xmp.find(xmp[opening], opening + 1);
    if (closing == kNowhere) break;
    return {at, closing + 1, name, xmp.substr(opening + 1, closing - opening - 1)};
  }
  return {};
}

// With its colon.
std::string prefix_of(std::string_view xmp, const XmpSpace& space) {
  constexpr std::string_view kBinding = "xmlns:";
  for (Property found; (found = find_property(xmp, kBinding, found.end + 1)).begin != kNowhere;
       --found.end) {
    if (found.value == space.uri) return std::string(found.name.substr(kBinding.size())) + ':';
  }
  return std::string(space.usual_prefix) + ':';
}

Property find_named(std::string_view xmp, const std::string& name) {
  Property found = find_property(xmp, name);
  while (found.begin != kNowhere && found.name != name) found = find_property(xmp, name, found.end);
  return found;
}

void remove_family(std::string& xmp, const Family& family) {
  const std::string prefix = prefix_of(xmp, family.space);
  const std::string start = prefix + std::string(family.start);
  std::string kept;
  size_t copied = 0;
  for (Property found; (found = find_property(xmp, start, copied)).begin != kNowhere;) {
    kept.append(xmp, copied, std::max(found.begin, copied) - copied);
    copied = found.end;
  }
  xmp = kept + xmp.substr(copied);
  // Some viewers go by the binding alone.
  if (xmp.find(prefix) != kNowhere) return;
  const Property binding = find_named(xmp, "xmlns:" + prefix.substr(0, prefix.size() - 1));
  if (binding.begin != kNowhere) xmp.erase(binding.begin, binding.end - binding.begin);
}

std::string_view number_in(std::string_view xmp, const XmpSpace& space, std::string_view name) {
  std::string_view value = find_named(xmp, prefix_of(xmp, space) + std::string(name)).value;
  value.remove_prefix(std::min(value.find_first_not_of(kBlanks), value.size()));
  return value.substr(0, value.find_first_not_of("0123456789/"));
}

}  // namespace

std::optional<int> xmp_integer(std::string_view xmp, const XmpSpace& space, std::string_view name) {
  const std::string_view digits = number_in(xmp, space, name);
  const char* const first = digits.data();
  int value = 0;
  const auto result = std::from_chars(first, first + digits.size(), value);
  return result.ec == std::errc() ? std::optional(value) : std::nullopt;
}

void set_xmp_number(std::string& xmp, const XmpSpace& space, std::string_view name,
                    std::string_view value) {
  const std::string_view digits = number_in(xmp, space, name);
  if (!digits.empty()) xmp.replace(digits.data() - xmp.data(), digits.size(), value);
}

bool lists_attachments(std::string_view xmp) {
  return std::ranges::any_of(kAttachments, [&](const Family& family) {
    const Property found =
        find_property(xmp, prefix_of(xmp, family.space) + std::string(family.start));
    // Cameras also write MotionPhoto="0".
    return found.begin != kNowhere && (family.start.empty() || found.value != "0");
  });
}

void forget_attachments(std::string& xmp) {
  for (const Family& family : kAttachments) remove_family(xmp, family);
  for (const Family& family : kPointers) remove_family(xmp, family);
}

bool has_regions(std::string_view xmp) {
  return std::ranges::any_of(kRegions, [&](const Family& family) {
    return find_property(xmp, prefix_of(xmp, family.space) + std::string(family.start)).begin !=
           kNowhere;
  });
}

void forget_regions(std::string& xmp) {
  for (const Family& family : kRegions) remove_family(xmp, family);
}

}  // namespace bandloom::image
