#include "image/codecs/deflating_encoder.h"

#include <zlib-ng.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <new>

#include "core/arithmetic.h"

namespace bandloom::image {
namespace {

// Starting afresh this often costs under 1% of the size.
constexpr int64_t kPieceBytes = 512 << 10;
constexpr size_t kSampleBytes = 16 << 10;
constexpr int kMatchLevel = 6;
constexpr int kSampleLevel = 3;

}  // namespace

class Deflater {
 public:
  Deflater(int level, int strategy) {
    constexpr int kRawWindow = -15;
    constexpr int kMemoryLevel = 8;
    if (zng_deflateInit2(&stream_, level, Z_DEFLATED, kRawWindow, kMemoryLevel, strategy) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { zng_deflateEnd(&stream_); }

  // Unless it ends the stream, the result ends on a byte, and more blocks may follow it.
  std::span<const uint8_t> deflate(std::span<const uint8_t> data, bool ends, Bytes& room) {
    constexpr size_t kFlushBytes = 16;
    zng_deflateReset(&stream_);
    room.resize(std::max(room.size(), zng_deflateBound(&stream_, data.size()) + kFlushBytes));
    stream_.next_in = data.data();
    stream_.avail_in = data.size();
    stream_.next_out = room.data();
    stream_.avail_out = room.size();
    zng_deflate(&stream_, ends ? Z_FINISH : Z_SYNC_FLUSH);
    return {room.data(), stream_.next_out};
  }

 private:
  zng_stream stream_{};
};

struct DeflatingEncoder::Piece {
  Bytes bytes;
  uint32_t checksum = 0;
  int64_t filtered_bytes = 0;
};

class DeflatingEncoder::Worker {
 public:
  Bytes filtered;

  // A filtered photo is noise, in which a search for repeats takes several times as long as coding
  // only runs, and gives a larger file. Text and drawings need the search. A sample tells which.
  Piece compress(bool ends) {
    const std::span<const uint8_t> data = filtered;
    const size_t size = std::min(data.size(), kSampleBytes);
    const auto sample = data.subspan((data.size() - size) / 2, size);
    const auto by_runs = static_cast<double>(runs_.deflate(sample, true, room_).size());
    const auto by_matches = static_cast<double>(trial_.deflate(sample, true, room_).size());
    // A nearly empty sample says little, and the search is fast on such data.
    const bool searches = by_matches < 1.03 * by_runs || by_runs < 0.1 * static_cast<double>(size);
    const auto packed = (searches ? matches_ : runs_).deflate(data, ends, room_);
    return {{packed.begin(), packed.end()},
            zng_adler32_z(1, data.data(), data.size()),
            std::ssize(data)};
  }

 private:
  Deflater runs_{1, Z_RLE};
  Deflater trial_{kSampleLevel, Z_DEFAULT_STRATEGY};
  Deflater matches_{kMatchLevel, Z_DEFAULT_STRATEGY};
  Bytes room_;
};

DeflatingEncoder::DeflatingEncoder(const Encoding& encoding, int64_t filtered_bytes,
                                   Streams streams)
    : shape_(encoding.shape),
      filtered_bytes_(filtered_bytes),
      streams_(streams),
      piece_rows_(std::clamp<int64_t>(kPieceBytes / filtered_bytes, 1, shape_.size.height)),
      workers_(encoding.threads),
      waiting_(shape_.row_bytes()) {}

DeflatingEncoder::~DeflatingEncoder() = default;

// zlib's header and checksum.
void DeflatingEncoder::frame(Piece& piece, bool is_first, bool is_last) {
  if (is_first) {
    piece.bytes.insert(piece.bytes.begin(), {0x78, 0x9C});
    checksum_ = 1;
  }
  checksum_ = zng_adler32_combine(checksum_, piece.checksum, piece.filtered_bytes);
  for (int shift = 24; shift >= 0 && is_last; shift -= 8) {
    piece.bytes.push_back(static_cast<uint8_t>(checksum_ >> shift));
  }
}

void DeflatingEncoder::write(const ConstView& rows) {
  const int64_t row_bytes = shape_.row_bytes();
  const int64_t waiting = std::ssize(waiting_) / row_bytes - 1;
  const int64_t available = waiting + rows.layout.shape[0];
  // Row -1 is the last that was stored.
  const auto row = [&](int64_t y) {
    return y < waiting ? waiting_.data() + (y + 1) * row_bytes
                       : static_cast<const uint8_t*>(rows.data) + (y - waiting) * row_bytes;
  };
  const bool is_end = stored_rows_ + available == shape_.size.height;
  const int64_t taken = is_end ? available : available / piece_rows_ * piece_rows_;
  const int64_t count = detail::ceil_div(taken, piece_rows_);
  const auto ends = [&](int64_t i) {
    return streams_ == Streams::several || (is_end && i == count - 1);
  };

  std::vector<Piece> pieces(count);
  std::atomic<int64_t> next = 0;
  const auto work = [&](int64_t index) {
    std::unique_ptr<Worker>& worker = workers_[index];
    if (!worker) worker = std::make_unique<Worker>();
    for (int64_t i = next++; i < count; i = next++) {
      const Range own{i * piece_rows_, std::min((i + 1) * piece_rows_, taken)};
      worker->filtered.resize(own.size() * filtered_bytes_);
      for (int64_t y = own.begin; y < own.end; ++y) {
        filter(row(y), row(y - 1), worker->filtered.data() + (y - own.begin) * filtered_bytes_);
      }
      pieces[i] = worker->compress(ends(i));
    }
  };
  {
    // Not the library's pool, which is busy with the next slab.
    std::vector<std::future<void>> others;
    for (int64_t index = 1; index < std::min(std::ssize(workers_), count); ++index) {
      others.push_back(std::async(std::launch::async | std::launch::deferred, work, index));
    }
    work(0);
    for (std::future<void>& other : others) other.get();
  }
  for (int64_t i = 0; i < count; ++i) {
    frame(pieces[i], streams_ == Streams::several || stored_rows_ + i == 0, ends(i));
    store(pieces[i].bytes);
  }

  Bytes rest;
  for (int64_t y = taken - 1; y < available; ++y)
    rest.insert(rest.end(), row(y), row(y) + row_bytes);
  waiting_ = std::move(rest);
  stored_rows_ += taken;
}

}  // namespace bandloom::image
