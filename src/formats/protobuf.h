// The wire format of protocol buffers. libprotobuf would clash with the copies inside torch and
// ONNX Runtime.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bandloom::formats {

/// Goes through the fields of one message. Each accessor throws Error if the field has another
/// kind.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : rest_(message) {}

  /// Throws Error if the next field is cut off or malformed.
  bool next();
  int64_t number() const { return number_; }

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  /// Of a repeated field, packed or not.
  void append_integers(std::vector<int64_t>& to) const;
  /// The same for numbers of a fixed width, as their bytes.
  void append_fixed(std::string& to) const;

 private:
  enum class Kind : uint8_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };
  void expect(bool is_right) const;

  std::string_view rest_;
  int64_t number_ = 0;
  Kind kind_ = Kind::varint;
  uint64_t value_ = 0;
  std::string_view payload_;
};

class FieldWriter {
 public:
  FieldWriter& integer(int number, int64_t value);
  FieldWriter& real(int number, float value);
  FieldWriter& bytes(int number, std::string_view value);
  FieldWriter& message(int number, const FieldWriter& value) { return bytes(number, value.text()); }

  const std::string& text() const { return text_; }

 private:
  void varint(uint64_t value);
  std::string text_;
};

}  // namespace bandloom::formats
