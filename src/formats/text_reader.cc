#include "formats/text_reader.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace bandloom::formats {
namespace {

template <class Number>
std::errc parse(std::string_view word, Number& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return end == word.data() + word.size() ? error : std::errc::invalid_argument;
}

}  // namespace

std::string as_plain_text(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return bytes.erase(0, 3);
  const bool is_little = bytes.starts_with("\xFF\xFE");
  if (!is_little && !bytes.starts_with("\xFE\xFF")) return bytes;
  size_t size = 0;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    bytes[size++] = bytes[at + (is_little ? 1 : 0)] == 0 ? bytes[at + (is_little ? 0 : 1)] : '?';
  }
  bytes.resize(size);
  return bytes;
}

bool TextReader::separates(char c) const {
  // DOS ends a file with 0x1A.
  return c == ' ' || c == '\t' || c == '\f' || c == '\x1A' ||
         (c == ',' && commas_ == Commas::separate);
}

bool TextReader::next_line() {
  while (!rest_.empty()) {
    const auto* end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    line_ = {rest_.begin(), end};
    rest_.remove_prefix(line_.size());
    rest_.remove_prefix(std::min<size_t>(rest_.size(), rest_.starts_with("\r\n") ? 2 : 1));
    ++number_;
    if (!at_line_end()) return true;
  }
  return false;
}

bool TextReader::next_data_line() {
  while (next_line()) {
    if (!line_.starts_with('%')) return true;
  }
  return false;
}

bool TextReader::at_line_end() {
  while (!line_.empty() && separates(line_.front())) line_.remove_prefix(1);
  return line_.empty();
}

std::string_view TextReader::word() {
  if (at_line_end()) return {};
  const std::string_view found{line_.begin(),
                               std::ranges::find_if(line_, [&](char c) { return separates(c); })};
  line_.remove_prefix(found.size());
  return found;
}

int64_t TextReader::integer(std::string_view what, int64_t least, int64_t most) {
  const std::string_view text = word();
  if (text.empty()) fail(what, " is missing");
  int64_t value = 0;
  bool is_whole = parse(text, value) == std::errc();
  // A table of floats writes its indices as 1.0e+00.
  if (double real = 0; !is_whole && parse(text, real) == std::errc()) {
    is_whole = real == std::floor(real) && std::abs(real) < 0x1p53;
    value = is_whole ? static_cast<int64_t>(real) : 0;
  }
  if (!is_whole || value < least || value > most) {
    fail(what, " is ", shown(text), "; it must be a whole number from ", least, " to ", most);
  }
  return value;
}

double TextReader::real() {
  const std::string_view text = word();
  if (text.empty()) fail("the value is missing");
  double value = 0;
  if (parse(text, value) == std::errc()) return value;
  // Fortran writes exponents with a D.
  std::string usual(text);
  std::ranges::replace_if(usual, [](char c) { return c == 'D' || c == 'd' || c == 'E'; }, 'e');
  const std::errc error = parse(usual, value);
  if (error == std::errc()) return value;
  const bool is_beyond = error == std::errc::result_out_of_range;
  if (is_beyond && usual.find("e-") != std::string::npos) return 0;
  fail("the value ", shown(text), is_beyond ? " is too large" : " is not a number");
}

void TextReader::expect_line_end() {
  if (!at_line_end() && !line_.starts_with('%')) fail(shown(word()), " is one word too many");
}

}  // namespace bandloom::formats
