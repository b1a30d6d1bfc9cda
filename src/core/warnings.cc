#include "core/warnings.h"

#include <atomic>
#include <iostream>

#include "core/checks.h"

namespace bandloom {
namespace {

std::atomic<WarningHandler> warning_handler{nullptr};

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  return warning_handler.exchange(handler);
}

void detail::warn(std::string_view message) {
  if (const WarningHandler handler = warning_handler) return handler(message);
  std::cerr << concat("bandloom: warning: ", message, '\n');
}

}  // namespace bandloom
