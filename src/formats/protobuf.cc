#include "formats/protobuf.h"

#include <cstring>

#include "core/checks.h"

namespace bandloom::formats {
namespace {

[[noreturn]] void fail_as_damaged() {
  detail::fail("it is truncated or damaged, or not an ONNX file");
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail_as_damaged();
}

}  // namespace

bool FieldReader::next() {
  if (rest_.empty()) return false;
  const uint64_t tag = take_varint(rest_);
  number_ = static_cast<int64_t>(tag >> 3);
  kind_ = static_cast<Kind>(tag & 7);
  expect(number_ != 0);
  if (kind_ == Kind::varint) {
    value_ = take_varint(rest_);
    return true;
  }
  expect(kind_ == Kind::sized || kind_ == Kind::fixed32 || kind_ == Kind::fixed64);
  const uint64_t size = kind_ == Kind::sized ? take_varint(rest_) : kind_ == Kind::fixed32 ? 4 : 8;
  expect(size <= rest_.size());
  payload_ = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return true;
}

void FieldReader::expect(bool is_right) const {
  if (!is_right) fail_as_damaged();
}

int64_t FieldReader::integer() const {
  expect(kind_ == Kind::varint);
  return static_cast<int64_t>(value_);
}

float FieldReader::real() const {
  expect(kind_ == Kind::fixed32);
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof(value));
  return value;
}

std::string_view FieldReader::bytes() const {
  expect(kind_ == Kind::sized);
  return payload_;
}

void FieldReader::append_integers(std::vector<int64_t>& to) const {
  if (kind_ == Kind::varint) return to.push_back(integer());
  for (std::string_view packed = bytes(); !packed.empty();) {
    to.push_back(static_cast<int64_t>(take_varint(packed)));
  }
}

void FieldReader::append_fixed(std::string& to) const {
  expect(kind_ != Kind::varint);
  to += payload_;
}

void FieldWriter::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) text_ += static_cast<char>(value | 0x80);
  text_ += static_cast<char>(value);
}

FieldWriter& FieldWriter::integer(int number, int64_t value) {
  varint(number << 3);
  varint(value);
  return *this;
}

FieldWriter& FieldWriter::real(int number, float value) {
  varint(number << 3 | 5);
  text_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  return *this;
}

FieldWriter& FieldWriter::bytes(int number, std::string_view value) {
  varint(number << 3 | 2);
  varint(value.size());
  text_ += value;
  return *this;
}

}  // namespace bandloom::formats
