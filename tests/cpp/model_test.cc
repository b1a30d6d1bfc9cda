// The Python tests hold models against ONNX Runtime. These check what only C++ can see.
#include <algorithm>
#include <cstring>
#include <thread>

#include "core/element.h"
#include "cpu/shuffle/views.h"
#include "graph/engine.h"
#include "graph/ops/operator.h"
#include "support.h"

namespace bandloom::test {
namespace {

using graph::Graph;

int add_conv(Graph& graph, Random& random, int x, int64_t inputs, int64_t outputs) {
  std::vector<double> weight(outputs * inputs * 9);
  for (double& value : weight) value = random.real(-0.2, 0.2);
  const int id =
      graph.add_constant(graph::make_constant(DType::f32, {outputs, inputs, 3, 3}, weight));
  return graph.add_node("Conv", {x, id}, {{"pads", Dims{1, 1, 1, 1}}});
}

// Each pixel less the one above it.
void difference(std::span<const ConstView> in, std::span<const View> out,
                const Attributes& /*unused*/) {
  const graph::ConstantPtr x = graph::copy_of(in[0]);
  const graph::ConstantPtr y = graph::copy_of(in[0]);
  const Dims& shape = x->layout.shape;
  for (int64_t i = 0; i < x->count(); ++i) {
    if (i / shape[3] % shape[2] > 0) y->as<float>()[i] -= x->as<float>()[i - shape[3]];
  }
  detail::copy_view(y->view(), out[0]);
}

graph::Engine upscaler(std::optional<int64_t> reach, int workers) {
  Random random(0);
  Graph graph;
  graph.inputs = {graph.add_value()};
  int y = graph.add_node("Relu", {add_conv(graph, random, graph.inputs[0], 3, 20)});
  y = graph.add_node("Difference", {add_conv(graph, random, y, 20, 20)});
  register_op("test", "Difference", {.compute = difference, .reach = reach});
  graph.nodes.back().custom = graph::find_custom("test", "Difference");
  graph.outputs = {graph.add_node("DepthToSpace", {add_conv(graph, random, y, 20, 12)},
                                  {{"blocksize", int64_t{2}}})};
  graph.input_ports = graph.output_ports = {Port{"x"}};
  graph::prepare(graph);
  return {std::move(graph), {.max_workers = workers}};
}

class ModelTest : public OnEachIsa {};

TEST_P(ModelTest, AStreamedOperatorGivesTheBitsOfAWholeOneInsideItsBuffers) {
  Random random(1);
  for (int i = 0; i < 8; ++i) {
    const Layout layout = Layout::contiguous(
        DType::f32, {random.between(1, 2), 3, random.between(1, 90), random.between(1, 90)});
    const Guarded x(layout.byte_count(), i % 2 == 0);
    std::generate_n(reinterpret_cast<float*>(x.span().data()), layout.element_count(),
                    [&] { return random.real(0, 1); });
    const ConstView input{x.span().data(), layout};
    const graph::ConstantPtr whole = upscaler(std::nullopt, 1).run({&input, 1})[0];

    const auto program = upscaler(1, static_cast<int>(random.between(1, 6))).plan({&input, 1});
    const Guarded y(whole->layout.byte_count(), i % 2 == 0);
    const Guarded workspace(program->workspace_size(), i % 2 == 0);
    std::ranges::fill(workspace.span(), Tensor::kGap);
    const View output{y.span().data(), whole->layout};
    program->run({&input, 1}, {&output, 1}, workspace.span(), default_executor());
    EXPECT_EQ(std::memcmp(output.data, whole->data.data(), y.span().size()), 0)
        << program->explain();
  }
}

TEST_P(ModelTest, AnyCandidateGivesTheUntunedResult) {
  std::string turned;
  for (int64_t seed = 0; seed < 6; ++seed) {
    std::vector<double> untuned;
    turned += with_random_picks(seed, [&](Random& random) {
      const Tensor x(
          Layout::contiguous(DType::f32, {1, 3, random.between(9, 60), random.between(9, 90)}),
          true);
      for_each_element(x.view(), [&](std::byte* at) {
        detail::store_element(random.real(0, 1), at, DType::f32);
      });
      const ConstView input = x.view();
      const std::vector<double> y = values_of(upscaler(1, 3).run({&input, 1})[0]->view());
      if (untuned.empty()) untuned = y;
      for (size_t i = 0; i < y.size(); ++i) ASSERT_NEAR(y[i], untuned[i], 1e-4);
    });
  }
  for (const char* knob : {"method", "tiles down", "strips", "bands"})
    EXPECT_TRUE(contains(turned, knob));
}

TEST(SharedByThreads, AModelAndTheCacheOfResizePlans) {
  const graph::Engine engine = upscaler(1, 3);
  const auto result = [&](int64_t side) {
    const std::vector<float> x(3 * side * side, 0.5F);
    const ConstView input{x.data(), Layout::contiguous(DType::f32, {1, 3, side, side})};
    std::vector<float> y(3 * 9 * 9);
    resize(engine.run({&input, 1})[0]->view(),
           {y.data(), Layout::contiguous(DType::f32, {1, 3, 9, 9})}, {.size = {9, 9}});
    return y;
  };
  // More than a model keeps plans for.
  std::vector<std::vector<float>> expected(40);
  for (int64_t i = 0; i < std::ssize(expected); ++i) expected[i] = result(i + 1);
  std::vector<std::jthread> callers(8);
  for (int64_t seed = 0; std::jthread& caller : callers) {
    caller = std::jthread([&, random = Random(seed++)]() mutable {
      for (int64_t round = 0; round < case_count(20); ++round) {
        const int64_t i = random.between(0, std::ssize(expected) - 1);
        EXPECT_EQ(result(i + 1), expected[i]);
      }
    });
  }
}

BANDLOOM_ON_EACH_ISA(ModelTest);

}  // namespace
}  // namespace bandloom::test
