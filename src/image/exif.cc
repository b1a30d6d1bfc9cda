#include "image/exif.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "formats/files.h"

namespace bandloom::image {
namespace {

namespace tag {
constexpr uint16_t kWidth = 0x0100;
constexpr uint16_t kHeight = 0x0101;
constexpr uint16_t kOrientation = 0x0112;
constexpr uint16_t kXResolution = 0x011A;
constexpr uint16_t kYResolution = 0x011B;
constexpr uint16_t kResolutionUnit = 0x0128;
constexpr uint16_t kPhoto = 0x8769;
constexpr uint16_t kGps = 0x8825;
constexpr uint16_t kSubjectArea = 0x9214;
constexpr uint16_t kSubjectLocation = 0xA214;
constexpr uint16_t kColourSpace = 0xA001;
constexpr uint16_t kPixelX = 0xA002;
constexpr uint16_t kPixelY = 0xA003;
constexpr uint16_t kInteroperability = 0xA005;
constexpr uint16_t kInteroperabilityIndex = 0x0001;
constexpr uint16_t kPictures = 0xB002;
// Description, make, model, software, date, artist and copyright.
constexpr std::array<uint16_t, 7> kTexts{0x010E, 0x010F, 0x0110, 0x0131, 0x0132, 0x013B, 0x8298};
// A document's, a page's and a computer's name; a rating in two forms; Windows' title, comment,
// author, keywords and subject; Photoshop's layers.
constexpr std::array<uint16_t, 11> kOtherRemarks{0x010D, 0x011D, 0x013C, 0x4746, 0x4749, 0x9C9B,
                                                 0x9C9C, 0x9C9D, 0x9C9E, 0x9C9F, 0x935C};
}  // namespace tag

constexpr uint16_t kAscii = 2;
constexpr uint16_t kShort = 3;
constexpr uint16_t kLong = 4;
constexpr uint16_t kRational = 5;
constexpr uint16_t kSignedRational = 10;
constexpr std::array<uint64_t, 14> kTypeBytes{0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4};
constexpr uint64_t kEntryBytes = 12;
// Fields may share their values, so a small file could ask for any amount.
constexpr uint64_t kMostCopiedBytes = 4 << 20;

struct Field {
  uint16_t tag = 0;
  uint16_t type = 0;
  uint64_t count = 0;
  uint64_t entry = 0;  ///< where it is
  uint64_t value = 0;  ///< and where its value is

  uint64_t bytes() const { return count * kTypeBytes.at(type); }
};
using Directory = std::vector<Field>;

const Field* find(const Directory& directory, uint16_t tag) {
  const auto found = std::ranges::find(directory, tag, &Field::tag);
  return found == directory.end() ? nullptr : &*found;
}

void put(Bytes& bytes, uint64_t at, uint64_t value, uint64_t size, bool is_little = true) {
  for (uint64_t i = 0; i < size && at + size <= bytes.size(); ++i) {
    bytes[at + (is_little ? i : size - 1 - i)] = static_cast<uint8_t>(value >> 8 * i);
  }
}

// Of a centre, a width and a height in the stored picture.
std::array<double, 4> moved(std::array<double, 4> place, int orientation, pipeline::Size upright,
                            pipeline::Size result) {
  auto [x, y, width, height] = place;
  if (orientation >= 5) {
    std::swap(x, y);
    std::swap(width, height);
  }
  if (orientation % 4 >= 2) x = static_cast<double>(upright.width) - x;
  if ((orientation - 1) % 4 >= 2) y = static_cast<double>(upright.height) - y;
  const double across = static_cast<double>(result.width) / static_cast<double>(upright.width);
  const double down = static_cast<double>(result.height) / static_cast<double>(upright.height);
  return {x * across, y * down, width * across, height * down};
}

class Reader {
 public:
  using Read = std::function<void(uint64_t at, std::span<uint8_t> to)>;

