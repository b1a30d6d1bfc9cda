#include "back_end.h"

namespace bandloom::test {

constexpr BackEnd kCpu{"cpu",           resize, resize_backward, pixel_shuffle,
                       pixel_unshuffle, matmul, conv2d,          spmm};
INSTANTIATE_TEST_SUITE_P(BackEnds, AnyBackEnd, ::testing::Values(&kCpu), name_of_back_end);

}  // namespace bandloom::test
