// One block's strip, which both orders of passes go down.
#pragma once

#include "taps.h"

namespace bandloom::gpu {

struct Strip {
  /// `index` counts the strips of all planes; the plane itself is left in `plane`.
  BANDLOOM_DEVICE Strip(const Strips& all, const Operands& operands, int index)
      : strips(all), filter(all.filter), at(operands) {
    const Quotient by_channel = all.across_channels.divide(index);
    const Quotient by_x = all.across_x.divide(by_channel.whole);
    const Quotient by_y = all.across_y.divide(by_x.whole);
    const auto part = [](int number, int size, int total) {
      return Span{number * size, std::min(size, total - number * size)};
    };
    channels = part(by_channel.rest, all.depth, filter.channels);
    columns = part(by_x.rest, all.width, filter.x.outputs);
    rows = part(by_y.rest, all.height, filter.y.outputs);
    number_in_row = by_x.rest;
    plane = by_y.whole;
    offsets = {channels.first * filter.in.channel,
               channels.first * filter.out.channel + columns.first * filter.out.x};
  }

  BANDLOOM_DEVICE void move_by(Offsets more) {
    offsets = {offsets.in + more.in, offsets.out + more.out};
  }

  BANDLOOM_DEVICE bool holds(Pixel pixel) const {
    return pixel.x < columns.count && pixel.channel < channels.count;
  }

  /// The planner keeps this within 32 bits.
  BANDLOOM_DEVICE int offset_in_output(Pixel pixel) const {
    return pixel.x * static_cast<int>(filter.out.x) +
           pixel.channel * static_cast<int>(filter.out.channel);
  }

  BANDLOOM_DEVICE int first_read(const BandTable& band, int output) const {
    return load_global(band.reach.in(at.tables) + output).first;
  }
  BANDLOOM_DEVICE int end_of_reads(const BandTable& band, int outputs_end) const {
    const Span reach = load_global(band.reach.in(at.tables) + outputs_end - 1);
    return reach.first + reach.count;
  }

  /// Calls `visit` with the bounds of each batch of output rows.
  template <class Visit>
  BANDLOOM_DEVICE void for_each_batch(const Visit& visit) const {
    const int end = rows.first + rows.count;
    for (int y = rows.first; y < end; y += strips.batch) visit(y, std::min(y + strips.batch, end));
  }

  const Strips& strips;
  const Filtering& filter;
  Operands at;
  Span channels;
  Span columns;  ///< of the output, as the rows are
  Span rows;
  int number_in_row;
  int plane;
  /// Of its first channel in row 0; in the output, also of its first column.
  Offsets offsets;
};

}  // namespace bandloom::gpu
