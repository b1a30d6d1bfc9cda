// Random epilogues, and the f64 reference of what they make of a sum.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "support.h"

namespace bandloom::test {

struct ProductTypes {
  DType a;
  DType b;
  DType out;

  static ProductTypes random(Random& random);
};

Epilogue random_epilogue(Random& random, const ProductTypes& types, int64_t channels);

/// Often with its last two axes swapped in memory.
Layout random_matrices_layout(Random& random, DType dtype, Dims shape);

/// Floats in −3..3, and integers over their whole range.
void fill(Random& random, const View& view);

/// The sum of one output, of operands less their zero points.
struct Sum {
  double value = 0;
  double magnitude = 0;  ///< Σ |a|·|b|
  int64_t terms = 0;
  int64_t channel = 0;

  void add(double a, double b);
};

double b_zero_point(const Epilogue& epilogue, int64_t channel);
double activate(const Activation& activation, int64_t channel, double x);

/// `sums` and `residual` are in the row-major order of `out`. A sum may be off by `slack` more.
::testing::AssertionResult agrees(const ConstView& out, const std::vector<Sum>& sums,
                                  const Epilogue& epilogue, bool integer_sums,
                                  const std::vector<double>& residual, double slack = 0);

/// A residual, sometimes: a tensor of its own, or the output itself.
class RandomResidual {
 public:
  RandomResidual(Random& random, const View& out);

  const std::optional<ConstView>& view() const { return view_; }
  const std::vector<double>& values() const { return values_; }

 private:
  std::unique_ptr<Tensor> tensor_;
  std::optional<ConstView> view_;
  std::vector<double> values_;
};

}  // namespace bandloom::test
