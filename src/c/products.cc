// Matmul, convolution and sparse matmul in C.
#include "bandloom/sparse_files.h"
#include "c/boundary.h"
#include "core/element.h"
#include "core/memory_limit.h"

using namespace bandloom;
using namespace bandloom::c;

// NOLINTBEGIN(readability-identifier-naming)
struct bandloom_matmul_weight {
  PackedMatrix matrix;
};
struct bandloom_conv2d_weight {
  PackedConv weight;
};
struct bandloom_spmm_weight {
  SparseMatrix matrix;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// The scales and zero points of integers have no place in the options.
ConstView float_operand(const DLTensor* tensor, std::string_view name) {
  const View view = view_of(tensor, name);
  if (!detail::is_narrow_float(view.layout.dtype))
    detail::fail<TypeError>(name, " has type ", view.layout.dtype,
                            "; it must be float32, float16 or bfloat16");
  return view;
}

std::vector<float> floats_in(const DLTensor* tensor, std::string_view name) {
  if (tensor == nullptr) return {};
  const auto [data, layout] = float_operand(tensor, name);
  if (layout.rank() != 1 || layout.shape[0] == 0)
    detail::fail(name, " has shape ", layout.shape, "; it must be a vector");
  check_fits_in_memory(4 * static_cast<double>(layout.shape[0]), "a vector of the options");
  std::vector<float> values(layout.shape[0]);
  for (int64_t i = 0; i < layout.shape[0]; ++i) {
    values[i] = static_cast<float>(detail::load_element(
        static_cast<const std::byte*>(data) + i * layout.byte_strides[0], layout.dtype));
  }
  return values;
}

struct Product {
  explicit Product(const bandloom_product_options* options) {
    const auto given = options_of(options);
    epilogue.bias = floats_in(given.bias, "bias");
    Activation& activation = epilogue.activation;
    parse_into(activation.kind, given.activation, "activation");
    activation.slope = floats_in(given.slope, "slope");
    if (activation.kind == ActivationKind::clamp) {
      activation.min = given.min;
      activation.max = given.max;
    }
    if (given.residual != nullptr) residual = view_of(given.residual, "residual");
    max_workers = given.max_workers;
  }

  Epilogue epilogue;
  std::optional<ConstView> residual;
  int max_workers = 0;
};

template <class Right>
void multiply_by(const DLTensor* a, const Right& b, const DLTensor* output,
                 const Product& product) {
  matmul(float_operand(a, "a"), b, view_of(output, "output"),
         {product.epilogue, product.max_workers}, product.residual);
}

template <class Weight>
void convolve_by(const DLTensor* input, const Weight& weight, const DLTensor* output,
                 const bandloom_conv2d_window* window, const Product& product) {
  const auto given = options_of(window);
  const auto or_one = [](int64_t value) { return value == 0 ? 1 : value; };
  ConvOptions chosen{.stride = {or_one(given.stride[0]), or_one(given.stride[1])},
                     .padding_before = std::to_array(given.padding_before),
                     .padding_after = std::to_array(given.padding_after),
                     .dilation = {or_one(given.dilation[0]), or_one(given.dilation[1])},
                     .groups = or_one(given.groups),
                     .transposed = given.transposed != 0,
                     .output_padding = std::to_array(given.output_padding),
                     .shuffle = or_one(given.shuffle),
                     .epilogue = product.epilogue,
                     .winograd = given.no_winograd == 0,
                     .max_workers = product.max_workers};
  parse_into(chosen.padding_mode, given.padding_mode, "padding_mode");
  conv2d(float_operand(input, "input"), weight, view_of(output, "output"), chosen,
         product.residual);
}

}  // namespace

bandloom_status bandloom_matmul(const DLTensor* a, const DLTensor* b, const DLTensor* output,
                                const bandloom_product_options* options) {
  return guarded([&] { multiply_by(a, float_operand(b, "b"), output, Product(options)); });
}

bandloom_status bandloom_matmul_pack(const DLTensor* b, bandloom_matmul_weight** packed) {
  return created(packed, [&] { return PackedMatrix(float_operand(b, "b")); });
}

bandloom_status bandloom_matmul_packed(const DLTensor* a, const bandloom_matmul_weight* b,
                                       const DLTensor* output,
                                       const bandloom_product_options* options) {
  return guarded([&] { multiply_by(a, present(b, "b").matrix, output, Product(options)); });
}

void bandloom_matmul_free(bandloom_matmul_weight* packed) {
  delete packed;
}

bandloom_status bandloom_conv2d(const DLTensor* input, const DLTensor* weight,
                                const DLTensor* output, const bandloom_conv2d_window* window,
                                const bandloom_product_options* options) {
  return guarded([&] {
    convolve_by(input, float_operand(weight, "weight"), output, window, Product(options));
  });
}

bandloom_status bandloom_conv2d_pack(const DLTensor* weight, bandloom_conv2d_weight** packed) {
  return created(packed, [&] { return PackedConv(float_operand(weight, "weight")); });
}

bandloom_status bandloom_conv2d_packed(const DLTensor* input, const bandloom_conv2d_weight* weight,
                                       const DLTensor* output, const bandloom_conv2d_window* window,
                                       const bandloom_product_options* options) {
  return guarded([&] {
    convolve_by(input, present(weight, "weight").weight, output, window, Product(options));
  });
}

void bandloom_conv2d_free(bandloom_conv2d_weight* packed) {
  delete packed;
}

bandloom_status bandloom_spmm_pack(const DLTensor* dense, bandloom_spmm_weight** packed) {
  return created(packed, [&] { return SparseMatrix::from_dense(view_of(dense, "dense")); });
}

bandloom_status bandloom_spmm_load(const char* path, const char* name,
                                   bandloom_spmm_weight** packed) {
  return created(packed, [&] {
    LoadSparseOptions chosen;
    if (name != nullptr) chosen.name = name;
    return load_sparse(&present(path, "path"), chosen);
  });
}

bandloom_status bandloom_spmm(const bandloom_spmm_weight* w, const DLTensor* x,
                              const DLTensor* output, const bandloom_product_options* options) {
  return guarded([&] {
    const Product product(options);
    if (product.residual) detail::fail("a sparse product takes no residual");
    spmm(present(w, "w").matrix, view_of(x, "x"), view_of(output, "output"),
         {.epilogue = product.epilogue, .max_workers = product.max_workers});
  });
}

void bandloom_spmm_free(bandloom_spmm_weight* packed) {
  delete packed;
}
