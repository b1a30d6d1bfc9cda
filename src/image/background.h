#pragma once

#include <functional>
#include <future>
#include <utility>

namespace bandloom::image {

/// Does one thing at a time beside the caller. Declare it after what those things use.
class Background {
 public:
  explicit Background(bool has_thread) : has_thread_(has_thread) {}

  /// Waits for the last one first, and throws what that threw.
  void start(std::function<void()> work) {
    wait();
    if (!has_thread_) return work();
    pending_ = std::async(std::launch::async | std::launch::deferred, std::move(work));
  }
  void wait() {
    if (pending_.valid()) pending_.get();
  }

 private:
  bool has_thread_;
  std::future<void> pending_;
};

}  // namespace bandloom::image
