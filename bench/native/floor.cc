// The floor of a case: reading its input and writing its output, with no arithmetic.
#include <algorithm>
#include <cstring>

#include "cpu/parallel.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "floor.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// Reads and writes advance together, in `pieces` steps, by blocks of four vectors.
template <bool kStream>
void move_as(const uint8_t* in, int64_t in_bytes, uint8_t* out, int64_t out_bytes, int64_t pieces) {
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kBlock = 4 * kVectorBytes;
  hn::Vec<decltype(d)> v[4] = {};
  const int64_t in_step = (in_bytes << 16) / pieces;
  const int64_t out_step = (out_bytes << 16) / pieces;
  int64_t read = 0;
  int64_t written = 0;
  for (int64_t piece = 1; piece <= pieces; ++piece) {
    for (; read + kBlock <= piece * in_step >> 16; read += kBlock) {
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) v[i] = hn::Xor(v[i], hn::LoadU(d, in + read + i * kVectorBytes));
    }
    for (; written + kBlock <= piece * out_step >> 16; written += kBlock) {
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) put(v[i], out + written + i * kVectorBytes, kStream);
    }
  }
  if (out_bytes >= kVectorBytes) put(hn::Xor(hn::Xor(v[0], v[1]), hn::Xor(v[2], v[3])), out, false);
  if (kStream) hwy::FlushStream();
}

void move(const uint8_t* in, int64_t in_bytes, uint8_t* out, int64_t out_bytes, int64_t pieces,
          bool stream) {
  (stream ? move_as<true> : move_as<false>)(in, in_bytes, out, out_bytes, pieces);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

/// `out` is aligned to a cache line. `piece_bytes` of the larger side are moved at a time.
extern "C" [[gnu::visibility("default")]] void bench_floor(const uint8_t* in, int64_t in_bytes,
                                                           uint8_t* out, int64_t out_bytes,
                                                           int64_t piece_bytes, int64_t stream,
                                                           int64_t threads) {
  constexpr int64_t kLine = 64;
  parallel_for(default_executor(), threads, static_cast<int>(threads), [&](int64_t task, int) {
    const Range from = even_share(in_bytes / kLine, threads, task);
    const Range to = even_share(out_bytes / kLine, threads, task);
    const int64_t pieces = std::max(from.size(), to.size()) * kLine / piece_bytes + 1;
    BANDLOOM_FOR_ISA(cpu_info().isas.front(), move)
    (in + from.begin * kLine, from.size() * kLine, out + to.begin * kLine, to.size() * kLine,
     pieces, stream != 0);
  });
}

}  // namespace bandloom::detail
#endif
