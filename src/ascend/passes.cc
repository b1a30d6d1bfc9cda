#include "ascend/passes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/element.h"

namespace bandloom::ascend {
namespace {

// The rates of Huawei's cost model, in bytes per cycle.
constexpr double kIntoBuffer = 58;
constexpr double kOutOfBuffer = 109;
constexpr double kIntoL1 = 78;
constexpr double kIntoLeft = 256;
constexpr double kIntoRight = 128;
constexpr double kOutOfSums = 40;
constexpr double kMostTableBytes = 1 << 28;

double real(int64_t number) {
  return static_cast<double>(number);
}

int size_of(Type type) {
  return type == Type::f32 ? 4 : 2;
}

double vector_cycles(double elements) {
  return 25 + elements / 32;
}

// That model knows no cost of short runs, but memory moves at least 32 bytes.
double bytes_of_rows(int64_t rows, int64_t run, Type type) {
  return real(rows * std::max<int64_t>(run * size_of(type), 32));
}

// Boundaries between parts of equal work, in which a row counts for two entries more than it has.
std::vector<int> balanced_parts(const Weights& weights, int64_t count) {
  const auto work_before = [&](int64_t row) { return weights.starts[row] + 2 * row; };
  std::vector<int> parts{0};
  for (int64_t part = 1, row = 0; part <= count; ++part) {
    while (work_before(row) * count < work_before(weights.outputs()) * part) ++row;
    parts.push_back(static_cast<int>(row));
  }
  return parts;
}

struct FilterShape {
  FilterJob job;
  std::vector<Span> spans;
  double cycles = 0;
};

// The channels of a pixel lie in the row too, so a strip is whole pixels.
std::optional<FilterShape> filter_shape(const Pass& pass, int taps, int out_pitch) {
  const Weights& weights = *pass.weights;
  const int64_t pixels = out_pitch / pass.length;
  if (pixels == 0) return {};
  FilterShape shape;
  int64_t widest = 0;
  for (int64_t first = 0; first < weights.outputs(); first += pixels) {
    const Span span = weights.span_of(first, pixels);
    widest = std::max(widest, span.count * pass.length);
    shape.spans.push_back(
        {static_cast<int>(span.first * pass.length), static_cast<int>(span.count * pass.length)});
  }
  FilterJob& job = shape.job;
  job = {.at = {},
         .ending = pass.ending,
         .type = pass.from,
         .taps = taps,
         .width = static_cast<int>(pixels * pass.length),
         .in_pitch = pitch_for(widest),
         .out_pitch = out_pitch,
         .lines = pass.planes,
         .inputs = weights.inputs * pass.length,
         .outputs = weights.outputs() * pass.length};
  job.rows = static_cast<int>(
      std::min({int64_t{kBlock / std::max(job.in_pitch, taps * out_pitch)}, pass.planes,
                std::max<int64_t>(kMostBoxSpan / std::max(job.inputs, job.outputs), 1)}));
  const double terms = real(int64_t{taps} * job.rows * out_pitch);
  const double strips = real(std::ssize(shape.spans));
  if (widest > kBlock || 8 * terms * strips > kMostTableBytes) return {};
  const double computing = vector_cycles(job.rows * job.in_pitch) + 3 * vector_cycles(terms) +
                           25 * std::ceil(std::log2(taps)) + terms / 32;
  const double moving =
      std::max(bytes_of_rows(job.rows, widest, pass.from) / kIntoBuffer,
               bytes_of_rows(job.rows, job.width, pass.ending.type) / kOutOfBuffer);
  shape.cycles = strips / kVectorCores *
                 (8 * terms / kIntoBuffer +
                  real(ceil_div(pass.planes, job.rows)) * std::max(computing, moving));
  return shape;
}

int64_t add_filter_tables(Program& program, const Pass& pass, const FilterShape& shape,
                          float gain) {
  const FilterJob& job = shape.job;
  const int64_t count = int64_t{job.taps} * job.rows * job.out_pitch;
  std::vector<int32_t> tables;
  for (int64_t strip = 0; strip < std::ssize(shape.spans); ++strip) {
    const size_t start = tables.size();
    tables.insert(tables.end(), count, kBlock);
    tables.insert(tables.end(), count, std::bit_cast<int32_t>(-0.0F));
    for (int64_t x = 0; x < std::min<int64_t>(job.width, job.outputs - strip * job.width); ++x) {
      const auto entries = pass.weights->of((strip * job.width + x) / pass.length);
      for (int64_t i = 0; i < std::ssize(entries) * job.rows; ++i) {
        const Entry& entry = entries[i / job.rows];
        const size_t at = start + i * job.out_pitch + x;
        tables[at] = static_cast<int32_t>(i % job.rows * job.in_pitch + entry.row * pass.length +
                                          x % pass.length - shape.spans[strip].first);
        tables[at + count] = std::bit_cast<int32_t>(entry.weight * gain);
      }
    }
  }
  return program.add_table(tables);
}

// The Cube multiplies like by like, so for 16-bit data a weight is split until nothing is left.
struct Split {
  DType dtype;
  int pieces = 1;
  /// It keeps the later pieces of an f16 weight out of the subnormals.
  float scale = 1;

