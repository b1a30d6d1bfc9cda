// The bindings of sparse matrices.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>

#include "arguments.h"
#include "bandloom/bandloom.h"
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

nb::object prune_array(nb::handle a, nb::handle sparsity, nb::handle out) {
  const Array input = as_array(a, "a", Access::read);
  const bool is_pattern = nb::isinstance<nb::str>(sparsity);
  if (is_pattern && as_text(sparsity, "sparsity") != "2:4") {
    fail("sparsity is ", show(sparsity), "; it must be a fraction from 0 to 1, or '2:4'");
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
  nb::class_<SparseMatrix>(module, "PackedSparse", nb::dynamic_attr())
      .def_prop_ro("shape",
                   [](const SparseMatrix& self) { return nb::tuple(nb::cast(self.shape())); })
      .def_prop_ro("dtype", [](const SparseMatrix& self) { return name_of(self.dtype()); })
      .def_prop_ro("layout", [](const SparseMatrix& self) { return name_of(self.layout()); })
      .def_prop_ro("nnz", &SparseMatrix::nonzero_count)
      .def_prop_ro("nbytes", &SparseMatrix::byte_count)
      .def(
          "for_tokens",
          [](const SparseMatrix& self, nb::handle tokens) {
            const int64_t count = as_integer(tokens, "tokens");
            const Unlocked unlocked;
            return self.for_tokens(count);
          },
          nb::arg().none())
      .def("explain", &SparseMatrix::explain)
      .def("explain_product", explain_product)
      .def("to_dense", to_dense, nb::arg(), nb::arg().none())
      .def("to_csr", to_csr);
  define(module, "sparse_from_csr", from_csr);
  define(module, "sparse_from_dense", from_dense);
  define(module, "prune", prune_array);
}

}  // namespace bandloom::python
