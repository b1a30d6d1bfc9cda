// Lines and numbers of a text file, with errors that give the line.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/checks.h"

namespace bandloom::formats {

using detail::shown;

/// Takes a byte order mark off `bytes`. If it marks UTF-16, what is not ASCII becomes '?'.
std::string as_plain_text(std::string bytes);

/// Lines end in LF, CRLF or CR. Words are separated by blanks, and by commas too if asked.
class TextReader {
 public:
  enum class Commas : uint8_t { in_words, separate };

  TextReader(std::string_view text, Commas commas) : rest_(text), commas_(commas) {}

  /// Moves to the next line that is not blank, if there is one.
  bool next_line();
  /// And that is no comment, which starts with '%'.
  bool next_data_line();
  bool at_line_end();
  /// Empty at the end of the line.
  std::string_view word();
  /// `what` names the number in an error.
  int64_t integer(std::string_view what, int64_t least, int64_t most);
  double real();
  void expect_line_end();
  int64_t bytes_left() const { return std::ssize(rest_) + std::ssize(line_); }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    detail::fail("line ", number_, ": ", parts...);
  }

 private:
  bool separates(char c) const;

  std::string_view rest_;
  std::string_view line_;
  int64_t number_ = 0;
  Commas commas_;
};

}  // namespace bandloom::formats
