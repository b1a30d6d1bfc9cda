// Makes an int8 model. Link `bandloom::formats` for this.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "bandloom/tensor.h"

#pragma GCC visibility push(default)
namespace bandloom {

struct QuantizeOptions {
  /// The most harmful layers stay in float until `QuantizeReport::psnr` reaches this.
  double min_psnr = 42;
};

struct QuantizeReport {
  /// In dB, against the float model on the calibration inputs. The peak is its outputs' range.
  double psnr = 0;
  int64_t quantized_layers = 0;
  std::vector<std::string> float_layers = {};
};

/// Writes standard QDQ ONNX, whole or not at all. A sample has a view for each input of the model.
QuantizeReport quantize(const std::filesystem::path& model, const std::filesystem::path& out,
                        std::span<const std::vector<ConstView>> samples,
                        const QuantizeOptions& options = {});

}  // namespace bandloom
#pragma GCC visibility pop
