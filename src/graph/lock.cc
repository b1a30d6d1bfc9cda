#include "graph/lock.h"

#include <pthread.h>

namespace bandloom::graph {
namespace {

[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { shared_mutex().lock(); }, [] { shared_mutex().unlock(); },
                   [] { shared_mutex().unlock(); });

}  // namespace

std::mutex& shared_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

}  // namespace bandloom::graph
