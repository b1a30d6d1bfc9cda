// The bindings of the sparse product.
#include <nanobind/stl/string.h>

#include <optional>
#include <string>

#include "arguments.h"
#include "cpu/sparse/spmm.h"
#include "cuda/products/sparse.h"
#include "devices.h"
#include "epilogue_arguments.h"
#include "errors.h"
#include "module.h"
#include "npus.h"
#include "results.h"
#include "torch_threads.h"

namespace bandloom::python {
namespace {

// Of the axis of x that w sums over: first as in `w @ x`, or last as in a linear layer.
enum class Features : uint8_t { first, last };

// (..., size) as (size, tokens), if the tokens are evenly spaced.
std::optional<InlineLayout> tokens_as_columns(const InlineLayout& layout) {
  int64_t tokens = 1;
  int64_t stride = 0;
  for (int axis = layout.rank() - 2; axis >= 0; tokens *= layout.shape[axis--]) {
    if (layout.shape[axis] == 1 || layout.element_count() == 0) continue;
    if (tokens == 1) stride = layout.byte_strides[axis];
    if (layout.byte_strides[axis] != tokens * stride) return std::nullopt;
  }
  return InlineLayout{
      layout.dtype, {layout.shape.back(), tokens}, {layout.byte_strides.back(), stride}};
}

// The forms that `w` takes on GPUs are kept in its Python object, and go with that.
nb::capsule forms_on_gpus(const SparseMatrix& w) {
  const nb::object owner = nb::find(w);
  if (nb::getattr(owner, "on_gpus", nb::none()).is_none()) {
    owner.attr("on_gpus") = nb::capsule(new gpu::SparseWeights(w), [](void* forms) noexcept {
      delete static_cast<gpu::SparseWeights*>(forms);
    });
  }
  return nb::cast<nb::capsule>(owner.attr("on_gpus"));
}

class SpmmCall {
 public:
  SpmmCall(const SparseMatrix& w, nb::handle x, Features features, const EpilogueKeywords& keywords,
           nb::handle strategy)
      : w_(w),
        x_(as_array_anywhere(x, "x", Access::read)),
        gpu_(gpu_for(x_)),
        tokens_first_(features == Features::last || x_.view.layout.rank() == 1),
        epilogue_(keywords, DType::f32, x_),
        result_(
            result_of(keywords.out_dtype.is_none() ? x_.view.layout.dtype : epilogue_.out_dtype)),
        strategy_(as_option<SpmmStrategy>(strategy, "strategy")) {
    epilogue_.check_channels(storage_of(w).rows);
    if (gpu_ != nullptr) {
      forms_keeper_ = forms_on_gpus(w);
      forms_ = static_cast<const gpu::SparseWeights*>(forms_keeper_.data());
    }
    if (tokens_first_ && !tokens_as_columns(x_.view.layout)) {
      x_ = as_array_anywhere(x.attr("reshape")(-1, storage_of(w).columns), "x", Access::read);
    }
  }

  nb::object run(nb::handle out) const {
    const Array result = result_array(out, x_, result_);
    if (result.view.layout.shape != result_.shape) {
      fail("out has shape ", show_shape(result.view.layout.shape), ", but must have ",
           show_shape(result_.shape));
    }
    const detail::InlineView product{result.view.data, as_matrix(result.view.layout)};
    if (goes_to_npu(x_)) {
      on_npu(product);
    } else if (gpu_ != nullptr) {
      run_on_gpu(*gpu_, epilogue_.arrays_with({&x_, &result}),
                 [&](gpu::Call& call) { queue(call, product); });
    } else {
      const Computation computation(x_);
      run_spmm(storage_of(w_), {x_.view.data, as_matrix(x_.view.layout)}, product, epilogue_.view,
               strategy_);
    }
    return finish(result, x_, !out.is_none());
  }

  std::string explain() const {
    if (goes_to_npu(x_)) return on_npu({nullptr, as_matrix(result_)});
    if (gpu_ != nullptr) {
      return gpu::Call::outline(
                 *gpu_,
                 [&](gpu::Call& call) { queue(call, {gpu::Call::nowhere(), as_matrix(result_)}); })
          .explanation;
    }
    return detail::BoundSpmm(w_, as_matrix(x_.view.layout), as_matrix(result_), epilogue_.view,
                             strategy_, 0)
        .explain();
  }

 private:
  std::string on_npu(const detail::InlineView& y) const {
    return run_on_npu({{x_.view.data, as_matrix(x_.view.layout)}}, y, Packing::contiguous,
                      [&](const auto& from, const auto& to) {
                        return plan_spmm(*chosen_npu(), w_, from[0], to, epilogue_.view);
                      });
  }

  void queue(gpu::Call& call, const detail::InlineView& y) const {
    gpu::run_spmm(call, *forms_, {x_.view.data, as_matrix(x_.view.layout)}, y,
                  epilogue_.finishing(), strategy_);
  }

  InlineLayout result_of(DType dtype) const {
    const InlineLayout& x = x_.view.layout;
    const int64_t depth = storage_of(w_).columns;
    const int axis = tokens_first_ ? x.rank() - 1 : 0;
    if (x.rank() == 0 || (!tokens_first_ && x.rank() > 2) || x.shape[axis] != depth) {
      fail("w has shape ", show_shape(w_.shape()), " and x has shape ", show_shape(x.shape),
           "; x must be ", tokens_first_ ? "(..., " : "(", depth,
           tokens_first_ ? ")" : ", N) or a vector");
    }
    Shape shape = x.shape;
    shape[axis] = storage_of(w_).rows;
    return tokens_first_ ? InlineLayout::contiguous(dtype, shape)
                         : InlineLayout::like(x, dtype, shape);
  }

  InlineLayout as_matrix(const InlineLayout& layout) const {
    const std::optional<InlineLayout> matrix = tokens_first_ ? tokens_as_columns(layout) : layout;
    if (!matrix) fail("out has unevenly spaced rows; it must be contiguous");
    return *matrix;
  }

  const SparseMatrix& w_;
  Array x_;
  const gpu::Gpu* gpu_;
  nb::capsule forms_keeper_;
  const gpu::SparseWeights* forms_ = nullptr;
  bool tokens_first_;
  EpilogueArguments epilogue_;
  InlineLayout result_;
  SpmmStrategy strategy_;
};

template <Features kFeatures>
nb::object multiply_sparse(const SparseMatrix& w, nb::handle x, nb::handle bias,
                           nb::handle activation, nb::handle out_dtype, nb::handle strategy,
                           nb::handle out) {
  return SpmmCall(w, x, kFeatures, {.bias = bias, .activation = activation, .out_dtype = out_dtype},
                  strategy)
      .run(out);
}

std::string explain_spmm(const SparseMatrix& w, nb::handle x, nb::handle strategy) {
  return SpmmCall(w, x, Features::first, {}, strategy).explain();
}

}  // namespace

void define_spmm(nb::module_& module) {
  define(module, "spmm", multiply_sparse<Features::first>);
  define(module, "sparse_linear", multiply_sparse<Features::last>);
  define(module, "explain_spmm", explain_spmm);
}

}  // namespace bandloom::python
