#include "image/video/y4m.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <sstream>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "formats/files.h"
#include "image/format.h"

namespace bandloom::image {
namespace {

using detail::fail;
using detail::shown;

constexpr size_t kMaxLine = 4096;
constexpr std::string_view kRangeField = "XCOLORRANGE=";

int64_t number_in(std::string_view digits, std::string_view field) {
  int32_t value = -1;
  const char* const first = digits.data();
  const char* const last = first + digits.size();
  if (std::from_chars(first, last, value).ptr != last || value < 0) {
    fail("its header's field ", shown(field), " is damaged");
  }
  return value;
}

void read_colour_format(std::string_view field, Y4mHeader& header) {
  const std::string_view name = field.substr(1);
  header.has_chroma = !name.starts_with("mono");
  const std::string_view family = name.substr(0, header.has_chroma ? 3 : 4);
  const std::string_view rest = name.substr(family.size());
  const bool names_siting =
      family == "420" && (rest == "jpeg" || rest == "mpeg2" || rest == "paldv");
  header.bits = rest.empty() || names_siting ? 8 : 0;
  for (const int bits : {9, 10, 12, 14, 16}) {
    if (rest == detail::concat(header.has_chroma ? "p" : "", bits)) header.bits = bits;
  }
  if (header.bits == 0 ||
      (family != "420" && family != "422" && family != "444" && family != "mono")) {
    fail("its colour format is ", shown(name),
         "; it must be 4:2:0, 4:2:2, 4:4:4 or mono, without alpha");
  }
  // The deep formats cannot say where chroma lies, and nearly all such video has it as MPEG-2 does.
  const bool is_left = family == "422" || header.bits > 8 || rest == "mpeg2" || rest == "paldv";
  header.subsampling = {};
  if (family == "420") header.subsampling[0] = {2, rest == "paldv"};
  if (family == "420" || family == "422") header.subsampling[1] = {2, is_left};
}

}  // namespace

Y4mHeader Y4mHeader::parse(std::string_view line) {
  std::istringstream fields{std::string(line)};
  std::string field;
  if (!(fields >> field) || field != "YUV4MPEG2") fail("it does not start with YUV4MPEG2");
  Y4mHeader header;
  read_colour_format("C420jpeg", header);
  while (fields >> field) {
    const std::string_view value = std::string_view(field).substr(1);
    if (field[0] == 'W' || field[0] == 'H') {
      (field[0] == 'W' ? header.size.width : header.size.height) = number_in(value, field);
    } else if (field[0] == 'A') {
      const size_t colon = value.find(':');
      header.aspect = {number_in(value.substr(0, colon), field),
                       number_in(colon == value.npos ? "" : value.substr(colon + 1), field)};
    } else if (field.starts_with(kRangeField)) {
      header.is_full_range = field.ends_with("=FULL");
    } else {
      if (field[0] == 'I' && value != "p" && value != "?") {
        fail("the video is interlaced; deinterlace it first, as with ffmpeg's `-vf bwdif`");
      }
      if (field[0] == 'C') read_colour_format(field, header);
      header.other_fields.push_back(field);
    }
  }
  if (header.size.pixels() == 0) fail("its header lacks a width or a height above 0");
  check_size(Format::y4m, header.size);
  return header;
}

std::string Y4mHeader::text() const {
  std::string line = detail::concat("YUV4MPEG2 W", size.width, " H", size.height);
  // In the usual order, which some readers expect.
  const auto add_fields = [&](bool are_before_aspect) {
    for (const std::string& field : other_fields) {
      if ((field[0] == 'F' || field[0] == 'I') == are_before_aspect) line += ' ' + field;
    }
  };
  add_fields(true);
  if (aspect) line += detail::concat(" A", (*aspect)[0], ':', (*aspect)[1]);
  add_fields(false);
  if (is_full_range) line += detail::concat(' ', kRangeField, *is_full_range ? "FULL" : "LIMITED");
  return line + '\n';
}

Y4mHeader Y4mHeader::resized(pipeline::Size other) const {
  Y4mHeader result = *this;
  result.size = other;
  // A stretch that is only the rounding of a side is not worth an odd ratio.
  const int64_t wide = size.width * other.height;
  const int64_t high = size.height * other.width;
  if (!aspect || (*aspect)[0] * (*aspect)[1] == 0 ||
      2 * std::abs(wide - high) <= size.width + size.height)
    return result;
  auto& [across, down] = *result.aspect;
  across *= wide;
  down *= high;
  const int64_t divisor = std::max(std::gcd(across, down), int64_t{1});
  const int64_t excess = detail::ceil_div(std::max(across, down) / divisor, INT32_MAX);
  for (int64_t& side : *result.aspect) side = std::max<int64_t>(side / divisor / excess, 1);
  return result;
}

pipeline::Size Y4mHeader::chroma_size() const {
  if (!has_chroma) return {};
  return {detail::ceil_div(size.height, subsampling[0].factor),
          detail::ceil_div(size.width, subsampling[1].factor)};
}

int64_t Y4mHeader::frame_bytes() const {
  return static_cast<int64_t>(size.pixels() + 2 * chroma_size().pixels()) * size_of(dtype());
}

void Y4mHeader::clamp_levels(std::byte* frame) const {
  if (bits == 8) return;
  const auto most = static_cast<uint16_t>((1 << bits) - 1);
  for (uint16_t& level : std::span(reinterpret_cast<uint16_t*>(frame), frame_bytes() / 2)) {
    level = std::min(level, most);
  }
}

View Y4mHeader::plane(std::byte* frame, int index) const {
  const pipeline::Size own = index == 0 ? size : chroma_size();
  const double before = index == 0 ? 0 : size.pixels() + (index - 1) * own.pixels();
  return {frame + static_cast<int64_t>(before) * size_of(dtype()),
          Layout::contiguous(dtype(), {own.height, own.width})};
}

Y4mReader::Y4mReader(std::FILE* file, std::string first_bytes)
    : file_(file),
      unread_(std::move(first_bytes)),
      header_(Y4mHeader::parse(read_line().value_or(""))) {}

size_t Y4mReader::read(void* data, size_t bytes) {
  const size_t old = unread_.copy(static_cast<char*>(data), bytes);
  unread_.erase(0, old);
  const size_t count = old + std::fread(static_cast<char*>(data) + old, 1, bytes - old, file_);
  if (std::ferror(file_) != 0) formats::fail_with_errno();
  return count;
}

std::optional<std::string> Y4mReader::read_line() {
  std::string line;
  for (char next = 0; read(&next, 1) == 1; line += next) {
    if (next == '\n') return line;
    if (line.size() == kMaxLine) fail("a header is over the limit of ", kMaxLine, " bytes");
  }
  if (!line.empty()) fail("the video is cut short, in a header");
  return std::nullopt;
}

bool Y4mReader::read_frame(std::span<std::byte> frame) {
  const std::optional<std::string> line = read_line();
  if (!line) return false;
  ++frames_;
  if (*line != "FRAME" && !line->starts_with("FRAME "))
    fail("frame ", frames_, " does not start with FRAME");
  if (read(frame.data(), frame.size()) != frame.size())
    fail("the video is cut short, in frame ", frames_);
  return true;
}

}  // namespace bandloom::image
