#pragma once

#include <mutex>

namespace bandloom::graph {

/// Guards the look-ups in the weights and the registry of models. Nothing slow runs under it. It is
/// held across a fork, so that the child finds them whole and unlocked.
std::mutex& shared_mutex();

}  // namespace bandloom::graph
