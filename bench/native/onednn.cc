// oneDNN as a peer: prepacked weights, its own choice of layouts, a bias, and LeakyReLU as a
// post-op.
#include <cstdint>
#include <dnnl.hpp>
#include <memory>
#include <vector>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

struct Types {
  Type in;
  Type weight;
  Type out;
};

// In the order of `KINDS` in product_peers.py.
Types types_of(int64_t kind) {
  if (kind == 3) return {Type::u8, Type::s8, Type::f32};
  const Type same = kind == 0 ? Type::f32 : kind == 1 ? Type::f16 : Type::bf16;
  return {same, same, same};
}

struct Layer {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::primitive primitive;
  std::vector<std::unordered_map<int, memory>> calls;  // one per copy of the weights
  size_t next = 0;
  memory out;
  memory given_out;

  memory converted(memory given, const memory::desc& wanted) {
    memory result(wanted, engine);
    dnnl::reorder(given, result).execute(stream, given, result);
    stream.wait();
    return result;
  }

  template <class Descriptor>
  void bind(const Descriptor& descriptor, const memory& in, const memory& weight,
            const memory& bias, const memory& result, int64_t copies) {
    primitive = dnnl::primitive(descriptor);
    given_out = result;
    out =
        descriptor.dst_desc() == result.get_desc() ? result : memory(descriptor.dst_desc(), engine);
    const memory source =
        descriptor.src_desc() == in.get_desc() ? in : converted(in, descriptor.src_desc());
    for (int64_t i = 0; i < copies; ++i) {
      calls.push_back({{DNNL_ARG_SRC, source},
                       {DNNL_ARG_WEIGHTS, converted(weight, descriptor.weights_desc())},
                       {DNNL_ARG_BIAS, bias},
                       {DNNL_ARG_DST, out}});
    }
  }
};

dnnl::primitive_attr leaky_relu() {
  dnnl::post_ops ops;
  ops.append_eltwise(dnnl::algorithm::eltwise_relu, 0.01F, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(ops);
  return attributes;
}

// Null if oneDNN has nothing for the problem on this CPU.
template <class Build>
Layer* try_layer(const Build& build) {
  try {
    auto layer = std::make_unique<Layer>();
    build(*layer);
    return layer.release();
  } catch (const dnnl::error&) {
    return nullptr;
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// `sizes` is (m, n, k, copies, whether A is transposed); the others are row-major. A bias is f32.
void* onednn_matmul(int64_t kind, const int64_t* sizes, void* a, void* b, void* bias, void* out) {
  return try_layer([&](Layer& layer) {
    const Types types = types_of(kind);
    const memory in({{sizes[0], sizes[2]}, types.in, sizes[4] != 0 ? Tag::ba : Tag::ab},
                    layer.engine, a);
    const memory weight({{sizes[2], sizes[1]}, types.weight, Tag::ab}, layer.engine, b);
    const memory result({{sizes[0], sizes[1]}, types.out, Tag::ab}, layer.engine, out);
    const memory offsets({{1, sizes[1]}, Type::f32, Tag::ab}, layer.engine, bias);
    layer.bind(dnnl::matmul::primitive_desc(layer.engine, in.get_desc(),
                                            {{sizes[2], sizes[1]}, types.weight, Tag::any},
                                            offsets.get_desc(), result.get_desc(), leaky_relu()),
               in, weight, offsets, result, sizes[3]);
  });
}

/// `sizes` is (in, out, side, kernel, stride, groups, layout). The layout is 0 for channels last
/// and 2 for first. With 1 they are last, but oneDNN picks its own, and converting to it is not
/// timed.
void* onednn_conv(int64_t kind, const int64_t* sizes, void* x, void* w, void* bias, void* out) {
  return try_layer([&](Layer& layer) {
    const Types types = types_of(kind);
    const int64_t kernel = sizes[3];
    const int64_t stride = sizes[4];
    const int64_t groups = sizes[5];
    const int64_t side = (sizes[2] - 1) / stride + 1;
    const memory::dims in_dims{1, sizes[0], sizes[2], sizes[2]};
    const memory::dims out_dims{1, sizes[1], side, side};
    memory::dims weight_dims{sizes[1] / groups, sizes[0] / groups, kernel, kernel};
    if (groups > 1) weight_dims.insert(weight_dims.begin(), groups);
    const Tag given = sizes[6] == 2 ? Tag::nchw : Tag::nhwc;
    const Tag tag = sizes[6] == 1 ? Tag::any : given;
    const memory offsets({{sizes[1]}, Type::f32, Tag::a}, layer.engine, bias);
    layer.bind(
        dnnl::convolution_forward::primitive_desc(
            layer.engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto,
            {in_dims, types.in, tag}, {weight_dims, types.weight, Tag::any}, offsets.get_desc(),
            {out_dims, types.out, tag}, {stride, stride}, {kernel / 2, kernel / 2},
            {kernel / 2, kernel / 2}, leaky_relu()),
        {{in_dims, types.in, given}, layer.engine, x},
        {{weight_dims, types.weight, groups > 1 ? Tag::goihw : Tag::oihw}, layer.engine, w},
        offsets, {{out_dims, types.out, given}, layer.engine, out}, 1);
  });
}

void onednn_run(void* handle) {
  Layer& layer = *static_cast<Layer*>(handle);
  layer.primitive.execute(layer.stream, layer.calls[layer.next++ % layer.calls.size()]);
  layer.stream.wait();
}

/// Brings the last result into the caller's array.
void onednn_fetch(void* handle) {
  Layer& layer = *static_cast<Layer*>(handle);
  if (layer.out.get() == layer.given_out.get()) return;
  dnnl::reorder(layer.out, layer.given_out).execute(layer.stream, layer.out, layer.given_out);
  layer.stream.wait();
}

void onednn_free(void* handle) {
  delete static_cast<Layer*>(handle);
}

}  // extern "C"
#pragma GCC visibility pop
