// The bindings of sparse matrices and their product.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>

#include "arguments.h"
#include "bandloom/bandloom.h"
#include "epilogue_arguments.h"
#include "errors.h"
#include "module.h"
#include "results.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

template <class T>
using Vector = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Of a contiguous NumPy vector of int32 or int64, which outlives the result.
CsrIndices as_indices(nb::handle array) {
  Vector<const int32_t> narrow;
  if (nb::try_cast(array, narrow, false)) return std::span(narrow.data(), narrow.size());
  const auto wide = nb::cast<Vector<const int64_t>>(array, false);
  return std::span(wide.data(), wide.size());
}

SparseMatrix from_csr(nb::handle row_ptr, nb::handle col_indices, nb::handle values,
                      nb::handle shape, nb::handle dtype) {
  const CsrIndices offsets = as_indices(row_ptr);
  const CsrIndices columns = as_indices(col_indices);
  const Array array = as_array(values, "values", Access::read);
  const Dims sizes = as_integers(shape, "shape");
  const std::optional<DType> stored = as_optional_dtype(dtype);
  const Unlocked unlocked;
  return SparseMatrix::from_csr(offsets, columns, array.view, sizes, stored);
}

SparseMatrix from_dense(nb::handle dense, nb::handle dtype) {
  const Array array = as_array(dense, "the matrix", Access::read);
  const std::optional<DType> stored = as_optional_dtype(dtype);
  const Unlocked unlocked;
  return SparseMatrix::from_dense(array.view, stored);
}

// A new array is of the kind of `like`.
nb::object to_dense(const SparseMatrix& matrix, nb::handle like, nb::handle out) {
  const Array model = as_array(like, "like", Access::read);
  const Array result = out.is_none()
                           ? new_array(model, Layout::contiguous(matrix.dtype(), matrix.shape()))
                           : as_array(out, "out", Access::write);
  {
    const Unlocked unlocked;
    matrix.to_dense(result.view);
  }
  return finish(result, model, !out.is_none());
}

// Fills the first two, and returns the values.
nb::object to_csr(const SparseMatrix& matrix, const Vector<int64_t>& row_ptr,
                  const Vector<int32_t>& col_indices, nb::handle like) {
  const Array values = new_array(as_array(like, "like", Access::read),
                                 Layout::contiguous(matrix.dtype(), {matrix.nonzero_count()}));
  {
    const Unlocked unlocked;
    matrix.to_csr({row_ptr.data(), row_ptr.size()}, {col_indices.data(), col_indices.size()},
                  values.view.data);
  }
  return values.object;
}

std::string explain_product(const SparseMatrix& w, int64_t columns) {
  const Dims shape = w.shape();
  return SpmmPlan(w, Layout::contiguous(w.dtype(), {shape[1], columns}),
                  Layout::contiguous(w.dtype(), {shape[0], columns}), {})
      .explain();
}

// (..., size) as (size, tokens), if the tokens are evenly spaced.
std::optional<Layout> tokens_as_columns(const Layout& layout) {
  int64_t tokens = 1;
  int64_t stride = 0;
  for (int axis = layout.rank() - 2; axis >= 0; tokens *= layout.shape[axis--]) {
    if (layout.shape[axis] == 1 || layout.element_count() == 0) continue;
    if (tokens == 1) stride = layout.byte_strides[axis];
    if (layout.byte_strides[axis] != tokens * stride) return std::nullopt;
  }
  return Layout{layout.dtype, {layout.shape.back(), tokens}, {layout.byte_strides.back(), stride}};
}

Layout result_of(const SparseMatrix& w, const Layout& x, DType dtype, bool tokens_first) {
  const Dims w_shape = w.shape();
  const int axis = tokens_first ? x.rank() - 1 : 0;
  if (x.rank() == 0 || (!tokens_first && x.rank() > 2) || x.shape[axis] != w_shape[1]) {
    const std::string depth = std::to_string(w_shape[1]);
    fail({"w has shape ", show_shape(w_shape), " and x has shape ", show_shape(x.shape),
          "; x must be ",
          tokens_first ? "(..., " + depth + ")" : "(" + depth + ", N) or a vector"});
  }
  Dims shape = x.shape;
  shape[axis] = w_shape[0];
  return tokens_first ? Layout::contiguous(dtype, std::move(shape))
                      : Layout::like(x, dtype, std::move(shape));
}

