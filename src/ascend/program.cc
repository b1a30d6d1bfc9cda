#include "ascend/program.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/element.h"
#include "core/memory_limit.h"

namespace bandloom::ascend {
namespace {

// A line of the L2 cache.
constexpr int64_t kAlignment = 512;

int64_t tasks_of(const ProductJob& job) {
  return ceil_div(job.outputs, job.block_size) * job.batch * ceil_div(job.lines, kTile);
}

int64_t tasks_of(const RowsJob& job) {
  return ceil_div(job.planes, job.group) * ceil_div(job.length, job.pitch) * job.part_count;
}

int64_t tasks_of(const FilterJob& job) {
  return ceil_div(job.outputs, job.width) * ceil_div(job.lines, job.rows);
}

int64_t tasks_of(const ShuffleJob& job) {
  return job.tiles;
}

}  // namespace

int64_t Program::add_bytes(std::span<const std::byte> bytes) {
  const int64_t offset = detail::round_up(std::ssize(new_tables_) + 1, kAlignment);
  check_fits_in_memory(static_cast<double>(offset + std::ssize(bytes)), "a plan's table");
  new_tables_.resize(offset);
  new_tables_.insert(new_tables_.end(), bytes.begin(), bytes.end());
  return offset;
}

int64_t Program::reserve(int64_t bytes) {
  if (bytes == 0) return reserved_;
  const int64_t offset = detail::round_up(reserved_, kAlignment);
  reserved_ = offset + bytes;
  return offset;
}

void Program::add(AnyJob job, const std::string& description) {
  const int64_t tasks = std::visit([](const auto& own) { return tasks_of(own); }, job);
  auto* const product = std::get_if<ProductJob>(&job);
  const int64_t used =
      std::min<int64_t>(ceil_div(tasks, product != nullptr ? 1 : kVectorCores), cores());
  if (product != nullptr && product->part != ProductJob::Part::direct) {
    const bool has_ring = product->part == ProductJob::Part::fused;
    const int64_t slots = has_ring && tasks > used ? kSlots * used : tasks;
    const int64_t offset = detail::round_up(reserved_, kAlignment);
    product->at.slots = kWorkspace + offset;
    slot_bytes_ = std::max(slot_bytes_, offset - reserved_ + slots * kTile * kTile * 4);
  }
  launches_.push_back({job, static_cast<int>(used),
                       concat(description, "; ", tasks, " tasks on ", used, " cores")});
}

Program Program::finish() && {
  tables_ = npu_.upload(new_tables_.data(), new_tables_.size());
  new_tables_ = std::vector<std::byte>();
  return std::move(*this);
}

std::string Program::explain() const {
  std::string text;
  for (const Launch& launch : launches_) text += launch.description + '\n';
  return concat(text, "workspace: ", workspace_size(), " bytes\n");
}

void Program::run(std::span<const ConstView> inputs, const View& output,
                  std::span<std::byte> workspace, void* stream) const {
  if (inputs.size() != inputs_.size())
    fail("the plan has ", inputs_.size(), " inputs, but ", inputs.size(), " were given");
  if (workspace.size() < workspace_size())
    fail("the workspace has ", workspace.size(), " bytes; the plan needs ", workspace_size());
  std::array<const void*, 6> bases{nullptr,     nullptr,          nullptr,
                                   output.data, workspace.data(), tables_.get()};
  detail::check_planned(output.layout, output_, "the output");
  for (size_t i = 0; i < inputs.size(); ++i) {
    detail::check_planned(inputs[i].layout, inputs_[i], "the input");
    detail::check_disjoint(inputs[i], output);
    bases[1 + i] = inputs[i].data;
  }
  for (const Launch& launch : launches_) {
    const auto start = [&](auto job) {
      job.at.tables = kTables;
      for (Address* at : {&job.at.in, &job.at.weights, &job.at.out, &job.at.slots, &job.at.tables})
        *at = reinterpret_cast<Address>(bases[*at / kInput]) + *at % kInput;
      return npu_.driver().launch(job, launch.cores, stream);
    };
    check_status(std::visit(start, launch.job), "launch a kernel");
  }
}

Type type_of(const InlineLayout& layout, std::string_view name) {
  if (!detail::is_narrow_float(layout.dtype)) {
    fail<UnsupportedError>(name, " has type ", layout.dtype,
                           "; on an NPU it must be float32, float16 or bfloat16");
  }
  return layout.dtype == DType::f32   ? Type::f32
         : layout.dtype == DType::f16 ? Type::f16
                                      : Type::bf16;
}

Ending ending_of(const detail::EpilogueView& values, const InlineLayout& output) {
  const ActivationKind kind = values.activation;
  const bool is_leaky = kind == ActivationKind::leaky_relu && values.slope.count <= 1;
  if (!is_leaky && kind != ActivationKind::none && kind != ActivationKind::relu) {
    fail<UnsupportedError>("the activation is ", name_of(kind),
                           "; an NPU has only relu, and leaky_relu with one slope");
  }
  return {.type = type_of(output, "out"),
          .curve = is_leaky                       ? Curve::leaky_relu
                   : kind == ActivationKind::relu ? Curve::relu
                                                  : Curve::none,
          .slope = values.slope.of_channel(0, detail::kDefaultSlope)};
}

bool have_same_places(const InlineLayout& layout, const InlineLayout& other) {
  for (int axis = 0; axis < layout.rank() && layout.element_count() != 0; ++axis) {
    if (layout.shape[axis] > 1 && layout.byte_strides[axis] != other.byte_strides[axis])
      return false;
  }
  return true;
}

void check_contiguous(const InlineLayout& layout, std::string_view name) {
  if (have_same_places(layout, InlineLayout::contiguous(layout.dtype, layout.shape))) return;
  fail<UnsupportedError>(name, " has strides ", layout.byte_strides,
                         "; on an NPU it must be contiguous");
}

void check_count(int64_t count, int64_t most, std::string_view what) {
  if (count > most)
    fail<UnsupportedError>("the call has ", count, ' ', what, "; on an NPU the limit is ", most);
}

int pitch_for(int64_t run) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(run, kLeastPitch, kBlock)));
}

}  // namespace bandloom::ascend
