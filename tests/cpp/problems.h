// Seeded problems and their references by plain loops. Those of resize are in resize_reference.h.
#pragma once

#include <vector>

#include "product_support.h"

namespace bandloom::test {

struct Shapes {
  int64_t m, n, k;
  Dims a, b;
};

struct ConvProblem {
  Dims input;
  Dims weight;
  int64_t channels;  // before a shuffle
  ConvOptions options;
};

/// Either operand has the whole batch, or none of it.
Shapes with_batch(Random& random, int64_t m, int64_t n, int64_t k);
std::vector<Sum> reference(const Shapes& shapes, const ConstView& a, const ConstView& b,
                           int64_t outputs, const Epilogue& epilogue);

ConvProblem random_conv_problem(Random& random);
std::vector<Sum> reference(const ConvProblem& problem, const ConstView& input,
                           const ConstView& weight, const Dims& shape);

/// Zeroes weights evenly, by rows of very different lengths, or to at most two in four.
void thin_out(Random& random, const View& w);
std::vector<Sum> reference(const ConstView& w, const ConstView& x);

/// For (N, C, H, W, carried).
std::vector<std::byte> shuffled_by_definition(const ConstView& deep, const ShuffleOptions& options);

}  // namespace bandloom::test
