#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace bandloom {

/// Bad input. The message names the argument, its value and what is allowed.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An element type that the operation does not take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// A request for more memory than the machine has or will give.
class TooLargeError : public Error {
 public:
  using Error::Error;
};

/// A valid call that the chosen device cannot run, although the CPU can.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// A device, its driver or its library is missing, or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A callback for progress has asked to stop. Only a part of the output is written.
class CancelledError : public Error {
 public:
  using Error::Error;
};

/// A file that the system will not open, read or write.
class FileError : public Error {
 public:
  FileError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The value of `errno`.
  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace bandloom
#pragma GCC visibility pop
