// The choices of a `TiledProduct`: kernel, packing, blocks, tasks and workspace.
#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/workspace.h"
#include "cpu/matmul/program.h"
#include "cpu/parallel.h"

namespace bandloom::detail {
namespace {

// Up to here, packing B costs more than its three passes through the kernel lose without it.
constexpr int64_t kSkinnyRows = 3 * kTileRows;
// From here on, widening a 16-bit B once beats widening it in every pass.
constexpr int64_t kRowsToWiden = 8 * kTileRows;
// With fewer, much of what is widened is the padding of the last panel.
constexpr int64_t kColumnsToWiden = 128;
// A skinny product reads this many rows of a large B side by side: as many as a set of L1 holds if
// memory is the limit, and more if the traffic of partial sums is.
constexpr int64_t kRowsInOnePass = 8;
constexpr int64_t kRowsInSeveralPasses = 32;
constexpr int64_t kSkinnyColumns = 256;
// A staged row of tiles then stays in L1.
constexpr int64_t kMostBlockColumns = 1024;
// A task packs each element of A once per this many columns, and of B once per half as many rows,
// which costs about 2% each.
constexpr int64_t kMostTaskColumns = 2048;
// Rows of tiles this short, or of one tile, would spend much of their time in the call.
constexpr int64_t kNarrowSteps = 64;
constexpr int64_t kNarrowTiles = 8;
// Tasks are narrowed, down to the second, until all workers' packed blocks and sums fit the first.
constexpr int64_t kAllWorkspaces = 64 << 20;
constexpr int64_t kLeastTaskColumns = 256;
// A skinny product packs little, so its tasks may be this many times as wide.
constexpr int64_t kSkinnyWidening = 8;
// Blocks for a few rows hold whole tiles of two, three or four panels. Rows of a B that is read in
// place stream best in long runs.
constexpr int64_t kShortTileColumns = 768;
constexpr int64_t kShortTileColumnsInPlace = 8 * kShortTileColumns;
// Fewer rows take as long, waiting for B.
constexpr int64_t kLeastCountedRows = 4;
// Beginning and storing a tile takes as long as this many steps.
constexpr int64_t kStepsPerTile = 8;
constexpr double kMultipliesPerCycle = 2;
// With so many tasks each, one more or less hardly unbalances the workers.
constexpr int64_t kManyTasksPerWorker = 8;
// How much a cut between rows is preferred to one between columns: where sums are short, since two
// tasks that store into one row share its cache lines; and where few panels would split unevenly.
constexpr int64_t kRowFavourOfShortSums = 64;
constexpr int64_t kRowFavourOfFewPanels = 8;
constexpr int64_t kFewPanelsPerTask = 4;

}  // namespace

TiledProduct::TiledProduct(const CpuMatmul& problem) : k_(problem.k) {
  choose_kernels(problem);
  const DotFormat format = format_of(dot_);
  left_ = LeftOperand(problem.a_type, problem.epilogue.a_zero_point, format.a);
  pack_a_ = Converter(problem.isa, left_.conversion);
  if (source_ == Source::widened_panels) {
    widen_b_ = Converter(problem.isa, {problem.b_type, DType::f32});
  }
  pack_b_ = PanelPacker(problem.isa, problem.b_type, dot_);
  choose_block_columns(problem);
  choose_tasks(problem);
  // A copy pays if A is read many times, from rows that lie far apart.
  packs_a_ = problem.a_type != format.a || problem.a.column_stride != size_of(format.a) ||
             k_ % format.depth != 0 ||
             problem.schedule.flag("pack a", std::abs(problem.a.row_stride) > 4 * block_steps_ &&
                                                 !skinny_ && grid_.columns > 2 * block_columns_);
  const int64_t panels = ceil_div(problem.n, kernels_->width());
  // A run of tiles cannot move through the sums of the rows.
  if (panels <= (block_steps_ <= kNarrowSteps ? 2 : 1) && !skinny_ &&
      !problem.epilogue.has_b_zero_point) {
    narrow_rows_ = kNarrowTiles * tile_rows_;
  }
  lay_out_workspace();
}

void TiledProduct::choose_kernels(const CpuMatmul& problem) {
  const bool along_rows = problem.b.column_stride == size_of(problem.b_type);
  const bool fits_l1 = problem.k * std::abs(problem.b.row_stride) <= cpu_info().l1_bytes;
  skinny_ = problem.m <= kSkinnyRows;
  // Read in place, bf16 is multiplied at the rate of f32.
  const bool pairs_pay =
      problem.b_type == DType::bf16 && has_bf16_pairs(problem.isa) && problem.m > kTileRows;
  block_steps_ = kBlockSteps;
  if (problem.is_b_packed) {
    dot_ = dot_for(problem.isa, problem.b_type, Halves::kept);
    const bool widens =
        (dot_ == Dot::f32_by_f16 || dot_ == Dot::f32_by_bf16) &&
        problem.choices.flag("widen b", problem.m >= kRowsToWiden && problem.n >= kColumnsToWiden);
    if (widens) dot_ = Dot::f32;
    source_ = widens ? Source::widened_panels : Source::panels;
  } else if (along_rows && !is_byte(problem.b_type) &&
             !problem.choices.flag(
                 "pack b", pairs_pay || !(skinny_ || (fits_l1 && problem.b_type == DType::f32)))) {
    source_ = Source::in_place;
    dot_ = problem.b_type == DType::bf16 ? Dot::f32_by_bf16
                                         : dot_for(problem.isa, problem.b_type, Halves::kept);
  } else {
    source_ = Source::packed_in_blocks;
    dot_ = dot_for(problem.isa, problem.b_type, Halves::widened);
  }
  const bool long_rows = std::abs(problem.b.row_stride) > 4 * kSkinnyColumns;
  if (!problem.is_b_packed && along_rows && skinny_ && !fits_l1 && long_rows) {
    const bool is_small = problem.k * std::abs(problem.b.row_stride) <= cpu_info().l3_bytes / 8;
    block_steps_ = problem.m <= kTileRows && !is_small ? kRowsInOnePass : kRowsInSeveralPasses;
  }
  if (!problem.is_b_packed)
    block_steps_ = problem.choices.size("depth", block_steps_, 8, kBlockSteps);
  kernels_ = &tile_kernels(problem.isa, dot_);
  block_steps_ = std::clamp<int64_t>(ceil_div(k_, format_of(dot_).depth), 1, block_steps_);
  tile_rows_ = ceil_div(problem.m, ceil_div(problem.m, kernels_->most_rows(problem.n)));
}

// A block of B takes half of L2, unless very many workers have one each.
void TiledProduct::choose_block_columns(const CpuMatmul& problem) {
  const DotFormat format = format_of(dot_);
  const int64_t width = kernels_->width();
  const int64_t room =
      std::min(cpu_info().l2_bytes, kAllWorkspaces / most_workers(problem.max_workers)) / 2;
  block_columns_ = std::clamp(room / (block_steps_ * format.unit_bytes()) / width * width, width,
                              kMostBlockColumns);
  if (skinny_ && source_ == Source::panels && block_steps_ == kBlockSteps) block_columns_ = width;
  if (skinny_ && source_ == Source::in_place) block_columns_ = kSkinnyColumns;
  if (problem.m <= std::ssize(kPanelsOfShortTile) && source_ != Source::packed_in_blocks) {
    block_columns_ = source_ == Source::in_place ? kShortTileColumnsInPlace : kShortTileColumns;
  }

  if (problem.m > std::ssize(kPanelsOfShortTile)) {
    block_columns_ = width * problem.schedule.size(
                                 "panels in a block", block_columns_ / width, 1,
                                 std::min(kMostBlockColumns, round_up(problem.n, width)) / width);
  }
}

void TiledProduct::choose_tasks(const CpuMatmul& problem) {
  const DotFormat format = format_of(dot_);
  const int64_t width = kernels_->width();
  const double cycles = static_cast<double>(problem.batch) *
                        static_cast<double>(std::max(problem.m, kLeastCountedRows)) *
                        static_cast<double>(kernels_->vectors_for(problem.n)) *
                        static_cast<double>(ceil_div(k_, format.depth) + kStepsPerTile) /
                        kMultipliesPerCycle;
  grid_.workers = workers_for(problem.schedule, cycles, problem.max_workers);
  int64_t most_columns = kMostTaskColumns;
  while (most_columns > kLeastTaskColumns &&
         3 * most_columns * most_columns * grid_.workers > kAllWorkspaces) {
    most_columns /= 2;
  }
  const int64_t row_tiles = ceil_div(problem.m, tile_rows_);
  const int64_t panel_count = ceil_div(problem.n, width);
  int64_t down = ceil_div(problem.m, most_columns / 2);
  int64_t across = ceil_div(problem.n, skinny_ ? kSkinnyWidening * most_columns : most_columns);
  // Halve whichever side repeats less packing, until every worker has as many tasks, or many.
  const auto uneven = [&] {
    const int64_t tasks = problem.batch * down * across;
    return tasks % grid_.workers != 0 && tasks < kManyTasksPerWorker * grid_.workers;
  };
  while (uneven() && (down < row_tiles || across < panel_count)) {
    const int64_t favour = skinny_                                          ? 1
                           : k_ < 2 * kNarrowSteps                          ? kRowFavourOfShortSums
                           : panel_count < kFewPanelsPerTask * (across + 1) ? kRowFavourOfFewPanels
                                                                            : 1;
    const bool splits_rows = across >= panel_count ||
                             (down < row_tiles && problem.m / down * favour >= problem.n / across);
    ++(splits_rows ? down : across);
  }
  down = problem.schedule.size("tasks down", down, ceil_div(down, 2), row_tiles);
  across = problem.schedule.size("tasks across", across, ceil_div(across, 2), panel_count);
  grid_.rows = ceil_div(row_tiles, down) * tile_rows_;
  grid_.columns = ceil_div(panel_count, across) * width;
  block_columns_ = std::min(block_columns_, grid_.columns);
}

void TiledProduct::lay_out_workspace() {
  const DotFormat format = format_of(dot_);
  Carver carver;
  a_stride_ = round_up_to_odd_lines(4 * block_steps_);
  offsets_.a = carver.take(packs_a_ ? grid_.rows * a_stride_ : 0);
  const int64_t b_columns = source_ == Source::in_place ? kernels_->width() : block_columns_;
  offsets_.b =
      carver.take(source_ == Source::panels ? 0 : b_columns * block_steps_ * format.unit_bytes());
  offsets_.partial =
      carver.take(k_ > block_steps_ * format.depth ? 4 * grid_.rows * grid_.columns : 0);
  offsets_.staging = carver.take(4 * std::max(tile_rows_, narrow_rows_) * block_columns_);
  const bool integers = format.b == DType::i8;
  offsets_.constants = carver.take(integers ? 4 * (kMaxLanes + block_steps_) : 0);
  offsets_.row_sums = carver.take(integers ? 4 * grid_.rows * kernels_->lanes : 0);
  offsets_.excess = carver.take(integers ? 4 * grid_.columns : 0);
  grid_.workspace = carver.size();
}

std::string TiledProduct::explain() const {
  constexpr std::array<std::string_view, 4> kSources{"read in place", "packed in blocks",
                                                     "prepacked", "prepacked, widened in blocks"};
  return concat("tiles of ", tile_rows_, " by ", kernels_->width(), " in ", format_of(dot_).name,
                "\n  a: ", packs_a_ ? "packed in blocks" : "read in place",
                "\n  b: ", kSources[static_cast<size_t>(source_)], ", ",
                block_steps_ * format_of(dot_).depth, " by ", block_columns_, " at a time");
}

}  // namespace bandloom::detail
