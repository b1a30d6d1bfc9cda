#pragma once

namespace bandloom::cli {

/// Makes Ctrl-C and the like remove unfinished files before they end the process. Call it before
/// any thread is started.
void clean_up_on_signals();

}  // namespace bandloom::cli