  explicit Split(const Pass& pass)
      : dtype(pass.from == Type::f32   ? DType::f32
              : pass.from == Type::f16 ? DType::f16
                                       : DType::bf16) {
    float largest = 1;
    for (const Entry& entry : pass.weights->entries)
      largest = std::max(largest, std::abs(entry.weight));
    if (dtype == DType::f16) scale = std::ldexp(1.0F, 14 - std::ilogb(largest));
    for (const Entry& entry : pass.weights->entries) {
      float rest = entry.weight * scale;
      int count = 0;
      for (float piece = 0; rest != 0 && count < (dtype == DType::f16 ? 2 : 3); ++count)
        rest = take(rest, &piece);
      pieces = std::max(pieces, count);
    }
  }

  /// Stores a piece, and returns what is left.
  float take(float rest, void* piece) const {
    detail::store_element(rest, piece, dtype);
    return rest - static_cast<float>(detail::load_element(piece, dtype));
  }
};

struct CubeShape {
  ProductJob job;
  std::vector<DenseBlock> blocks;
  double cycles = 0;
};

double tile_cycles(const ProductJob& job, int rows, int columns, int depth) {
  const double size = size_of(job.type);
  const auto padded = [](int count) { return real(detail::round_up(count, 16)); };
  const double data = (job.is_on_left ? columns : rows) * size * depth;
  const bool keeps_weights = job.pieces * depth * size <= 8 * 256;
  const double weights =
      keeps_weights ? 0 : job.pieces * (job.is_on_left ? rows : columns) * size * depth;
  const double extracted = job.pieces * padded(depth) * size;
  const double ending =
      job.part == ProductJob::Part::direct
          ? 0
          : std::max(4.0 * rows * columns / kIntoBuffer, 2 * vector_cycles(rows * kTile)) /
                (rows > 32 ? kVectorCores : 1);
  return std::max({(data + weights) / kIntoL1,
                   extracted * (padded(rows) / kIntoLeft + padded(columns) / kIntoRight),
                   extracted * padded(rows) * padded(columns) / 8192 * size / 2,
                   4.0 * rows * columns / kOutOfSums, ending});
}

std::optional<CubeShape> cube_shape(const Pass& pass, const Split& split, CubeSettings settings,
                                    int block_size) {
  const Weights& weights = *pass.weights;
  const bool is_left = pass.length > 1;
  CubeShape shape;
  int deepest = 0;
  for (int64_t first = 0; first < weights.outputs(); first += block_size) {
    const Span span = settings.skips_zeros ? weights.span_of(first, block_size)
                                           : Span{0, static_cast<int>(weights.inputs)};
    shape.blocks.push_back({0, span.first, span.count});
    deepest = std::max(deepest, span.count);
  }
  const int64_t in_stride = is_left ? pass.length : weights.inputs;
  const int64_t block_elements = int64_t{block_size} * deepest;
  if (std::max<int64_t>(in_stride, deepest) > kMostCubeStride ||
      weights.outputs() > kMostBoxSpan / kTile ||
      6 * real(block_elements * std::ssize(shape.blocks)) > kMostTableBytes) {
    return {};
  }
  const bool is_direct =
      pass.ending.type == Type::f32 && (split.scale == 1 || pass.may_leave_scaled);
  ProductJob& job = shape.job;
  job = {.at = {},
         .ending = pass.ending,
         .part = is_direct ? ProductJob::Part::direct : ProductJob::Part::fused,
         .type = pass.from,
         .is_on_left = is_left,
         .buffers = settings.buffers,
         .pieces = split.pieces,
         .block_size = block_size,
         .in_stride = static_cast<int>(in_stride),
         .weight_stride = is_left ? deepest : block_size,
         .scale = 1 / split.scale,
         .outputs = weights.outputs(),
         .lines = is_left ? pass.length : pass.planes,
         .batch = is_left ? pass.planes : 1,
         .in_batch_stride = weights.inputs * pass.length,
         .piece_stride = block_elements * std::ssize(shape.blocks)};
  const int lines = static_cast<int>(ceil_div(job.lines, ceil_div(job.lines, kTile)));
  for (int64_t i = 0; i < std::ssize(shape.blocks); ++i) {
    shape.blocks[i].weights = i * block_elements;
    const int outputs =
        static_cast<int>(std::min<int64_t>(block_size, job.outputs - i * block_size));
    // The first tile passes through every unit with nothing to overlap.
    shape.cycles += real(job.batch * ceil_div(job.lines, kTile) + (i == 0 ? 2 : 0)) *
                    tile_cycles(job, is_left ? outputs : lines, is_left ? lines : outputs,
                                shape.blocks[i].count);
  }
  return shape;
}

int64_t add_dense_blocks(Program& program, const Pass& pass, const CubeShape& shape,
                         const Split& split, float gain) {
  const ProductJob& job = shape.job;
  const int size = size_of(job.type);
  std::vector<std::byte> pieces(job.pieces * job.piece_stride * size);
  for (int64_t output = 0; output < job.outputs; ++output) {
    const DenseBlock& block = shape.blocks[output / job.block_size];
    const int64_t row = output % job.block_size;
    for (const Entry& entry : pass.weights->of(output)) {
      const int64_t k = entry.row - block.first;
      const int64_t at = block.weights + (job.is_on_left ? row * job.weight_stride + k
                                                         : k * job.weight_stride + row);
      float rest = entry.weight * gain * split.scale;
      for (int piece = 0; piece < job.pieces; ++piece)
        rest = split.take(rest, &pieces[(piece * job.piece_stride + at) * size]);
    }
  }
  return program.add_table(pieces);
}

}  // namespace

Span Weights::span_of(int64_t first, int64_t count) const {
  const std::span<const Entry> read(entries.data() + starts[first],
                                    entries.data() + starts[std::min(first + count, outputs())]);
  if (read.empty()) return {0, 1};
  const auto [least, most] = std::ranges::minmax(read, {}, &Entry::row);
  return {least.row, most.row - least.row + 1};
}

Method by_rows(const Pass& pass) {
  const Weights& weights = *pass.weights;
  RowsJob job{.at = {},
              .ending = pass.ending,
              .type = pass.from,
              .pitch = pitch_for(pass.length),
              .planes = pass.planes,
              .inputs = weights.inputs,
              .outputs = weights.outputs(),
              .length = pass.length};
  job.group = static_cast<int>(std::min(
      {int64_t{kBlock / job.pitch}, pass.planes,
       std::max<int64_t>(kMostBoxSpan / (std::max(job.inputs, job.outputs) * job.length), 1)}));
  const auto blocks_of = [job](int64_t planes) {
    return ceil_div(planes, job.group) * ceil_div(job.length, job.pitch);
  };

  std::array<int, kKeptRows> kept{};
  double loads = 0;
  for (const Entry& entry : weights.entries)
    loads += std::exchange(kept[entry.row % kKeptRows], entry.row + 1) != entry.row + 1 ? 1 : 0;
  const int64_t width = std::min<int64_t>(job.length, job.pitch);
  const double cycles = std::max(
      {(loads + real(std::ssize(weights.entries) + job.outputs)) *
           vector_cycles(job.group * job.pitch),
       loads * bytes_of_rows(job.group, width, pass.from) / kIntoBuffer,
       real(job.outputs) * bytes_of_rows(job.group, width, pass.ending.type) / kOutOfBuffer});

  const auto prepare = [=, &weights](Program& program, int64_t planes, float& gain) {
    RowsJob own = job;
    // So many that every core gets the same number of tasks.
    const int64_t cores = int64_t{program.cores()} * kVectorCores;
    own.part_count =
        static_cast<int>(std::min(job.outputs, cores / std::gcd(cores, blocks_of(planes))));
    own.parts = program.add_table(balanced_parts(weights, own.part_count));
    own.starts = program.add_table(weights.starts);
    std::vector<Entry> entries = weights.entries;
    for (Entry& entry : entries) entry.weight *= gain;
    own.entries = program.add_table(entries);
    gain = 1;
    return own;
  };
  return {concat("Vector, sums of rows of ", width, " in ", job.group, " planes"),
          cycles * real(blocks_of(job.planes)) / kVectorCores, prepare};
}

std::optional<Method> by_filter(const Pass& pass) {
  const Weights& weights = *pass.weights;
  if (std::max(weights.inputs, weights.outputs()) * pass.length > kMostBoxSpan) return {};
  int64_t taps = 1;
  for (int64_t i = 0; i < weights.outputs(); ++i) taps = std::max(taps, std::ssize(weights.of(i)));
  std::optional<FilterShape> best;
  for (int pitch = kLeastPitch; pitch * taps <= kBlock; pitch *= 2) {
    auto shape = filter_shape(pass, static_cast<int>(taps), pitch);
    if (shape && (!best || shape->cycles < best->cycles)) best = std::move(shape);
  }
  if (!best) return {};
  const auto prepare = [pass, shape = *best](Program& program, int64_t, float& gain) {
    FilterJob job = shape.job;
    job.spans = program.add_table(shape.spans);
    job.weights = add_filter_tables(program, pass, shape, std::exchange(gain, 1));
    return job;
  };
  return Method{concat("Vector, a filter along ", best->job.rows, " rows of ", best->job.width),
                best->cycles, prepare};
}

std::optional<Method> by_cube(const Pass& pass, CubeSettings settings) {
  const Split split(pass);
  std::optional<CubeShape> best;
  for (const int block_size : {kTile, kTile / 2, kTile / 4}) {
    auto shape = cube_shape(pass, split, settings, block_size);
    if (shape && (!best || shape->cycles < best->cycles)) best = std::move(shape);
  }
  if (!best) return {};
  const auto prepare = [pass, split, shape = *best](Program& program, int64_t, float& gain) {
    ProductJob job = shape.job;
    job.blocks = program.add_table(shape.blocks);
    job.at.weights = kTables + add_dense_blocks(program, pass, shape, split, gain);
    gain = job.part == ProductJob::Part::direct ? job.scale : 1;
    return job;
  };
  return Method{concat("Cube, blocks of ", best->job.block_size, " outputs, with weights in ",
                       split.pieces, " pieces"),
                best->cycles, prepare};
}

void set_planes(AnyJob& job, const Pass& pass, int64_t planes) {
  if (auto* const product = std::get_if<ProductJob>(&job))
    (pass.length > 1 ? product->batch : product->lines) = planes;
  if (auto* const rows = std::get_if<RowsJob>(&job)) rows->planes = planes;
  if (auto* const filter = std::get_if<FilterJob>(&job)) filter->lines = planes;
}

}  // namespace bandloom::ascend
