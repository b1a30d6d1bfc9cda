// Says where an error happened.
#pragma once

#include <string>

#include "bandloom/error.h"

namespace bandloom::detail {

/// Throws the Error that is being handled again, with `context` before its message.
[[noreturn]] inline void rethrow_with(const std::string& context) {
  try {
    throw;
  } catch (const FileError& error) {
    throw FileError(context + ": " + error.what(), error.code());
  } catch (const TooLargeError& error) {
    throw TooLargeError(context + ": " + error.what());
  } catch (const UnsupportedError& error) {
    throw UnsupportedError(context + ": " + error.what());
  } catch (const DeviceError& error) {
    throw DeviceError(context + ": " + error.what());
  } catch (const Error& error) {
    throw Error(context + ": " + error.what());
  }
}

template <class Action>
auto with_context(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    rethrow_with(context);
  }
}

}  // namespace bandloom::detail
