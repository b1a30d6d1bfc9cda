// Where one call of an operator runs, and where its memory comes from.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cuda/program.h"

namespace bandloom::gpu {

class Call {
 public:
  /// Its memory stays valid for the work that the call queues.
  using Allocate = std::function<void*(size_t bytes)>;

  /// For views on the GPU. Without `allocate`, workspaces come from the library's own pool.
  Call(const Gpu& gpu, Stream stream, Allocate allocate = {})
      : gpu_(gpu), stream_(stream), allocate_(std::move(allocate)) {}
  /// For views on the host, which it copies to the GPU and back, with their strides and alignment.
  explicit Call(const Gpu& gpu, int own_stream = 0)
      : gpu_(gpu), stream_(gpu.device().own_stream(own_stream)), stages_(true) {}
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// What `queue` would launch and allocate. It gets a call that does neither, and whose `read`
  /// and `write` give aligned addresses that hold nothing.
  struct Outline {
    std::string explanation;
    size_t workspace_size = 0;  ///< for `carve`, at any alignment
  };
  static Outline outline(const Gpu& gpu, const std::function<void(Call&)>& queue);
  /// An aligned address that no array overlaps, for the views of an outline.
  static std::byte* nowhere();
  /// Hands out a caller's memory. Throws Error once that is too little.
  static Allocate carve(std::span<std::byte> workspace);

  const Gpu& gpu() const { return gpu_; }
  Stream stream() const { return stream_; }

  /// These give the view on the GPU.
  InlineConstView read(const InlineConstView& view);
  InlineView write(const InlineView& view);
  std::byte* scratch(size_t bytes);
  /// Their address, for this call's launches.
  const std::byte* use(std::shared_ptr<const Tables> tables);

  /// `description` is printed only for an outline.
  template <class... Parts>
  void launch(const AnyJob& job, const Grid& grid, const Parts&... description) {
    outline_ ? note("  ", description..., "; ", Program::describe(grid), '\n')
             : gpu_.launch(job, grid, stream_);
  }
  void run(const Program& program, const void* input, void* output);
  template <class... Parts>
  void note(const Parts&... parts) {
    if (outline_) outline_->explanation += concat(parts...);
  }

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
  std::optional<Outline> outline_;
  std::vector<void*> owned_;
  std::vector<Copy> results_;
  std::vector<std::shared_ptr<const Tables>> tables_;
  std::list<Tables::Use> uses_;
};

/// The largest power of two, up to 16, that divides both addresses.
int alignment_of(const void* first, const void* second = nullptr);

/// A GPU reads no element that is out of line. Throws UnsupportedError for such a stride or
/// address.
void check_aligned(const InlineLayout& layout, const void* data, std::string_view name);

}  // namespace bandloom::gpu
