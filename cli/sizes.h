#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pipeline/rows.h"

namespace bandloom::cli {

using pipeline::Size;

/// Of WxH, or if allowed Wx or xH, where 0 stands for the side that is left out. Throws WrongCall,
/// naming `flag`.
Size parse_size(std::string_view text, const std::string& flag, bool may_omit_a_side = true);

/// What --size, --fit, --fill and --scale say, of which at most one is given.
struct Sizing {
  /// 0 for a side that is free.
  Size bounds;
  bool fits = false;
  std::optional<double> scale;
  bool fills = false;
  bool never_enlarges = false;

  bool is_given() const { return scale || bounds != Size{}; }
  Size named_sides() const { return fits ? Size{} : bounds; }
  Size size_for(Size input) const;
  /// The factor that the side which grows more needs.
  double scale_for(Size input) const;

 private:
  Size asked_for(Size input) const;
};

}  // namespace bandloom::cli
