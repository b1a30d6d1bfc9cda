// The models of the folder `models`, embedded as they are.
#include "pipeline/built_in.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "bandloom/upscale.h"
#include "core/checks.h"
#include "cpu/matmul/kernels.h"
#include "cpu/plan_cache.h"
#include "formats/onnx.h"
#include "graph/lock.h"

// The assembler takes a file in at once, where an array of its bytes would slow every build.
#define BANDLOOM_EMBED(NAME)                                     \
  asm(".pushsection .rodata\n"                                   \
      ".globl bandloom_" #NAME ", bandloom_" #NAME               \
      "_end\n"                                                   \
      ".hidden bandloom_" #NAME ", bandloom_" #NAME              \
      "_end\n"                                                   \
      "bandloom_" #NAME ": .incbin \"" BANDLOOM_MODELS "/" #NAME \
      ".onnx\"\n"                                                \
      "bandloom_" #NAME "_end: .popsection");                    \
  extern "C" const char bandloom_##NAME[], bandloom_##NAME##_end[]

BANDLOOM_EMBED(x2);
BANDLOOM_EMBED(x3);
BANDLOOM_EMBED(x4);
BANDLOOM_EMBED(fast);
BANDLOOM_EMBED(restore);
BANDLOOM_EMBED(x2_int8);
BANDLOOM_EMBED(x3_int8);
BANDLOOM_EMBED(x4_int8);
BANDLOOM_EMBED(fast_int8);
BANDLOOM_EMBED(restore_int8);

#define BANDLOOM_FILES(NAME)                             \
  Files {                                                \
    {bandloom_##NAME, bandloom_##NAME##_end}, {          \
      bandloom_##NAME##_int8, bandloom_##NAME##_int8_end \
    }                                                    \
  }

namespace bandloom {
namespace {

using pipeline::PictureModel;

constexpr size_t kMaxRestorers = 8;

struct Files {
  std::pair<const char*, const char*> floats;
  std::pair<const char*, const char*> bytes;

  graph::Graph read(Precision precision) const {
    const auto [begin, end] = precision == Precision::int8 ? bytes : floats;
    return formats::read_onnx({begin, end}, {}).graph;
  }
};

struct BuiltIn {
  std::string_view name;
  Files files;
  bool has_restorer = true;
};

constexpr std::array kModels{BuiltIn{"x2", BANDLOOM_FILES(x2)}, BuiltIn{"x3", BANDLOOM_FILES(x3)},
                             BuiltIn{"x4", BANDLOOM_FILES(x4)},
                             BuiltIn{"fast", BANDLOOM_FILES(fast), false}};

std::shared_ptr<const PictureModel> model_of(graph::Graph graph, Precision precision,
                                             bool has_restorer) {
  graph::prepare(graph);
  return std::make_shared<PictureModel>(
      std::make_shared<graph::Engine>(std::move(graph), ModelOptions{precision}), PixelConvention{},
      has_restorer);
}

struct KeptRestorer {
  std::array<int, 3> key;
  std::shared_ptr<const PictureModel> model;
};

}  // namespace

// The file has an output for each scale, and a constant that picks the biases for a strength.
std::shared_ptr<const PictureModel> pipeline::restorer(int scale, int strength,
                                                       Precision precision) {
  // Never destroyed, since another thread may be using one at exit.
  static auto& recent = *new detail::Recent({kMaxRestorers});
  const std::array key{scale, strength, static_cast<int>(precision)};
  const uint64_t hash = detail::hash_of(key[0], key[1], key[2]);
  const auto is_wanted = [&](const KeptRestorer& kept) { return kept.key == key; };
  if (const auto found = recent.find<KeptRestorer>(hash, is_wanted)) return found->model;
  graph::Graph graph = BANDLOOM_FILES(restore).read(precision);
  graph.outputs = {graph.outputs.at(scale - 1)};
  graph.output_ports = {graph.output_ports.at(scale - 1)};
  std::ranges::find(graph.values, "strength", &graph::Value::name)->constant =
      graph::make_constant(DType::f32, {}, {strength / 100.0});
  auto model = model_of(std::move(graph), precision, false);
  recent.add(hash, std::make_shared<const KeptRestorer>(KeptRestorer{key, model}));
  return model;
}

bool Upscaler::is_built_in(std::string_view name) {
  return std::ranges::count(kModels, name, &BuiltIn::name) != 0;
}

std::string_view Upscaler::name_for(std::optional<double> scale) {
  return scale <= 2 ? "x2" : scale <= 3 ? "x3" : "x4";
}

Precision Upscaler::precision_for(DType dtype) {
  return dtype == DType::u8 && detail::has_byte_quads(active_isa()) ? Precision::int8
                                                                    : Precision::f32;
}

Upscaler Upscaler::built_in(std::string_view name, Precision precision) {
  const auto* const model = std::ranges::find(kModels, name, &BuiltIn::name);
  if (model == kModels.end()) {
    detail::fail("there is no built-in model ", detail::shown(name),
                 "; there are x2, x3, x4 and fast");
  }
  // Never destroyed, since another thread may be using one at exit.
  static auto& loaded = *new std::map<std::pair<std::string_view, Precision>, Upscaler>;
  const std::pair key{model->name, precision};
  {
    const std::scoped_lock lock(graph::shared_mutex());
    if (loaded.contains(key)) return loaded.at(key);
  }
  const Upscaler upscaler(model_of(model->files.read(precision), precision, model->has_restorer));
  const std::scoped_lock lock(graph::shared_mutex());
  return loaded.emplace(key, upscaler).first->second;
}

}  // namespace bandloom
