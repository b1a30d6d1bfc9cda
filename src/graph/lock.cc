#include "graph/lock.h"

#include "core/fork_safe_mutex.h"

namespace bandloom::graph {
namespace {

detail::ForkSafeMutex graph_mutex;

}  // namespace

std::mutex& shared_mutex() {
  return graph_mutex;
}

}  // namespace bandloom::graph
