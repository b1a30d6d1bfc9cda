#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/cgroup.h"
#include "core/interruption.h"
#include "cpu/float_mode.h"
#include "cpu/parallel.h"
#include "support.h"

namespace bandloom::test {
namespace {

using namespace std::chrono_literals;

template <class Body>
void on_pool(int64_t tasks, int workers, const Body& body) {
  detail::parallel_for(default_executor(), tasks, workers, body);
}

// Each task once, and never two at a time as the same worker.
bool runs_each_task_once(int64_t tasks, int workers) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<int>> inside(workers);
  std::atomic<bool> shared_a_worker = false;
  on_pool(tasks, workers, [&](int64_t task, int worker) {
    if (++inside.at(worker) != 1) shared_a_worker = true;
    ++runs[task];
    --inside[worker];
  });
  return !shared_a_worker &&
         std::ranges::all_of(runs, [](const auto& count) { return count == 1; });
}

// Calls `body` on `workers` threads that are all inside a task at once. False if they never are.
template <class Body>
bool meet(int workers, const Body& body) {
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  on_pool(workers, workers, [&](int64_t /*task*/, int /*worker*/) {
    body();
    for (++arrived; arrived < workers && met; std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() > deadline) met = false;
    }
  });
  return met;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int round = 0; round < 2000; ++round)
    ASSERT_TRUE(runs_each_task_once(round % 37, 1 + round % 5));
}

TEST(ThreadPool, ServesNestedAndConcurrentCallers) {
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int round = 0; round < 200; ++round) {
          on_pool(5, 3, [&](int64_t, int) { failures += runs_each_task_once(9, 3) ? 0 : 1; });
        }
      });
    }
  }
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, HasWorkersInTheChildOfAForkThatInterruptedAJob) {
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) runs_each_task_once(50, 2);
  });
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(meet(3, [] {}) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(ThreadPool, PassesOnWhatATaskThrows) {
  const auto fails = [](int64_t task, int) {
    if (task == 7) throw Error("seven");
  };
  EXPECT_EQ(error_of([&] { on_pool(100, 3, fails); }), "seven");
  EXPECT_TRUE(runs_each_task_once(100, 3));
}

TEST(ThreadPool, AnInterruptionStopsEveryWorker) {
  const detail::Interruption interruption([] { return true; });
  const auto endless = [](int64_t, int) {
    for (;; std::this_thread::yield()) detail::check_interruption();
  };
  EXPECT_THROW(on_pool(10, 3, endless), detail::Interrupted);
}

TEST(ThreadPool, WorkersAdoptTheCallersFloatingPointMode) {
  ASSERT_TRUE(meet(3, [] {}));
  std::fesetround(FE_UPWARD);
  const uint64_t mode = detail::float_mode();
  std::atomic<int> adopted = 0;
  EXPECT_TRUE(meet(3, [&] { adopted += detail::float_mode() == mode ? 1 : 0; }));
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(adopted, 3);
}

// CPU time, which other load on the machine does not stretch.
TEST(ThreadPool, IdleWorkersSleepWithinAboutAMillisecond) {
  std::clock_t least = CLOCKS_PER_SEC;
  for (int round = 0; round < 5; ++round) {
    ASSERT_TRUE(meet(2, [] {}));
    const std::clock_t start = std::clock();
    std::this_thread::sleep_for(30ms);
    least = std::min(least, std::clock() - start);
  }
  EXPECT_LT(least, CLOCKS_PER_SEC / 500);
}

class Cgroup : public ::testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  void TearDown() override { std::filesystem::remove_all(root); }

  std::filesystem::path root =
      std::filesystem::path(::testing::TempDir()) / ("bandloom-cgroup-" + std::to_string(getpid()));
};

TEST_F(Cgroup, TakesTheTightestQuotaOfVersion2) {
  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(detail::cgroup_cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(detail::cgroup_cpu_quota(root), 2.5);
}

TEST_F(Cgroup, ReadsVersion1) {
  write("proc/self/cgroup", "5:memory:/job\n4:cpu,cpuacct:/job\n");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(detail::cgroup_cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(detail::cgroup_cpu_quota(root), 3);
}

TEST_F(Cgroup, ReadsTheMemoryLimit) {
  write("proc/self/cgroup", "5:memory:/job\n0::/pod\n");
  write("sys/fs/cgroup/pod/memory.max", "max\n");
  EXPECT_EQ(detail::cgroup_memory_limit(root), std::nullopt);
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(detail::cgroup_memory_limit(root), 4096);
  write("sys/fs/cgroup/pod/memory.max", "2048\n");
  EXPECT_EQ(detail::cgroup_memory_limit(root), 2048);
}

TEST_F(Cgroup, HasNoQuotaWithoutTheFiles) {
  EXPECT_EQ(detail::cgroup_cpu_quota(root), std::nullopt);
}

}  // namespace
}  // namespace bandloom::test
