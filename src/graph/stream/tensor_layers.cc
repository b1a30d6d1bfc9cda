// Between rows and whole tensors, which may have any strides.
#include <utility>

#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

class TensorLayer : public Layer {
 public:
  TensorLayer(Isa isa, int value, const Plane& rows, Dims order, bool stores)
      : move_(detail::move_kernel(isa, size_of(rows.dtype))),
        value_(value),
        order_(std::move(order)),
        pixel_bytes_(rows.pixel_bytes),
        stores_(stores) {
    plane = rows;
    label = stores ? "store" : "load";
    cycles = 0.5 * static_cast<double>(rows.channels);
    (stores ? tensor_writes : tensor_reads).push_back(value);
    tensor_axis = static_cast<int>(order_[2]);
    if (stores) plane = {rows.size, rows.channels, rows.dtype, 0};
  }

  void run(const Step& step) const override {
    const Placed& tensor = step.tensors[value_];
    const auto stride = [&](int axis) { return broadcast_stride(tensor, order_[axis]); };
    const int64_t x = step.columns.begin;
    const int64_t size = size_of(plane.dtype);
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      const detail::Matrix pixels{
          tensor.data + step.image * stride(0) + y * stride(2) + x * stride(3), stride(3),
          stride(1)};
      if (stores_) {
        move_({step.in(0, y, x), pixel_bytes_, size}, pixels, step.columns.size(), plane.channels);
      } else {
        move_(pixels, {step.out(y, x), pixel_bytes_, size}, step.columns.size(), plane.channels);
      }
    }
  }

 private:
  detail::MoveKernel move_;
  int value_;
  Dims order_;
  int64_t pixel_bytes_;
  bool stores_;
};

}  // namespace

int64_t broadcast_stride(const Placed& tensor, int64_t axis) {
  const int64_t own = axis + std::ssize(tensor.shape) - 4;
  return own < 0 || tensor.shape[own] == 1 ? 0 : tensor.byte_strides[own];
}

std::shared_ptr<Layer> load_layer(Isa isa, int value, const Plane& plane, Dims order) {
  return std::make_shared<TensorLayer>(isa, value, plane, std::move(order), false);
}

std::shared_ptr<Layer> store_layer(Isa isa, int value, const Plane& plane, Dims order) {
  return std::make_shared<TensorLayer>(isa, value, plane, std::move(order), true);
}

}  // namespace bandloom::graph
