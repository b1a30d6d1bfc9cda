#include "cuda/call.h"

#include <bit>

namespace bandloom::gpu {
namespace {

constexpr size_t kScratchAlignment = 256;

}  // namespace

Call::~Call() {
  for (void* const address : owned_) gpu_.device().free(address, stream_);
}

std::byte* Call::nowhere() {
  return reinterpret_cast<std::byte*>(uintptr_t{1} << 60);  // NOLINT(performance-no-int-to-ptr)
}

Call::Outline Call::outline(const Gpu& gpu, const std::function<void(Call&)>& queue) {
  Call call(gpu, nullptr, {});
  call.outline_.emplace();
  queue(call);
  Outline& outline = *call.outline_;
  outline.explanation +=
      concat("on ", gpu.facts().name, "; workspace: ", outline.workspace_size, " bytes\n");
  return outline;
}

Call::Allocate Call::carve(std::span<std::byte> workspace) {
  return [workspace, rest = workspace](size_t bytes) mutable {
    const size_t skipped = -reinterpret_cast<uintptr_t>(rest.data()) % kScratchAlignment;
    if (skipped + bytes > rest.size())
      fail("the workspace has ", workspace.size(), " bytes, which is too little");
    return std::exchange(rest, rest.subspan(skipped + bytes)).data() + skipped;
  };
}

InlineConstView Call::read(const InlineConstView& view) {
  if (outline_) return {nowhere(), view.layout};
  return {stages_ ? stage(view, true, false) : view.data, view.layout};
}

InlineView Call::write(const InlineView& view) {
  if (outline_) return {nowhere(), view.layout};
  if (!stages_) return view;
  // Its gaps come back too, so they must hold what they held.
  return {stage(view, detail::byte_extent(view.layout).size() != view.layout.byte_count(), true),
          view.layout};
}

const std::byte* Call::use(std::shared_ptr<const Tables> tables) {
  if (outline_) return nowhere();
  return uses_.emplace_back(*tables_.emplace_back(std::move(tables)), stream_).address();
}

void Call::run(const Program& program, const void* input, void* output) {
  std::byte* const workspace = scratch(program.workspace_size());
  outline_ ? note(program.explain()) : program.run(input, output, workspace, stream_);
}

std::byte* Call::scratch(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (outline_) {
    outline_->workspace_size += bytes + kScratchAlignment - 1;
    return nowhere();
  }
  gpu_.check_fits(static_cast<double>(bytes), "a workspace");
  if (allocate_) return static_cast<std::byte*>(allocate_(bytes));
  void* address = nullptr;
  gpu_.check(gpu_.device().allocate(bytes, stream_, &address),
             concat("allocate ", bytes, " bytes"));
  owned_.push_back(address);
  return static_cast<std::byte*>(address);
}

std::byte* Call::stage(const InlineConstView& view, bool is_read, bool is_written) {
  if (view.layout.element_count() == 0) return nullptr;
  const Range extent = detail::byte_extent(view.layout);
  auto* const host = static_cast<std::byte*>(const_cast<void*>(view.data)) + extent.begin;
  const size_t misalignment = reinterpret_cast<uintptr_t>(host) % 16;
  const Copy copy{host, scratch(extent.size() + misalignment) + misalignment,
                  static_cast<size_t>(extent.size())};
  if (is_read) {
    gpu_.check(gpu_.device().copy(copy.device, host, copy.bytes, stream_), "copy an array to it");
  }
  if (is_written) results_.push_back(copy);
  return static_cast<std::byte*>(copy.device) - extent.begin;
}

void Call::finish() {
  for (const Copy& result : std::exchange(results_, {})) {
    gpu_.check(gpu_.device().copy(result.host, result.device, result.bytes, stream_),
               "copy a result from it");
  }
  if (stages_ || detail::is_being_timed())
    gpu_.check(gpu_.device().wait(stream_), "finish its work");
}

int alignment_of(const void* first, const void* second) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(first) | reinterpret_cast<uintptr_t>(second);
  return 1 << std::countr_zero(bits | 16);
}

void check_aligned(const InlineLayout& layout, const void* data, std::string_view name) {
  const int64_t size = size_of(layout.dtype);
  bool is_aligned = alignment_of(data) >= size;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    is_aligned &= layout.shape[axis] <= 1 || layout.byte_strides[axis] % size == 0;
  }
  if (is_aligned || layout.element_count() == 0) return;
  fail<UnsupportedError>(name, " has elements at addresses that are not multiples of their ", size,
                         " bytes, which a GPU cannot read; copy it first");
}

}  // namespace bandloom::gpu
