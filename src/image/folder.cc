#include "image/folder.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/checks.h"
#include "formats/lower_case.h"
#include "image/streams.h"

namespace bandloom::image {
namespace {

namespace fs = std::filesystem;

class Planner {
 public:
  Planner(fs::path output_root, std::optional<Format> format)
      : output_root_(std::move(output_root)), format_(format) {}

  FolderPlan plan;

  void add_folder(const fs::path& input, const fs::path& output) {
    std::error_code error;
    // Links may lead in a circle.
    const fs::path real = fs::canonical(input, error);
    if (fs::equivalent(input, output_root_, error) || !ancestors_.insert(real).second) return;
    std::vector<fs::path> names;
    for (fs::directory_iterator entry(input, error), end; !error && entry != end;
         entry.increment(error)) {
      if (!entry->path().filename().string().starts_with('.'))
        names.push_back(entry->path().filename());
    }
    if (error)
      plan.errors.push_back("cannot read " + detail::in_quotes(input.string()) + ": " +
                            error.message());
    std::ranges::sort(names);
    for (const fs::path& name : names) {
      const fs::file_status status = fs::status(input / name, error);
      if (fs::is_directory(status)) {
        add_folder(input / name, output / name);
      } else if (fs::is_regular_file(status) || !fs::exists(status)) {
        add_file(input / name, output / name);
      } else {
        ++plan.other_files;
      }
    }
    ancestors_.erase(real);
  }

 private:
  void add_file(const fs::path& input, fs::path output) {
    const std::optional<Format> named = format_of_name(input);
    std::optional<Format> own = named;
    try {
      if (!named) own = Input(input).format;
    } catch (const Error& error) {
      plan.errors.emplace_back(error.what());
      return;
    }
    if (!own || own == Format::y4m) {
      ++plan.other_files;
      return;
    }
    const Format format = format_.value_or(*own);
    if (format != named) {
      if (named) output.replace_extension();
      output += detail::concat('.', traits_of(format).extension);
    }
    plan.entries.push_back({input, output, format});
  }

  fs::path output_root_;
  std::optional<Format> format_;
  std::set<fs::path> ancestors_;
};

// Some file systems do not tell the cases apart.
std::string folded(const fs::path& path) {
  return formats::lower_case(path.string());
}

// All that meet get their whole name, then the extension: the plain name may be left from a run
// that had only one of them.
void separate_outputs(std::vector<FolderEntry>& entries) {
  std::map<std::string, int64_t> users;
  std::set<std::string> changed;
  for (const FolderEntry& entry : entries) {
    ++users[folded(entry.output)];
    if (entry.output.filename() != entry.input.filename()) changed.insert(folded(entry.output));
  }
  for (FolderEntry& entry : entries) {
    if (users[folded(entry.output)] == 1 || !changed.contains(folded(entry.output))) continue;
    const std::string extension = entry.output.extension().string();
    entry.output.replace_filename(entry.input.filename().string() + extension);
    for (int copy = 2; !users.try_emplace(folded(entry.output), 1).second; ++copy) {
      entry.output.replace_filename(
          detail::concat(entry.input.filename().string(), '.', copy, extension));
    }
    entry.is_renamed = true;
  }
}

// Through a link, or an output folder that holds the input folder.
void protect_inputs(FolderPlan& plan) {
  std::error_code ignored;
  std::set<fs::path> inputs;
  for (const FolderEntry& entry : plan.entries) inputs.insert(fs::canonical(entry.input, ignored));
  std::erase_if(plan.entries, [&](const FolderEntry& entry) {
    const fs::path real = fs::canonical(entry.output, ignored);
    if (real.empty() || !inputs.contains(real)) return false;
    plan.errors.push_back(detail::escaped(entry.input.string()) + ": its output " +
                          detail::in_quotes(entry.output.string()) + " is one of the inputs");
    return true;
  });
}

}  // namespace

FolderPlan plan_folder(const fs::path& input, const fs::path& output,
                       std::optional<Format> format) {
  Planner planner(output, format);
  planner.add_folder(input, output);
  separate_outputs(planner.plan.entries);
  protect_inputs(planner.plan);
  return std::move(planner.plan);
}

}  // namespace bandloom::image
