// What each task of a streamed stage makes, and where a worker keeps it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "bandloom/buffer.h"
#include "graph/stream/schedule.h"
#include "graph/stream/walk.h"

namespace bandloom::graph {

struct StreamedPlan {
  /// `stored_rows` has an entry for each layer, of which those of the stores count. If it is empty,
  /// they store all their rows.
  StreamedPlan(Chain layers, const Tiling& tiling, std::span<const Range> stored_rows = {});

  /// Along one axis, for each layer of one slab or strip.
  struct Share {
    std::vector<Range> made;
    std::vector<Range> held;  ///< with the margins that are read
  };

  /// Rows of about one size are shared by all layers, the last one freed first, as it is in cache.
  struct Pool {
    int64_t row_bytes = 0;
    int64_t rows = 0;
    int64_t offset = 0;
    int64_t stack_offset = 0;  ///< of the pointers to those that are free
  };

  struct Place {
    size_t pool = 0;
    int64_t lead_bytes = 0;  ///< before a row's first held pixel
    int64_t table_size = 1;  ///< a power of two
    int64_t table_offset = 0;
    int64_t state_offset = 0;
  };

  /// The work that is done twice, as a share of the rest.
  double overlap() const;

  Chain chain;
  Readers readers;
  std::vector<int> stores;
  std::vector<Share> slabs;
  std::vector<Share> strips;
  std::vector<Pool> pools;
  std::vector<Place> places;
  /// The rows above and below the picture, by their `Margin::fill`.
  std::map<uint32_t, Buffer> constant_rows;
  // Of a `Ring` and a `Range` for each layer, and the top of each pool's stack.
  int64_t rings_offset = 0;
  int64_t held_offset = 0;
  int64_t tops_offset = 0;
  int64_t scratch_offset = 0;
  int64_t spare_offset = 0;
  int64_t worker_bytes = 0;

 private:
  std::vector<Share> share_out(int axis, int64_t count, std::span<const Range> stored) const;
  void size_rows();
  void count_rows();
  void lay_out_workspace();
};

/// Repeats the 4 bytes of `fill`.
void fill_bytes(std::byte* to, int64_t bytes, uint32_t fill);

}  // namespace bandloom::graph
