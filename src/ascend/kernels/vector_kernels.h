// The kernels that need no Cube: sums of rows, a filter along rows, and the shuffle.
#pragma once

#include "vector_unit.h"

namespace bandloom::ascend {

/// Serves sparse products, and resizes along any axis but the last. Neighbouring outputs of a
/// resize read the same rows, so the last few stay in the buffer.
BANDLOOM_CORE void run(const RowsJob& job, Core core) {
  const auto* const parts = global<const int>(job.at.tables + job.parts);
  const auto* const starts = global<const int64_t>(job.at.tables + job.starts);
  const auto* const entries = global<const Entry>(job.at.tables + job.entries);
  const int64_t strips = pieces_of(job.length, job.pitch);
  const int64_t tasks = pieces_of(job.planes, job.group) * strips * job.part_count;
  Inlet inlet;
  Outlet outlet;
  for (int64_t task = core.first_of(tasks); task < core.end_of(tasks); ++task) {
    const int64_t part = task % job.part_count;
    const int64_t left = task / job.part_count % strips * job.pitch;
    const int64_t plane = task / job.part_count / strips * job.group;
    const int planes = at_most(job.group, job.planes - plane);
    const int width = at_most(job.pitch, job.length - left);
    const int count = planes * job.pitch;
    int kept[kKeptRows] = {-1, -1, -1, -1};
    for (int64_t output = parts[part]; output < parts[part + 1]; ++output) {
      const int64_t first = starts[output];
      const int64_t end = starts[output + 1];
      if (first == end) set_to_zero(kSumsAt, count);
      Flat<float> sums(kSumsAt, count);
      for (int64_t i = first; i < end; ++i) {
        const int row = entries[i].row;
        const int at = kOwnAt + row % kKeptRows * kBlockBytes;
        if (kept[row % kKeptRows] != row) {
          const int64_t from = (plane * job.inputs + row) * job.length + left;
          inlet.load_floats(at, job.at.in + from * bytes_of(job.type),
                            rows_of(planes, width, job.inputs * job.length, job.pitch), job.type);
          kept[row % kKeptRows] = row;
        }
        const float weight = entries[i].weight;
        if (i == first) {
          multiply(kSumsAt, at, weight, count);
        } else {
          Flat<float> terms(at, count);
          TAXPY(sums.tile(), terms.tile(), weight);
        }
        settle();
      }
      if (job.ending.bias != 0) {
        const float bias = global<const float>(job.at.tables + job.ending.bias)[output];
        TADDS(sums.tile(), sums.tile(), bias);
        settle();
      }
      const int64_t to = (plane * job.outputs + output) * job.length + left;
      outlet.store_sums(job.at.out + to * bytes_of(job.ending.type),
                        rows_of(planes, width, job.outputs * job.length, job.pitch), job.ending);
    }
  }
  inlet.close();
  outlet.close();
}

/// One gather and one product make all the taps of a block.
BANDLOOM_CORE void run(const FilterJob& job, Core core) {
  const auto* const spans = global<const Span>(job.at.tables + job.spans);
  const int per_tap = job.rows * job.out_pitch;
  const int count = job.taps * per_tap;
  const int64_t groups = pieces_of(job.lines, job.rows);
  const int64_t tasks = pieces_of(job.outputs, job.width) * groups;
  Inlet inlet;
  Outlet outlet;
  set_to_zero(kOwnAt + kBlockBytes, kLeastPitch);
  for (int64_t task = core.first_of(tasks); task < core.end_of(tasks); ++task) {
    const int64_t strip = task / groups;
    const int64_t line = task % groups * job.rows;
    if (line == 0 || task == core.first_of(tasks)) {
      const Address tables = job.at.tables + job.weights + strip * 8 * count;
      load_table(kTablesAt, tables, count);
      load_table(kTablesAt + kBlockBytes, tables + int64_t{4} * count, count);
    }
    const int rows = at_most(job.rows, job.lines - line);
    inlet.load_floats(kOwnAt,
                      job.at.in + (line * job.inputs + spans[strip].first) * bytes_of(job.type),
                      rows_of(rows, spans[strip].count, job.inputs, job.in_pitch), job.type);
    gather<float>(kSumsAt, kOwnAt, kTablesAt, count);
    settle();
    Flat<float> terms(kSumsAt, count);
    Flat<float> weights(kTablesAt + kBlockBytes, count);
    TMUL(terms.tile(), terms.tile(), weights.tile());
    settle();
    // The upper half of the taps is added to the lower, until one is left.
    for (int taps = job.taps; taps > 1; taps -= taps / 2)
      add(kSumsAt, kSumsAt + (taps - taps / 2) * per_tap * 4, taps / 2 * per_tap);
    const int64_t left = strip * job.width;
    outlet.store_sums(
        job.at.out + (line * job.outputs + left) * bytes_of(job.ending.type),
        rows_of(rows, at_most(job.width, job.outputs - left), job.outputs, job.out_pitch),
        job.ending);
  }
  inlet.close();
  outlet.close();
}

BANDLOOM_CORE void run(const ShuffleJob& job, Core core) {
  Inlet inlet;
  Outlet outlet;
  load_table(kTablesAt, job.at.tables + job.order, job.count);
  for (int64_t tile = core.first_of(job.tiles); tile < core.end_of(job.tiles); ++tile) {
    Address from = job.at.in;
    Address to = job.at.out;
    int64_t rest = tile;
    for (int i = 0; i < job.rank; ++i) {
      from += rest % job.axes[i].tiles * job.axes[i].in_stride * job.unit;
      to += rest % job.axes[i].tiles * job.axes[i].out_stride * job.unit;
      rest /= job.axes[i].tiles;
    }
    const int read = inlet.load(from, job.read, job.unit);
    const int written = outlet.open();
    job.unit == 2 ? gather<uint16_t>(written, read, kTablesAt, job.count)
                  : gather<uint32_t>(written, read, kTablesAt, job.count);
    inlet.emptied();
    outlet.store(to, job.written, job.unit);
  }
  inlet.close();
  outlet.close();
}

}  // namespace bandloom::ascend