// `order` is (tokens_first, strategy, explains).
nb::object spmm_arrays(const SparseMatrix& w, nb::handle x, const nb::tuple& epilogue,
                       nb::handle out, const nb::tuple& order) {
  Array input = as_array(x, "x", Access::read);
  const bool tokens_first = as_flag(order[0], "tokens_first") || input.view.layout.rank() == 1;
  EpilogueArguments arguments(epilogue, DType::f32);
  const DType dtype = epilogue[3].is_none() ? input.view.layout.dtype : arguments.out_dtype;
  const Layout wanted = result_of(w, input.view.layout, dtype, tokens_first);
  arguments.check_channels(w.shape()[0]);
  const SpmmOptions options{std::move(arguments.epilogue),
                            as_option<SpmmStrategy>(order[1], "strategy")};
  if (tokens_first && !tokens_as_columns(input.view.layout)) {
    input = as_array(x.attr("reshape")(-1, w.shape()[1]), "x", Access::read);
  }
  const auto as_matrix = [&](const Layout& layout) {
    const std::optional<Layout> matrix = tokens_first ? tokens_as_columns(layout) : layout;
    if (!matrix) fail({"out has unevenly spaced rows; it must be contiguous"});
    return *matrix;
  };
  const ConstView right{input.view.data, as_matrix(input.view.layout)};
  if (as_flag(order[2], "explains")) {
    return nb::cast(SpmmPlan(w, right.layout, as_matrix(wanted), options).explain());
  }
  const Array result = result_array(out, input, wanted);
  if (result.view.layout.shape != wanted.shape) {
    fail({"out has shape ", show_shape(result.view.layout.shape), ", but must have ",
          show_shape(wanted.shape)});
  }
  const View product{result.view.data, as_matrix(result.view.layout)};
  {
    const Unlocked unlocked;
    spmm(w, right, product, options);
  }
  return finish(result, input, !out.is_none());
}

nb::object prune_array(nb::handle a, nb::handle sparsity, nb::handle out) {
  const Array input = as_array(a, "a", Access::read);
  const bool is_pattern = nb::isinstance<nb::str>(sparsity);
  if (is_pattern && as_text(sparsity, "sparsity") != "2:4") {
    fail({"sparsity is ", show(sparsity), "; it must be a fraction from 0 to 1, or '2:4'"});
  }
  const double fraction = is_pattern ? 0 : as_real(sparsity, "sparsity");
  const Layout& layout = input.view.layout;
  const Array result = out.is_none()
                           ? new_array(input, Layout::like(layout, layout.dtype, layout.shape))
                           : as_array(out, "out", Access::write);
  {
    const Unlocked unlocked;
    is_pattern ? prune_two_of_four(input.view, result.view)
               : prune(input.view, result.view, fraction);
  }
  return finish(result, input, !out.is_none());
}

}  // namespace

void define_sparse(nb::module_& module) {
  nb::class_<SparseMatrix>(module, "PackedSparse")
      .def_prop_ro("shape",
                   [](const SparseMatrix& self) { return nb::tuple(nb::cast(self.shape())); })
      .def_prop_ro("dtype", [](const SparseMatrix& self) { return name_of(self.dtype()); })
      .def_prop_ro("layout", [](const SparseMatrix& self) { return name_of(self.layout()); })
      .def_prop_ro("nnz", &SparseMatrix::nonzero_count)
      .def_prop_ro("nbytes", &SparseMatrix::byte_count)
      .def("explain", &SparseMatrix::explain)
      .def("explain_product", explain_product)
      .def("to_dense", to_dense, nb::arg(), nb::arg().none())
      .def("to_csr", to_csr);
  define(module, "sparse_from_csr", from_csr);
  define(module, "sparse_from_dense", from_dense);
  define(module, "spmm", spmm_arrays);
  define(module, "prune", prune_array);
}

}  // namespace bandloom::python
