// What PNG and TIFF share: pieces of rows are filtered and deflated on all threads at once.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "image/codecs/codecs.h"

namespace bandloom::image {

class DeflatingEncoder : public Encoder {
 public:
  ~DeflatingEncoder() override;

  void write(const ConstView& rows) final;

 protected:
  enum class Streams : uint8_t {
    one,      ///< the pieces, joined, are a zlib stream
    several,  ///< each is one
  };

  /// `filtered_bytes` is the size of a row after `filter`.
  DeflatingEncoder(const Encoding& encoding, int64_t filtered_bytes, Streams streams);

  /// Called from several threads. Above the first row are zeros.
  virtual void filter(const uint8_t* row, const uint8_t* above, uint8_t* out) const = 0;
  /// Called in order.
  virtual void store(Bytes& piece) = 0;

  const pipeline::PictureShape& shape() const { return shape_; }
  /// Of each piece but the last. The file does not depend on the threads, or on how rows arrive.
  int64_t piece_rows() const { return piece_rows_; }

 private:
  class Worker;
  struct Piece;

  void frame(Piece& piece, bool is_first, bool is_last);

  pipeline::PictureShape shape_;
  int64_t filtered_bytes_;
  Streams streams_;
  int64_t piece_rows_;
  std::vector<std::unique_ptr<Worker>> workers_;
  /// The last row that was stored, and those after it that do not make a piece yet.
  Bytes waiting_;
  int64_t stored_rows_ = 0;
  uint32_t checksum_ = 1;
};

}  // namespace bandloom::image
