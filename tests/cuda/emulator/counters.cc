// Threads run one after another here, so a warp's requests are put together afterwards, from each
// lane's accesses in order. Of the lines of source that the lanes have come to, the one that was
// met first goes next, which is how lanes that left a loop early wait for the others.
#include "counters.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <tuple>
#include <vector>

namespace emulator {

int sampled_blocks = 0;
double block_weight = 1;
EmulatorCounts counts;

namespace {

constexpr uintptr_t kSector = 32;
constexpr int kBanks = 32;

struct Event {
  uintptr_t address;
  int site;
  uint8_t size;
  Access kind;
};

using SiteKey = std::tuple<const char*, uint32_t, uint32_t, Access>;

std::array<std::vector<Event>, 1024> events;
std::map<SiteKey, int> sites;
// Of this block, for its loads and its stores.
std::array<std::vector<uintptr_t>, 2> sectors;

template <class Values>
size_t keep_distinct(Values& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values.size();
}

// `request` has an event for each lane, or null.
void count_global(std::span<const Event* const> request, const Event& any) {
  static std::vector<uintptr_t> addresses;
  addresses.clear();
  for (const Event* event : request) {
    if (event != nullptr) addresses.push_back(event->address);
  }
  const size_t bytes = keep_distinct(addresses) * any.size;
  for (uintptr_t& address : addresses) address /= kSector;
  counts.sectors += block_weight * keep_distinct(addresses);
  counts.least_sectors += block_weight * std::ceil(static_cast<double>(bytes) / kSector);
  std::vector<uintptr_t>& of_block = sectors[any.kind == Access::global_store ? 1 : 0];
  of_block.insert(of_block.end(), addresses.begin(), addresses.end());
}

// The banks serve 128 bytes at once, so wider accesses go a half or a quarter of the warp at a
// time.
void count_shared(std::span<const Event* const> request, const Event& any) {
  static std::vector<uintptr_t> words;
  const size_t words_each = std::max(any.size / 4, 1);
  for (size_t first = 0; first < kLanes; first += kLanes / words_each) {
    words.clear();
    for (const Event* event : request.subspan(first, kLanes / words_each)) {
      if (event != nullptr) words.push_back(event->address / 4);
    }
    if (keep_distinct(words) == 0) continue;
    std::array<int, kBanks> in_bank{};
    for (const uintptr_t word : words) ++in_bank[word % kBanks];
    counts.wavefronts += block_weight * std::ranges::max(in_bank);
    counts.least_wavefronts += block_weight;
  }
}

void count_warp(std::span<std::vector<Event>> lanes) {
  std::array<size_t, kLanes> next{};
  for (;;) {
    std::array<const Event*, kLanes> request{};
    const Event* earliest = nullptr;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (next[lane] == lanes[lane].size()) continue;
      request[lane] = &lanes[lane][next[lane]];
      if (earliest == nullptr || request[lane]->site < earliest->site) earliest = request[lane];
    }
    if (earliest == nullptr) break;
    for (int lane = 0; lane < kLanes; ++lane) {
      const bool joins = request[lane] != nullptr && request[lane]->site == earliest->site;
      joins ? void(++next[lane]) : void(request[lane] = nullptr);
    }
    (earliest->kind == Access::shared ? count_shared : count_global)(request, *earliest);
  }
  for (std::vector<Event>& lane : lanes) lane.clear();
}

}  // namespace

void count_access(int thread, Access kind, uintptr_t address, size_t size,
                  const std::source_location& site) {
  const int number =
      sites.try_emplace({site.function_name(), site.line(), site.column(), kind}, sites.size())
          .first->second;
  events[thread].push_back({address, number, static_cast<uint8_t>(size), kind});
}

void end_phase() {
  if (sampled_blocks == 0) return;
  for (int first = 0; first < thread_count(); first += kLanes)
    count_warp(std::span(events).subspan(first, kLanes));
  sites.clear();
}

void end_block() {
  end_phase();
  for (std::vector<uintptr_t>& of_block : sectors) {
    counts.bytes += block_weight * keep_distinct(of_block) * kSector;
    of_block.clear();
  }
}

}  // namespace emulator
