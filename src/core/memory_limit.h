#pragma once

namespace bandloom {

/// The bytes that this process may have.
double memory_limit();

/// Throws TooLargeError, naming `what`, if `bytes` is more than this process may have.
void check_fits_in_memory(double bytes, const char* what);

}  // namespace bandloom
