// Pixel shuffle: (..., C·r², H, W) to (..., C, H·r, W·r), and its inverse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "bandloom/executor.h"
#include "bandloom/option_names.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {
struct ShuffleProgram;
}

#pragma GCC visibility push(default)
namespace bandloom {

/// Which channel holds row i and column j of a block of channel c.
enum class ShuffleOrder : uint8_t {
  crd,  ///< (c·r + i)·r + j, as torch
  dcr,  ///< (i·r + j)·C + c, as TensorFlow and ONNX's default
};

struct ShuffleOptions {
  int64_t factor = 2;
  ShuffleOrder order = ShuffleOrder::crd;
  /// Height and width follow this axis. Axes after those are carried along, which is how elements
  /// of any size are moved. Negative axes count from the end.
  int channel_axis = -3;
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
};

/// These throw Error if the factor does not divide the channels, or the height and width.
Dims pixel_shuffle_shape(const Dims& input_shape, const ShuffleOptions& options);
Dims pixel_unshuffle_shape(const Dims& input_shape, const ShuffleOptions& options);

/// `output` has the input's type, and any strides. Elements are copied bit for bit.
void pixel_shuffle(const ConstView& input, const View& output, const ShuffleOptions& options);
void pixel_unshuffle(const ConstView& input, const View& output, const ShuffleOptions& options);

/// Immutable, cheap to copy, and safe to run from several threads.
class ShufflePlan {
 public:
  ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options);
  static ShufflePlan unshuffle(const Layout& input, const Layout& output,
                               const ShuffleOptions& options);

  /// It is 0; a workspace is taken so that all plans run alike.
  size_t workspace_size() const;
  int max_workers() const;
  std::string explain() const;
  /// Allocates nothing. The views have the planned layouts.
  void run(const ConstView& input, const View& output, std::span<std::byte> workspace = {},
           Executor& executor = default_executor()) const;

 private:
  ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options,
              bool inverse);

  std::shared_ptr<const detail::ShuffleProgram> program_;
};

}  // namespace bandloom
#pragma GCC visibility pop
