#pragma once

#include <exception>
#include <string>

#include "core/context.h"

namespace bandloom::image {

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
