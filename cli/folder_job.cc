// Every picture of a folder. One that fails is named, and the rest go on.
#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <mutex>
#include <utility>
#include <vector>

#include "core/checks.h"
#include "cpu/parallel.h"
#include "image/folder.h"
#include "image/picture_file.h"
#include "jobs.h"
#include "progress.h"

namespace bandloom::cli {
namespace {

namespace fs = std::filesystem;
using detail::concat;

// Decoding and the last slab leave cores idle, which matters most in small pictures. Those up to
// this many pixels, before and after, each get one core; that also bounds their memory.
constexpr double kSmallPixels = 20e6;

void create_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    detail::fail("cannot make the folder ", detail::in_quotes(path.string()), ": ",
                 error.message());
}

struct Task {
  const image::FolderEntry* entry;
  double pixels;
};

class FolderJob {
 public:
  FolderJob(const Files& files, const image::Transform& transform)
      : files_(files), transform_(transform) {}

  void run() {
    const image::FolderPlan plan = image::plan_folder(files_.input, files_.output, files_.format);
    if (plan.entries.empty() && plan.errors.empty())
      detail::fail(detail::in_quotes(files_.input), " has no pictures");
    create_folder(files_.output);
    for (const std::string& error : plan.errors) note_failure(error);
    for (const image::FolderEntry& entry : plan.entries) attempt(entry, [&] { add(entry); });

    // The largest first, so that the threads finish together.
    std::ranges::stable_sort(tasks_, std::greater(), &Task::pixels);
    const int threads = get_num_threads();
    auto first_small = std::ranges::find_if(tasks_, [&](const Task& task) {
      return task.pixels <= std::min(kSmallPixels, all_pixels_ / threads);
    });
    if (tasks_.end() - first_small < threads) first_small = tasks_.end();
    std::for_each(tasks_.begin(), first_small, [&](const Task& task) { work_on(task, threads); });
    detail::parallel_for(default_executor(), tasks_.end() - first_small, threads,
                         [&](int64_t i, int) { work_on(first_small[i], 1); });

    if (!tasks_.empty()) show(true);
    progress_.clear();
    if (!files_.quiet) {
      std::cout << detail::escaped(files_.output) << ": " << written_ << " written, " << skipped_
                << " skipped as done, " << failed_ << " failed, " << plan.other_files
                << " not pictures, in " << show_duration(progress_.seconds()) << '\n';
    }
    if (failed_ > 0) detail::fail(failed_, failed_ == 1 ? " file" : " files", " failed");
  }

 private:
  void note_failure(const std::string& message) {
    progress_.say(message);
    const std::scoped_lock lock(mutex_);
    ++failed_;
  }

  template <class Action>
  void attempt(const image::FolderEntry& entry, const Action& action) {
    try {
      action();
    } catch (const std::exception& error) {
      // The standard library's errors have names as they are.
      const std::string message = detail::escaped(error.what());
      const std::string name = detail::escaped(entry.input.string());
      note_failure(message.find(name) != std::string::npos ? message : name + ": " + message);
    }
  }

  // An output exists only once it is complete. Another run may finish it at any time.
  bool skips(const image::FolderEntry& entry) {
    if (files_.force || !fs::is_regular_file(entry.output)) return false;
    const std::scoped_lock lock(mutex_);
    ++skipped_;
    return true;
  }

  void add(const image::FolderEntry& entry) {
    if (entry.is_renamed) {
      progress_.say(concat("warning: ", detail::escaped(entry.input.string()), ": its output is ",
                           detail::in_quotes(entry.output.string()),
                           ", since another picture would have the same name"));
    }
    if (skips(entry)) return;
    const pipeline::Size size =
        image::PictureFile(image::Input(entry.input), {files_.options.max_pixels}).shape.size;
    tasks_.push_back({&entry, size.pixels() + transform_.size_for(size).pixels()});
    all_pixels_ += tasks_.back().pixels;
  }

  void work_on(const Task& task, int threads) {
    const image::FolderEntry& entry = *task.entry;
    double counted = 0;
    const auto advance = [&](double share) {
      const std::scoped_lock lock(mutex_);
      done_pixels_ += (share - std::exchange(counted, share)) * task.pixels;
      show(false);
    };
    attempt(entry, [&] {
      if (skips(entry)) return;
      create_folder(entry.output.parent_path());
      image::JobReport report;
      try {
        report = image::transform_picture(image::Input(entry.input), entry.output, transform_,
                                          options_for(files_, entry.format, threads), advance);
      } catch (const FileError& error) {
        if (error.code() == EEXIST && skips(entry)) return;
        throw;
      }
      for (const std::string& warning : report.warnings) {
        progress_.say("warning: " + detail::escaped(entry.input.string()) + ": " + warning);
      }
      if (report.strength > 0 && !files_.quiet) {
        progress_.say(
            concat(detail::escaped(entry.output.string()), ": restore ", *report.strength));
      }
      const std::scoped_lock lock(mutex_);
      ++written_;
    });
    advance(1);
  }

  void show(bool is_last) {
    if (files_.quiet) return;
    progress_.show_share(is_last ? 1 : done_pixels_ / all_pixels_,
                         concat(", ", written_, '/', tasks_.size(), " files"), is_last);
  }

  const Files& files_;
  const image::Transform& transform_;
  Progress progress_;
  std::vector<Task> tasks_;
  double all_pixels_ = 0;
  std::mutex mutex_;  ///< for the rest
  int64_t skipped_ = 0;
  double done_pixels_ = 0;
  int64_t written_ = 0;
  int64_t failed_ = 0;
};

}  // namespace

void run_folder(const Files& files, const image::Transform& transform) {
  std::error_code ignored;
  if (image::is_standard_stream(files.output) ||
      (fs::exists(files.output, ignored) && !fs::is_directory(files.output, ignored))) {
    throw WrongCall(detail::in_quotes(files.input) + " is a folder, but " +
                    detail::in_quotes(files.output) + " is not");
  }
  if (fs::equivalent(files.input, files.output, ignored)) {
    throw WrongCall(
        "the output folder must be another than the input, whose pictures would be lost");
  }
  if (files.format == image::Format::y4m) throw WrongCall("a picture cannot be written as Y4M");
  // Each picture then finds the memory of the last, and does not pay for new pages.
  constexpr int kKeptBytes = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kKeptBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kKeptBytes);
  FolderJob(files, transform).run();
}

}  // namespace bandloom::cli
