// The suite that every back end must pass. It sees host views alone, and nothing of a plan.
#pragma once

#include <initializer_list>
#include <optional>

#include "support.h"

namespace bandloom::test {

using MaybeView = std::optional<ConstView>;

/// A back end joins with functions that copy these views to its device and back.
struct BackEnd {
  const char* name;
  void (*resize)(const ConstView&, const View&, const ResizeOptions&);
  void (*resize_backward)(const ConstView&, const View&, const ResizeOptions&);
  void (*pixel_shuffle)(const ConstView&, const View&, const ShuffleOptions&);
  void (*pixel_unshuffle)(const ConstView&, const View&, const ShuffleOptions&);
  void (*matmul)(const ConstView&, const ConstView&, const View&, const MatmulOptions&,
                 const MaybeView&);
  void (*conv2d)(const ConstView&, const ConstView&, const View&, const ConvOptions&,
                 const MaybeView&);
  void (*spmm)(const SparseMatrix&, const ConstView&, const View&, const SpmmOptions&);
  /// The operands for which its page allows an UnsupportedError.
  bool (*may_refuse)(const ConstView&) = nullptr;
};

class AnyBackEnd : public ::testing::TestWithParam<const BackEnd*> {
 protected:
  static void for_each_seed(const std::function<void(Random&)>& check);
  /// False if the back end refuses the call, as it may for one of these operands.
  static bool takes(std::initializer_list<MaybeView> operands, const std::function<void()>& call);
};

inline std::string name_of_back_end(const ::testing::TestParamInfo<const BackEnd*>& back_end) {
  return back_end.param->name;
}

}  // namespace bandloom::test
