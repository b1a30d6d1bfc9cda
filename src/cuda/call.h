// Where one call of an operator runs, and where its memory comes from.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "cuda/gpu.h"

namespace bandloom::gpu {

class Call {
 public:
  /// Its memory stays valid for the work that the call queues.
  using Allocate = std::function<void*(size_t bytes)>;

  /// For views on the GPU. Without `allocate`, workspaces come from the library's own pool.
  Call(const Gpu& gpu, Stream stream, Allocate allocate = {})
      : gpu_(gpu), stream_(stream), allocate_(std::move(allocate)) {}
  /// For views on the host, which it copies to the GPU and back, with their strides and alignment.
  explicit Call(const Gpu& gpu) : gpu_(gpu), stream_(gpu.device().own_stream()), stages_(true) {}
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const Gpu& gpu() const { return gpu_; }
  Stream stream() const { return stream_; }

  /// These give the view's first element on the GPU.
  const void* read(const InlineConstView& view);
  void* write(const InlineView& view);
  std::byte* scratch(size_t bytes);

  /// Copies results to the host. It waits for the GPU only then, or while the tuner times calls.
  void finish();

 private:
  struct Copy {
    void* host;
    void* device;
    size_t bytes;
  };

  std::byte* stage(const InlineConstView& view, bool is_read, bool is_written);

  const Gpu& gpu_;
  Stream stream_;
  Allocate allocate_;
  bool stages_ = false;
  std::vector<void*> owned_;
  std::vector<Copy> results_;
};

/// The largest power of two, up to 16, that divides both addresses.
int alignment_of(const void* first, const void* second = nullptr);

/// A GPU reads no element that is out of line. Throws UnsupportedError for such a stride or
/// address.
void check_aligned(const InlineLayout& layout, const void* data, std::string_view name);

}  // namespace bandloom::gpu
