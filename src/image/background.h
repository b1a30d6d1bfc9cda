// What the writers of pictures and of video share.
#pragma once

#include <exception>
#include <functional>
#include <future>
#include <string>
#include <utility>

#include "core/context.h"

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

/// An output is written while its input is read. This keeps it from being blamed for the input.
class SourceErrors {
 public:
  template <class Action>
  auto reading(const Action& action) {
    try {
      return action();
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

  template <class Action>
  void writing(const std::string& context, const Action& action) {
    try {
      action();
    } catch (const Error&) {
      if (failure_) std::rethrow_exception(failure_);
      detail::rethrow_with(context);
    }
  }

 private:
  std::exception_ptr failure_;
};

}  // namespace bandloom::image