  Reader(uint64_t size, Read read)
      : size_(size), read_(std::move(read)), is_little_(bytes(0, 1)[0] == 'I') {}
  explicit Reader(std::span<const uint8_t> data)
      : Reader(data.size(), [data](uint64_t at, std::span<uint8_t> to) {
          std::ranges::copy(data.subspan(at, to.size()), to.begin());
        }) {}
  explicit Reader(std::FILE* file)
      : Reader(formats::file_size(file), [file](uint64_t at, std::span<uint8_t> to) {
          formats::read_at(file, static_cast<int64_t>(at), to.data(), std::ssize(to));
        }) {}

  bool is_little() const { return is_little_; }

  // What lies outside the data reads as 0.
  Bytes bytes(uint64_t at, uint64_t count) const {
    Bytes result(count);
    if (at + count <= size_) read_(at, result);
    return result;
  }
  uint64_t number(uint64_t at, uint64_t count) const {
    Bytes digits = bytes(at, count);
    if (is_little_) std::ranges::reverse(digits);
    uint64_t value = 0;
    for (const uint8_t digit : digits) value = value << 8 | digit;
    return value;
  }
  double value(const Directory& directory, uint16_t tag, double otherwise) const {
    const Field* const field = find(directory, tag);
    if (field == nullptr) return otherwise;
    const auto first = static_cast<double>(
        number(field->value, std::min<uint64_t>(kTypeBytes.at(field->type), 4)));
    if (field->type != kRational) return first;
    const auto second = static_cast<double>(number(field->value + 4, 4));
    return second == 0 ? otherwise : first / second;
  }

  uint64_t main_offset() const { return number(2, 2) == 42 ? number(4, 4) : 0; }
  Directory main() const { return directory(main_offset()); }
  Directory under(const Directory& parent, uint16_t tag) const {
    return directory(static_cast<uint64_t>(value(parent, tag, 0)));
  }
  Directory under(uint16_t tag) const { return under(main(), tag); }

 private:
  Directory directory(uint64_t at) const {
    Directory fields;
    uint64_t total = 0;
    const uint64_t count = at == 0 ? 0 : number(at, 2);
    for (uint64_t entry = at + 2; entry < at + 2 + count * kEntryBytes; entry += kEntryBytes) {
      if (entry + kEntryBytes > size_) break;
      Field field{static_cast<uint16_t>(number(entry, 2)),
                  static_cast<uint16_t>(number(entry + 2, 2)), number(entry + 4, 4), entry,
                  entry + 8};
      if (field.type >= kTypeBytes.size() || field.bytes() == 0) continue;
      if (field.bytes() > 4) field.value = number(entry + 8, 4);
      if (field.value + field.bytes() > size_ || total + field.bytes() > kMostCopiedBytes) continue;
      total += field.bytes();
      fields.push_back(field);
    }
    return fields;
  }

