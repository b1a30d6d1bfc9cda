#include "cpu/conv/weights.h"

#include <cstring>
#include <utility>

#include "core/workspace.h"
#include "cpu/conv/method.h"
#include "cpu/shuffle/views.h"

namespace bandloom {
namespace detail {
namespace {

int64_t gathered_bytes(const WindowProduct& product) {
  return round_up(checked_bytes({product.taps(), product.depth, product.groups * product.columns,
                                 size_of(product.weight_type)},
                                "the packed weight"),
                  kCacheLine);
}

GatheredWeights gather(const WindowProduct& product, const InlineConstView& weight,
                       std::byte* workspace) {
  const WeightKey& key = product.key;
  const auto& [dtype, shape, strides] = weight.layout;
  const int64_t size = size_of(dtype);
  // A plain weight has every group's output channels on its first axis, so it moves as one.
  const int64_t pieces = key.transposed ? key.groups : 1;
  const int64_t depth = key.transposed ? shape[0] / pieces : shape[1];
  const int64_t channels = key.transposed ? shape[1] : shape[0];
  std::memset(workspace, 0, gathered_bytes(product));
  const GatheredWeights all{dtype,     product.taps(),
                            depth,     product.groups * product.columns,
                            workspace, workspace + gathered_bytes(product)};
  if (weight.layout.element_count() == 0) return all;
  const MoveKernel move = move_kernel(key.isa, size);
  for (int64_t tap = 0; tap < all.taps; ++tap) {
    for (int64_t phase = 0; phase < key.y.phases * key.x.phases; ++phase) {
      const int64_t row = phase / key.x.phases;
      const int64_t column = phase % key.x.phases;
      const std::byte* const first =
          static_cast<const std::byte*>(weight.data) +
          (key.y.first + tap / key.x.count * key.y.step + row) * strides[2] +
          (key.x.first + tap % key.x.count * key.x.step + column) * strides[3];
      const ConstMatrix from{first, strides[key.transposed ? 0 : 1],
                             strides[key.transposed ? 1 : 0]};
      Matrix to = all.of_tap(tap).from(0, row * key.order.per_row + column * key.order.per_column);
      to.column_stride *= key.order.per_channel;
      for (int64_t piece = 0; piece < pieces; ++piece) {
        move(from.from(piece * depth, 0), to.from(0, piece * channels), depth, channels);
      }
    }
  }
  return all;
}

bool are_same(const std::vector<int32_t>& kept, const ChannelValues& given) {
  if (std::ssize(kept) != given.count) return false;
  for (int64_t i = 0; i < given.count; ++i) {
    if (kept[i] != given.of_channel<int32_t>(i)) return false;
  }
  return true;
}

}  // namespace

int64_t packing_workspace(const ConvMethod& method) {
  return gathered_bytes(method.product()) + method.spare_bytes();
}

void pack_weight(const ConvMethod& method, const InlineConstView& weight,
                 const ChannelValues& zero_points, std::byte* packed, std::byte* workspace) {
  std::memset(packed, 0, method.packed_bytes());
  method.pack(gather(method.product(), weight, workspace), zero_points, packed);
}

Buffer packed_weight(const ConvMethod& method, const InlineConstView& weight,
                     const ChannelValues& zero_points) {
  Buffer packed(method.packed_bytes());
  pack_weight(method, weight, zero_points, packed.data(), Buffer(packing_workspace(method)).data());
  return packed;
}

struct WeightStore::Entry {
  WeightKey key;
  std::vector<int32_t> zero_points;
  Buffer packed;
  const Entry* next;
};

WeightStore::WeightStore(const InlineConstView& weight, bool copies) : weight_(weight) {
  check_weight(weight, 4, "weight");
  if (!copies) return;
  const InlineLayout layout = InlineLayout::contiguous(weight.layout.dtype, weight.layout.shape);
  copy_ = Buffer(layout.byte_count());
  weight_ = {copy_.data(), layout};
  copy_view(weight, {copy_.data(), layout});
}

WeightStore::~WeightStore() {
  for (const Entry* entry = entries_; entry != nullptr;) delete std::exchange(entry, entry->next);
}

size_t WeightStore::byte_count() const {
  size_t bytes = copy_.size();
  for (const Entry* entry = entries_; entry != nullptr; entry = entry->next) {
    bytes += entry->packed.size();
  }
  return bytes;
}

const std::byte* WeightStore::packing(const ConvMethod& method,
                                      const ChannelValues& zero_points) const {
  const WeightKey& key = method.product().key;
  for (const Entry* entry = entries_; entry != nullptr; entry = entry->next) {
    if (entry->key == key && are_same(entry->zero_points, zero_points)) return entry->packed.data();
  }
  std::vector<int32_t> kept(zero_points.count);
  for (int64_t i = 0; i < zero_points.count; ++i) kept[i] = zero_points.of_channel<int32_t>(i);
  Buffer packed = packed_weight(method, weight_, zero_points);
  auto* const entry = new Entry{key, std::move(kept), std::move(packed), entries_};
  while (!entries_.compare_exchange_weak(entry->next, entry)) {
  }
  return entry->packed.data();
}

}  // namespace detail

PackedConv::PackedConv(const ConstView& weight)
    : store_(std::make_shared<detail::WeightStore>(weight, true)) {}

DType PackedConv::dtype() const {
  return store_->layout().dtype;
}

Dims PackedConv::shape() const {
  return store_->layout().shape;
}

void PackedConv::unpack(const View& weight) const {
  detail::check_matches(weight.layout, dtype(), shape(), "weight");
  detail::check_disjoint(store_->weight(), weight);
  detail::copy_view(store_->weight(), weight);
}

size_t PackedConv::byte_count() const {
  return store_->byte_count();
}

}  // namespace bandloom
