// The launches of one problem on an NPU, with their tables.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "ascend/npu.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/choices.h"
#include "ops/epilogue.h"

namespace bandloom::ascend {

using detail::ceil_div;
using detail::concat;
using detail::fail;
using detail::InlineLayout;

/// A planned job's addresses are one of these, plus an offset in bytes.
inline constexpr Address kInput = Address{1} << 60;
inline constexpr Address kSecondInput = Address{2} << 60;
inline constexpr Address kOutput = Address{3} << 60;
inline constexpr Address kWorkspace = Address{4} << 60;
inline constexpr Address kTables = Address{5} << 60;

/// In elements, between the rows of a Cube's operand, and across a Vector core's box.
inline constexpr int64_t kMostCubeStride = 65535;
inline constexpr int64_t kMostBoxSpan = 1 << 29;

using AnyJob = std::variant<ProductJob, RowsJob, FilterJob, ShuffleJob>;

class Program {
 public:
  Program(const Npu& npu, std::vector<InlineLayout> inputs, InlineLayout output)
      : npu_(npu), inputs_(std::move(inputs)), output_(std::move(output)) {}

  int cores() const { return npu_.cores(); }

  /// These two return an offset. All of the workspace is reserved before the first launch is added.
  template <class T>
  int64_t add_table(const std::vector<T>& values) {
    return add_bytes(std::as_bytes(std::span(values)));
  }
  int64_t reserve(int64_t bytes);
  /// It gets its slots and as many cores as it can use.
  void add(AnyJob job, const std::string& description);
  /// Uploads the tables.
  Program finish() &&;

  size_t workspace_size() const { return reserved_ + slot_bytes_; }
  std::string explain() const;
  void run(std::span<const ConstView> inputs, const View& output, std::span<std::byte> workspace,
           void* stream) const;

 private:
  struct Launch {
    AnyJob job;
    int cores;
    std::string description;
  };

  int64_t add_bytes(std::span<const std::byte> bytes);

  Npu npu_;
  std::vector<InlineLayout> inputs_;
  InlineLayout output_;
  std::vector<Launch> launches_;
  std::vector<std::byte> new_tables_;
  Npu::Memory tables_;
  int64_t reserved_ = 0;
  int64_t slot_bytes_ = 0;
};

/// These throw UnsupportedError for what the kernels lack. The ending has no bias yet.
Type type_of(const InlineLayout& layout, std::string_view name);
Ending ending_of(const detail::EpilogueView& values, const InlineLayout& output);
void check_contiguous(const InlineLayout& layout, std::string_view name);
void check_count(int64_t count, int64_t most, std::string_view what);

/// Whether they place every element alike.
bool have_same_places(const InlineLayout& layout, const InlineLayout& other);

/// The least pitch that holds `run` elements, or else `kBlock`.
int pitch_for(int64_t run);

}  // namespace bandloom::ascend
