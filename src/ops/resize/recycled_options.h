#pragma once

#include "bandloom/resize_options.h"
#include "core/per_thread.h"

namespace bandloom::detail {

/// Default options whose usual lists take over the memory of this thread's last ones, so that
/// filling them again allocates nothing.
struct RecycledOptions : ResizeOptions {
  RecycledOptions() { swap_lists(); }
  ~RecycledOptions() {
    size.clear();
    scale.clear();
    axes.clear();
    swap_lists();
  }
  RecycledOptions(const RecycledOptions&) = delete;
  RecycledOptions& operator=(const RecycledOptions&) = delete;

 private:
  void swap_lists() {
    ResizeOptions* const spare = per_thread<ResizeOptions, RecycledOptions>();
    if (spare == nullptr) return;
    size.swap(spare->size);
    scale.swap(spare->scale);
    axes.swap(spare->axes);
  }
};

}  // namespace bandloom::detail
