// What the kernels of both kinds of core share. `platform.h` is the device's, or that of a test.
#pragma once

#include "jobs.h"
#include "platform.h"

namespace bandloom::ascend {

using pto::DYNAMIC;

/// Among the cores of its kind in this launch.
struct Core {
  int index;
  int count;

  /// Its tasks are neighbours, and no core has two more than another.
  BANDLOOM_CORE int64_t first_of(int64_t tasks) const { return tasks * index / count; }
  BANDLOOM_CORE int64_t end_of(int64_t tasks) const { return tasks * (index + 1) / count; }
};

BANDLOOM_CORE int at_most(int limit, int64_t left) {
  return left < limit ? static_cast<int>(left) : limit;
}

BANDLOOM_CORE int64_t pieces_of(int64_t size, int64_t piece) {
  return (size + piece - 1) / piece;
}

BANDLOOM_CORE int bytes_of(Type type) {
  return type == Type::f32 ? 4 : 2;
}

template <class T>
BANDLOOM_CORE __gm__ T* global(Address address) {
  return reinterpret_cast<__gm__ T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class Tile>
BANDLOOM_CORE void place(Tile& tile, int offset) {
  TASSIGN(tile, kFirstOnChip + offset);
}

/// What `kFrom` has been given so far comes before what `kTo` is given next.
template <pipe_t kFrom, pipe_t kTo>
BANDLOOM_CORE void order() {
  constexpr int kSpareEvent = 2;
  raise_flag<kFrom, kTo>(kSpareEvent);
  await_flag<kFrom, kTo>(kSpareEvent);
}

/// Two buffers or one, which `kWriter` fills while `kReader` empties the other.
template <pipe_t kWriter, pipe_t kReader>
class Turns {
 public:
  BANDLOOM_CORE explicit Turns(int buffers = 2) : buffers_(buffers) {
    for (int i = 0; i < buffers_; ++i) raise_flag<kReader, kWriter>(i);
  }

  /// Returns the buffer to fill.
  BANDLOOM_CORE int begin() {
    await_flag<kReader, kWriter>(turn_);
    return turn_;
  }
  BANDLOOM_CORE void filled() { order<kWriter, kReader>(); }
  BANDLOOM_CORE void emptied() {
    raise_flag<kReader, kWriter>(turn_);
    turn_ = (turn_ + 1) % buffers_;
  }
  /// A kernel must leave no flag raised.
  BANDLOOM_CORE void close() {
    for (int i = 0; i < buffers_; ++i) await_flag<kReader, kWriter>(i);
  }

 private:
  int buffers_;
  int turn_ = 0;
};

}  // namespace bandloom::ascend
