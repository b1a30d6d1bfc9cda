#include "ops/resize/filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace bandloom::detail {
namespace {

// The cut that SciPy makes; the weight there is 3e-4 of the peak.
constexpr double kGaussianRadiusInSigmas = 4;

double sinc(double x) {
  if (x == std::floor(x)) return x == 0 ? 1 : 0;
  const double angle = x * std::numbers::pi;
  return std::sin(angle) / angle;
}

// Keys' cubic, factored by its roots so that it is exactly 0 at 1 and 2.
double cubic(double x, double a) {
  if (x < 1) return (x - 1) * (((a + 2) * x - 1) * x - 1);
  return a * (x - 1) * (x - 2) * (x - 2);
}

// Mitchell and Netravali's cubic with B = C = 1/3.
double mitchell(double x) {
  if (x < 1) return ((21 * x - 36) * x * x + 16) / 18;
  return (x - 2) * (x - 2) * (8 - 7 * x) / 18;
}

// Costella's kernels are parabolas that join at the half-integers.
double magic_kernel_2013(double x) {
  if (x < 0.5) return 17.0 / 16 - 7.0 / 4 * (x * x);
  if (x < 1.5) return (1 - x) * (7.0 / 4 - x);
  return -1.0 / 8 * ((x - 2.5) * (x - 2.5));
}

double magic_kernel_2021(double x) {
  if (x < 0.5) return 577.0 / 576 - 239.0 / 144 * (x * x);
  if (x < 1.5) return 35.0 / 36 * (x - 1) * (x - 239.0 / 140);
  if (x < 2.5) return 1.0 / 6 * (x - 2) * (65.0 / 24 - x);
  if (x < 3.5) return 1.0 / 36 * (x - 3) * (x - 15.0 / 4);
  return -1.0 / 288 * ((x - 4.5) * (x - 4.5));
}

}  // namespace

double FilterShape::radius() const {
  switch (filter) {
    case Filter::linear:
    case Filter::hamming:
      return 1;
    case Filter::cubic:
    case Filter::mitchell:
    case Filter::lanczos2:
      return 2;
    case Filter::lanczos3:
      return 3;
    case Filter::lanczos4:
      return 4;
    case Filter::mks2013:
      return 2.5;
    case Filter::mks2021:
      return 4.5;
    case Filter::gaussian:
      return std::max(0.5, kGaussianRadiusInSigmas * sigma);
    default:
      return 0.5;
  }
}

double FilterShape::operator()(double x) const {
  const double distance = std::abs(x);
  if (distance > radius()) return 0;
  switch (filter) {
    case Filter::linear:
      return 1 - distance;
    case Filter::hamming:
      return sinc(distance) * (0.54 + 0.46 * std::cos(distance * std::numbers::pi));
    case Filter::cubic:
      return cubic(distance, cubic_a);
    case Filter::mitchell:
      return mitchell(distance);
    case Filter::lanczos2:
    case Filter::lanczos3:
    case Filter::lanczos4:
      return sinc(distance) * sinc(distance / radius());
    case Filter::mks2013:
      return magic_kernel_2013(distance);
    case Filter::mks2021:
      return magic_kernel_2021(distance);
    case Filter::gaussian:
      return std::exp(-0.5 * (x / sigma) * (x / sigma));
    default:
      return x > -0.5 ? 1 : 0;
  }
}

void normalise(std::vector<double>& weights) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (sum == 0) return;
  for (double& weight : weights) weight /= sum;
}

}  // namespace bandloom::detail
