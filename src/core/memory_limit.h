#pragma once

namespace bandloom {

/// Throws TooLargeError, naming `what`, if `bytes` is more than this process may have.
void check_fits_in_memory(double bytes, const char* what);

}  // namespace bandloom
