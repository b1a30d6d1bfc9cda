// What the planners use of the folders above.
#pragma once

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/choices.h"
#include "core/views.h"

namespace bandloom::gpu {

using detail::ceil_div;
using detail::Choices;
using detail::concat;
using detail::fail;
using detail::InlineConstView;
using detail::InlineLayout;
using detail::InlineView;
using detail::round_up;
using detail::Shape;

}  // namespace bandloom::gpu
