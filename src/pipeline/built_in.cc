// The models of the folder `models`, embedded as they are.
#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "bandloom/upscale.h"
#include "core/checks.h"
#include "cpu/matmul/kernels.h"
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
BANDLOOM_EMBED(x2_int8);
BANDLOOM_EMBED(x3_int8);
BANDLOOM_EMBED(x4_int8);

namespace bandloom {
namespace {

struct BuiltIn {
  std::string_view name;
  double scale;
  std::pair<const char*, const char*> floats;
  std::pair<const char*, const char*> bytes;
};

constexpr std::array kModels{
    BuiltIn{"x2", 2, {bandloom_x2, bandloom_x2_end}, {bandloom_x2_int8, bandloom_x2_int8_end}},
    BuiltIn{"x3", 3, {bandloom_x3, bandloom_x3_end}, {bandloom_x3_int8, bandloom_x3_int8_end}},
    BuiltIn{"x4", 4, {bandloom_x4, bandloom_x4_end}, {bandloom_x4_int8, bandloom_x4_int8_end}}};

}  // namespace

bool Upscaler::is_built_in(std::string_view name) {
  return std::ranges::count(kModels, name, &BuiltIn::name) != 0;
}

std::string_view Upscaler::name_for(std::optional<double> scale) {
  const auto reaches = [&](const BuiltIn& model) { return model.scale >= scale.value_or(0); };
  return std::find_if(kModels.begin(), kModels.end() - 1, reaches)->name;
}

Precision Upscaler::precision_for(DType dtype) {
  return dtype == DType::u8 && detail::has_byte_quads(active_isa()) ? Precision::int8
                                                                    : Precision::f32;
}

Upscaler Upscaler::built_in(std::string_view name, Precision precision) {
  const auto* const model = std::ranges::find(kModels, name, &BuiltIn::name);
  if (model == kModels.end()) {
    detail::fail("there is no built-in model ", detail::shown(name), "; there are x2, x3 and x4");
  }
  // Never destroyed, since another thread may be using one at exit.
  static auto& loaded = *new std::map<std::pair<std::string_view, Precision>, Upscaler>;
  const std::pair key{model->name, precision};
  {
    const std::scoped_lock lock(graph::shared_mutex());
    if (loaded.contains(key)) return loaded.at(key);
  }
  const auto [begin, end] = precision == Precision::int8 ? model->bytes : model->floats;
  const Upscaler upscaler(Trusted{}, Model::from_bytes({begin, end}, {precision}), {});
  const std::scoped_lock lock(graph::shared_mutex());
  return loaded.emplace(key, upscaler).first->second;
}

}  // namespace bandloom
