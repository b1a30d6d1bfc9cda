// The bindings of the files of sparse matrices.
#include "bandloom/sparse_files.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>

#include "arguments.h"
#include "arrays.h"
#include "errors.h"
#include "formats/checkpoint.h"
#include "formats/model_config.h"
#include "formats/pack_checkpoint.h"
#include "formats/sparse_bytes.h"
#include "module.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

using formats::Checkpoint;

SparseMatrix load(const nb::bytes& encoded, nb::handle name, nb::handle dtype) {
  const std::filesystem::path path = as_path(encoded);
  LoadSparseOptions options{.dtype = as_optional_dtype(dtype)};
  if (!name.is_none()) options.name = as_text(name, "name");
  const Unlocked unlocked;
  return load_sparse(path, options);
}

void save(const SparseMatrix& matrix, const nb::bytes& encoded) {
  const std::filesystem::path path = as_path(encoded);
  const Unlocked unlocked;
  save_sparse(path, matrix);
}

nb::dict list_tensors(const Checkpoint& checkpoint) {
  nb::dict tensors;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    tensors[nb::cast(name)] = nb::make_tuple(
        tensor.info.type, nb::tuple(nb::cast(tensor.info.shape)), tensor.sparse.has_value());
  }
  return tensors;
}

void read_dense(const Checkpoint& checkpoint, const std::string& name,
                const nb::ndarray<uint8_t, nb::c_contig, nb::device::cpu>& bytes) {
  const Checkpoint::Tensor& tensor = checkpoint.at(name);
  if (tensor.sparse || std::cmp_not_equal(bytes.size(), tensor.info.bytes)) {
    fail("tensor ", name, " does not fill the given bytes");
  }
  checkpoint.read_dense(tensor, bytes.data());
}

}  // namespace

void define_sparse_files(nb::module_& module) {
  define(module, "load_sparse", load);
  define(module, "save_sparse", save);
  module.def("sparse_to_bytes", [](const SparseMatrix& matrix) {
    const std::string bytes = formats::sparse_to_bytes(matrix);
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("sparse_from_bytes", [](const nb::bytes& bytes) {
    return formats::sparse_from_bytes({bytes.c_str(), bytes.size()});
  });
  module.def("is_compressed_tensors", [](const nb::bytes& folder) {
    return formats::config_without_compression(as_path(folder)).has_value();
  });
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def("__init__",
           [](Checkpoint* self, const nb::bytes& path) { new (self) Checkpoint(as_path(path)); })
      .def("tensors", list_tensors)
      .def("read_dense", read_dense)
      .def(
          "read_sparse",
          [](const Checkpoint& self, const std::string& name, nb::handle dtype) {
            return self.read_sparse(self.at(name), as_optional_dtype(dtype));
          },
          nb::arg(), nb::arg().none());
  module.attr("default_min_sparsity") = formats::kDefaultMinSparsity;
}

}  // namespace bandloom::python
