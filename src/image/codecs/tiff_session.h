// libtiff's handle, on a file of ours.
#pragma once

#include <tiffio.h>

#include <cstdio>
#include <optional>
#include <string>

namespace bandloom::image {

class TiffSession {
 public:
  /// `mode` is that of `TIFFOpen`.
  TiffSession(std::FILE* file, const char* mode);
  TiffSession(const TiffSession&) = delete;
  TiffSession& operator=(const TiffSession&) = delete;
  ~TiffSession();

  TIFF* get() const { return tiff_; }
  /// Throws libtiff's first error since the last call, unless `succeeded`.
  void check(bool succeeded);
  /// Whether one of libtiff's warnings has had these words.
  bool has_warned_of(const char* words) const { return warnings_.find(words) != std::string::npos; }

  /// With the format's default for a field that has one.
  template <class T>
  T field(uint32_t tag, T otherwise = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &otherwise);
    return otherwise;
  }
  template <class... Values>
  void set(uint32_t tag, Values... values) {
    check(TIFFSetField(tiff_, tag, values...) == 1);
  }

 private:
  static TiffSession& of(void* handle) { return *static_cast<TiffSession*>(handle); }

  std::FILE* file_;
  TIFF* tiff_ = nullptr;
  std::string error_;
  std::string warnings_;
  int system_error_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace bandloom::image
