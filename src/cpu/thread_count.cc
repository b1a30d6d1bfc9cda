#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "bandloom/cpu.h"
#include "bandloom/executor.h"
#include "core/checks.h"

namespace bandloom {
namespace {

std::atomic<int> thread_count{0};

int default_thread_count() {
  const char* variable = std::getenv("BANDLOOM_NUM_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return std::min(cpu_info().usable_cores, kMaxThreads);
  int count = 0;
  const char* const last = variable + text.size();
  if (std::from_chars(variable, last, count).ptr != last || count < 1 || count > kMaxThreads) {
    detail::fail("BANDLOOM_NUM_THREADS is '", text, "'; it must be a whole number from 1 to ",
                 kMaxThreads);
  }
  return count;
}

}  // namespace

int get_num_threads() {
  if (thread_count.load(std::memory_order_relaxed) == 0) {
    int unset = 0;
    thread_count.compare_exchange_strong(unset, default_thread_count());
  }
  return thread_count.load(std::memory_order_relaxed);
}

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    detail::fail("the number of threads is ", count, "; it must be from 1 to ", kMaxThreads);
  }
  thread_count = count;
}

}  // namespace bandloom
