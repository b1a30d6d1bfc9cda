// Puts operands in the order in which the tile kernels read them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "bandloom/buffer.h"
#include "cpu/matmul/kernels.h"

namespace bandloom::detail {

/// The fastest arithmetic for a right operand of type `b`. Without a dot product for it, a 16-bit
/// float is either widened by the packer or left for the kernel to widen.
enum class Halves : uint8_t { widened, kept };
Dot dot_for(Isa isa, DType b, Halves halves);

/// How elements of type `a` become the left operand of `dot`.
struct LeftOperand {
  Conversion conversion;
  int32_t zero_point = 0;  ///< that is left after it, which only `byte_quads` has

  LeftOperand() = default;
  LeftOperand(DType a, int32_t a_zero_point, DType packed);
};

/// Cuts B into panels as wide as a tile. In a panel, each step is one row of units. Columns and k
/// beyond the matrix are zeros.
class PanelPacker {
 public:
  PanelPacker() = default;
  PanelPacker(Isa isa, DType source, Dot dot);

  /// For panels of fewer columns, in whole vectors.
  PanelPacker narrowed(int64_t width) const {
    PanelPacker packer = *this;
    packer.width_ = width;
    return packer;
  }

  /// From one step to the next.
  int64_t step_bytes() const { return width_ * format_.unit_bytes(); }

  void pack(ConstMatrix b, int64_t depth, int64_t columns, std::byte* panels,
            int64_t panel_stride) const;

 private:
  void pack_panel(ConstMatrix b, int64_t depth, int64_t columns, std::byte* panel) const;

  DotFormat format_{};
  int64_t width_ = 0;
  int64_t source_size_ = 0;
  Converter convert_;
  MoveKernel move_units_ = nullptr;
  InterleaveKernel interleave_ = nullptr;
};

/// The steps that one call of a kernel sums. Six rows of A then take 12 KiB of L1, and the error
/// of a long sum grows with this rather than with K.
inline constexpr int64_t kBlockSteps = 512;

/// More fill most of a tile kernel's vector.
inline constexpr int64_t kMostFewColumns = 4;

/// All of a B: for each block of `kBlockSteps`, its panels one after the other.
struct Panels {
  Isa isa;
  DType dtype;
  Dot dot;
  int64_t depth;
  int64_t columns;
  Buffer data;
  Buffer few_columns;  ///< each gapless, if there are so few that inner products may take them
};

}  // namespace bandloom::detail
