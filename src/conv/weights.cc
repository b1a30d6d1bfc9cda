#include "conv/weights.h"

#include <cstring>
#include <utility>

#include "core/checks.h"
#include "core/memory_limit.h"
#include "shuffle/views.h"

namespace bandloom {
namespace detail {

struct WeightStore::Entry {
  WeightKey key;
  std::shared_ptr<const Packing> packing;
  const Entry* next;
};

Buffer zeroed_buffer(std::initializer_list<int64_t> sizes) {
  double bytes = 1;
  for (const int64_t size : sizes) bytes *= static_cast<double>(size);
  check_fits_in_memory(bytes, "the packed weight");
  Buffer buffer(static_cast<size_t>(bytes));
  std::memset(buffer.data(), 0, buffer.size());
  return buffer;
}

WeightStore::WeightStore(const ConstView& weight, bool copies) : weight_(weight) {
  check_weight(weight, 4, "weight");
  if (!copies) return;
  const Layout& from = weight.layout;
  const Layout to = Layout::contiguous(from.dtype, from.shape);
  copy_ = Buffer(to.byte_count());
  weight_ = {copy_.data(), to};
  copy_view(weight, {copy_.data(), to});
}

WeightStore::~WeightStore() {
  for (const Entry* entry = entries_; entry != nullptr;) delete std::exchange(entry, entry->next);
}

size_t WeightStore::byte_count() const {
  size_t bytes = copy_.size();
  for (const Entry* entry = entries_; entry != nullptr; entry = entry->next) {
    bytes += entry->packing->data.size() + 4 * entry->packing->column_sums.size();
  }
  return bytes;
}

GatheredWeights WeightStore::gather(const WeightKey& key) const {
  const auto& [dtype, shape, strides] = weight_.layout;
  const int64_t size = size_of(dtype);
  // A plain weight has every group's output channels on its first axis, so it moves as one.
  const int64_t pieces = key.transposed ? key.groups : 1;
  const int64_t depth = key.transposed ? shape[0] / pieces : shape[1];
  const int64_t channels = key.transposed ? shape[1] : shape[0];
  GatheredWeights all{
      dtype, key.y.count * key.x.count, depth, pieces * channels * key.y.phases * key.x.phases, {}};
  all.data = zeroed_buffer({all.taps, depth, all.columns, size});
  if (weight_.layout.element_count() == 0) return all;
  const MoveKernel move = move_kernel(key.isa, size);
  for (int64_t tap = 0; tap < all.taps; ++tap) {
    for (int64_t phase = 0; phase < key.y.phases * key.x.phases; ++phase) {
      const int64_t row = phase / key.x.phases;
      const int64_t column = phase % key.x.phases;
      const std::byte* const first =
          static_cast<const std::byte*>(weight_.data) +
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

std::shared_ptr<const Packing> WeightStore::packing(
    const WeightKey& key, const std::function<Packing(const GatheredWeights&)>& pack) const {
  for (const Entry* entry = entries_; entry != nullptr; entry = entry->next) {
    if (entry->key == key) return entry->packing;
  }
  auto packed = std::make_shared<const Packing>(pack(gather(key)));
  auto* const entry = new Entry{key, packed, entries_};
  while (!entries_.compare_exchange_weak(entry->next, entry)) {
  }
  return packed;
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
