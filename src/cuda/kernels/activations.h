// The activations, within a few units in the last place. A NaN stays a NaN.
#pragma once

#include <intrinsics.h>

#include <cmath>

namespace bandloom::gpu {

BANDLOOM_DEVICE float sloped(float x, float slope) {
  return x < 0 ? x * slope : x;
}

BANDLOOM_DEVICE float lesser(float x, float y) {
  return y < x || y != y ? y : x;
}

BANDLOOM_DEVICE float greater(float x, float y) {
  return y > x || y != y ? y : x;
}

BANDLOOM_DEVICE float sigmoid(float x) {
  return 1 / (1 + expf(-x));
}

/// `x * share`, but 0 for a share of 0, as at minus infinity.
BANDLOOM_DEVICE float gated(float x, float share) {
  return share == 0 ? 0 : x * share;
}

BANDLOOM_DEVICE float gelu(float x) {
  return gated(x, 0.5F * erfcf(-0.70710678F * x));
}

BANDLOOM_DEVICE float gelu_by_tanh(float x) {
  return gated(x, sigmoid(x * fmaf(0.071354816F * x, x, 1.5957691F)));
}

}  // namespace bandloom::gpu
