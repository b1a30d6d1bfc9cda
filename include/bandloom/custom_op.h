// Operators of the user's own, for models.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "bandloom/tensor.h"

#pragma GCC visibility push(default)
namespace bandloom {

using Attribute = std::variant<int64_t, float, std::string, Dims, std::vector<float>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Inputs that a node leaves out are not passed. 16-bit floats arrive as f32.
struct CustomOp {
  /// Fills the outputs. The views have any strides. It may be called from several threads at once,
  /// and what it throws reaches the caller of the model.
  std::function<void(std::span<const ConstView> inputs, std::span<const View> outputs,
                     const Attributes& attributes)>
      compute;
  /// The types and shapes of the outputs. Without it, there is one, which is like the first input.
  std::function<std::vector<Layout>(std::span<const Layout> inputs, const Attributes& attributes)>
      shape = {};
  /// A promise that an output pixel depends only on the input pixels within this distance, and not
  /// on its place. With it, an operator on (N, C, H, W) that keeps N, H and W joins the streaming:
  /// it gets tiles as if they were whole pictures, and the rim of each result is dropped.
  std::optional<int64_t> reach = {};
};

/// For the models that are loaded afterwards. It replaces an earlier one, or one of ONNX's own.
void register_op(const std::string& domain, const std::string& name, CustomOp op);

}  // namespace bandloom
#pragma GCC visibility pop