  uint64_t size_;
  Read read_;
  bool is_little_;
};

// Appends a little-endian directory to data that will lie at `base`, and returns its offset.
uint32_t append_directory(Bytes& out, uint32_t base, const Reader& reader, const Directory& fields,
                          const std::map<uint16_t, uint32_t>& pointers = {}) {
  const uint64_t start = out.size();
  out.resize(start + 2 + (fields.size() + pointers.size()) * kEntryBytes + 4);
  put(out, start, fields.size() + pointers.size(), 2);
  uint64_t entry = start + 2;
  const auto add_entry = [&](uint16_t tag, uint16_t type, uint64_t count, uint64_t value) {
    put(out, entry, tag, 2);
    put(out, entry + 2, type, 2);
    put(out, entry + 4, count, 4);
    put(out, entry + 8, value, 4);
    entry += kEntryBytes;
  };
  for (const Field& field : fields) {
    Bytes value = reader.bytes(field.value, field.bytes());
    const bool is_pair = field.type == kRational || field.type == kSignedRational;
    const int64_t unit = is_pair ? 4 : static_cast<int64_t>(kTypeBytes.at(field.type));
    for (auto first = value.begin(); first != value.end() && !reader.is_little(); first += unit) {
      std::reverse(first, first + unit);
    }
    const bool is_inline = value.size() <= 4;
    const uint64_t at = is_inline ? entry + 8 : out.size();
    add_entry(field.tag, field.type, field.count, is_inline ? 0 : base + at);
    if (!is_inline) out.resize(at + value.size() + value.size() % 2);
    std::ranges::copy(value, out.begin() + static_cast<int64_t>(at));
  }
  for (const auto& [tag, offset] : pointers) add_entry(tag, kLong, 1, offset);
  return base + static_cast<uint32_t>(start);
}

std::map<uint16_t, uint32_t> append_subdirectories(Bytes& out, uint32_t base,
                                                   const Reader& reader) {
  std::map<uint16_t, uint32_t> pointers;
  for (const uint16_t tag : {tag::kPhoto, tag::kGps}) {
    Directory fields = reader.under(tag);
    std::erase_if(fields, [](const Field& field) { return field.tag == tag::kInteroperability; });
    if (!fields.empty()) pointers[tag] = append_directory(out, base, reader, fields);
  }
  return pointers;
}

Directory texts_of(const Reader& reader) {
  Directory fields = reader.main();
  std::erase_if(fields, [&](const Field& field) {
    if (field.type != kAscii || std::ranges::count(tag::kTexts, field.tag) == 0) return true;
    // Some programs describe a TIFF's layout there, and would misread ours by it.
    const Bytes bytes = reader.bytes(field.value, std::min<uint64_t>(field.bytes(), 8));
    const std::string start(bytes.begin(), bytes.end());
    return start.starts_with("ImageJ=") || start == "{\"shape\"" || start.starts_with("<?xml") ||
           start.starts_with("<OME");
  });
  return fields;
}

bool has_other_remarks(const Reader& reader) {
  return std::ranges::any_of(reader.main(), [](const Field& field) {
    return std::ranges::count(tag::kOtherRemarks, field.tag) > 0;
  });
}

}  // namespace

std::optional<int> exif_orientation(std::span<const uint8_t> exif) {
  const Reader reader(exif);
  const double value = reader.value(reader.main(), tag::kOrientation, 0);
  return value >= 1 && value <= 8 ? std::optional(static_cast<int>(value)) : std::nullopt;
}

bool exif_says_adobe_rgb(std::span<const uint8_t> exif) {
  const Reader reader(exif);
  const Directory fields = reader.under(reader.under(tag::kPhoto), tag::kInteroperability);
  const Field* const index = find(fields, tag::kInteroperabilityIndex);
  return index != nullptr && reader.bytes(index->value, 3) == Bytes{'R', '0', '3'};
}

void mark_as_srgb(Bytes& exif) {
  const Reader reader(exif);
  const Directory photo = reader.under(tag::kPhoto);
  if (const Field* const space = find(photo, tag::kColourSpace);
      space != nullptr && space->type == kShort)
    put(exif, space->value, 1, 2, reader.is_little());
  if (!exif_says_adobe_rgb(exif)) return;
  const Directory fields = reader.under(photo, tag::kInteroperability);
  if (const Field* const index = find(fields, tag::kInteroperabilityIndex))
    put(exif, index->value + 1, '9' << 8 | '8', 2, false);
}

bool lists_only_previews(std::span<const uint8_t> index) {
  // An entry starts with flags and a type; the first is the picture itself.
  constexpr uint64_t kPictureBytes = 16;
  constexpr uint64_t kLargeThumbnails = 1;
  const Reader reader(index);
  const Directory main = reader.main();
  const Field* const entries = find(main, tag::kPictures);
  if (entries == nullptr) return false;
  for (uint64_t at = kPictureBytes; at < entries->bytes(); at += kPictureBytes) {
    if ((reader.number(entries->value + at, 4) >> 16 & 0xFF) != kLargeThumbnails) return false;
  }
  return true;
}

std::optional<Density> exif_density(std::span<const uint8_t> exif) {
  const Reader reader(exif);
  const Directory main = reader.main();
  const double unit = reader.value(main, tag::kResolutionUnit, 2);
  const double factor = unit == 3 ? kCentimetresPerInch : 1;
  const Density density{factor * reader.value(main, tag::kXResolution, 0),
                        factor * reader.value(main, tag::kYResolution, 0), unit != 1};
  return density.x > 0 && density.y > 0 ? std::optional(density) : std::nullopt;
}

void update_exif(Bytes& exif, pipeline::Size upright, pipeline::Size uncut, pipeline::Size size,
                 const std::optional<Density>& density) {
  const Reader reader(exif);
  const Directory main = reader.main();
  const Directory photo = reader.under(tag::kPhoto);
  const auto write = [&](uint64_t at, uint64_t value, uint64_t bytes) {
    put(exif, at, value, bytes, reader.is_little());
  };
  const auto set_integer = [&](const Directory& directory, uint16_t tag, uint64_t value) {
    const Field* const field = find(directory, tag);
    if (field == nullptr) return;
    const uint16_t type = field->type == kShort && value <= UINT16_MAX ? kShort : kLong;
    write(field->entry + 2, type, 2);
    write(field->entry + 4, 1, 4);
    write(field->entry + 8, value, kTypeBytes.at(type));
  };
  const int orientation = exif_orientation(exif).value_or(1);
  for (const uint16_t tag : {tag::kSubjectArea, tag::kSubjectLocation}) {
    const Field* const field = find(photo, tag);
    if (field == nullptr || field->type != kShort || field->count < 2 || field->count > 4) continue;
    std::array<double, 4> place{};
    for (uint64_t i = 0; i < field->count; ++i) {
      place[i] = static_cast<double>(reader.number(field->value + 2 * i, 2));
    }
    if (field->count == 3) place[3] = place[2];
    place = moved(place, orientation, upright, uncut);
    place[0] -= static_cast<double>(uncut.width - size.width) / 2;
    place[1] -= static_cast<double>(uncut.height - size.height) / 2;
    for (uint64_t i = 0; i < field->count; ++i) {
      write(field->value + 2 * i, std::llround(std::clamp<double>(place[i], 0, UINT16_MAX)), 2);
    }
  }
  if (orientation != 1 || uncut != size) {
    // The next directory is the thumbnail's, which would now be shown turned, or show more.
    write(reader.main_offset() + 2 + reader.number(reader.main_offset(), 2) * kEntryBytes, 0, 4);
    set_integer(main, tag::kOrientation, 1);
  }
  set_integer(main, tag::kWidth, size.width);
  set_integer(main, tag::kHeight, size.height);
  set_integer(photo, tag::kPixelX, size.width);
  set_integer(photo, tag::kPixelY, size.height);
  if (!density || !density->has_unit) return;
  for (const auto& [tag, dpi] :
       {std::pair{tag::kXResolution, density->x}, std::pair{tag::kYResolution, density->y}}) {
    constexpr double kDenominator = 1000;
    const Field* const field = find(main, tag);
    if (field == nullptr || field->type != kRational) continue;
    write(field->value, std::llround(std::clamp<double>(dpi * kDenominator, 1, UINT32_MAX)), 4);
    write(field->value + 4, static_cast<uint64_t>(kDenominator), 4);
  }
  set_integer(main, tag::kResolutionUnit, 2);
}

Bytes exif_of_tiff(std::FILE* file) {
  const Reader reader(file);
  Bytes exif{'I', 'I', 42, 0, 0, 0, 0, 0};
  const std::map<uint16_t, uint32_t> pointers = append_subdirectories(exif, 0, reader);
  const Directory texts = texts_of(reader);
  if (texts.empty() && pointers.empty()) return {};
  put(exif, 4, append_directory(exif, 0, reader, texts, pointers), 4);
  return exif;
}

bool has_fields_that_tiff_drops(std::FILE* file) {
  return has_other_remarks(Reader(file));
}

bool has_fields_that_tiff_drops(std::span<const uint8_t> exif) {
  return has_other_remarks(Reader(exif));
}

TiffExif exif_for_tiff(std::span<const uint8_t> exif, uint32_t offset) {
  const Reader reader(exif);
  TiffExif result;
  for (const Field& field : texts_of(reader)) {
    const Bytes text = reader.bytes(field.value, field.bytes());
    result.texts[field.tag].assign(text.begin(), std::ranges::find(text, 0));
  }
  result.pointers = append_subdirectories(result.directories, offset, reader);
  return result;
}

}  // namespace bandloom::image
