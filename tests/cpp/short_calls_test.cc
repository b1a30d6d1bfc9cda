// What repeated calls may cost, and what the cache of plans may keep.
#include <array>
#include <thread>

#include "core/recent.h"
#include "cpu/plan_cache.h"
#include "graph/engine.h"
#include "product_support.h"

namespace bandloom::test {
namespace {

// With views that are made once, since making one allocates.
struct Filled {
  Filled(DType dtype, const Dims& shape)
      : tensor(Layout::contiguous(dtype, shape), true), in(tensor.view()) {
    Random random(1);
    fill(random, out);
  }

  Tensor tensor;
  const View& out = tensor.view();
  ConstView in;
  const Layout& layout = in.layout;
};

template <class Call>
int64_t allocations_when_repeated(const Call& call) {
  call();
  const int64_t before = allocation_count();
  call();
  return allocation_count() - before;
}

struct CountingExecutor : Executor {
  int most_workers = 1;

  void parallel_for(int64_t tasks, int max_workers, Task run, const void* context) override {
    most_workers = std::max(most_workers, max_workers);
    for (int64_t task = 0; task < tasks; ++task) run(context, task, 0);
  }
};

// Once untuned, and once with a tuning loaded.
class Allocations : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) detail::set_tuning({{"another problem", {{"threads", "1"}}}});
  }
  void TearDown() override { detail::set_tuning({}); }

  template <class Plan, class... Views>
  static int64_t of_first_run(const Plan& plan, const Views&... views) {
    const Guarded workspace(plan.workspace_size(), true);
    CountingExecutor executor;
    const int64_t before = allocation_count();
    plan.run(views..., workspace.span(), executor);
    return allocation_count() - before;
  }
};
INSTANTIATE_TEST_SUITE_P(Tuned, Allocations, ::testing::Bool());

TEST_P(Allocations, AreCounted) {
  EXPECT_EQ(allocations_when_repeated([] { return Buffer(1); }), 1);
  EXPECT_GT(allocations_when_repeated([] { return Layout::contiguous(DType::u8, {1}); }), 0);
}

TEST_P(Allocations, NoneInAResizeOrAShuffle) {
  const Filled x(DType::f32, {2, 12, 40, 50});
  const Filled large(DType::f32, {2, 12, 80, 100});
  const ResizeOptions options{.size = {80, 100}};
  EXPECT_EQ(allocations_when_repeated([&] { resize(x.in, large.out, options); }), 0);
  EXPECT_EQ(allocations_when_repeated([&] { resize_backward(large.in, x.out, options); }), 0);
  EXPECT_EQ(of_first_run(ResizePlan(x.layout, large.layout, options), x.in, large.out), 0);
  const InterpolateOptions doubling{.scale_factor = {2}, .mode = "bicubic"};
  EXPECT_EQ(allocations_when_repeated([&] { interpolate(x.in, large.out, doubling); }), 0);
  EXPECT_EQ(allocations_when_repeated([&] { resize_bilinear(x.in, large.out); }), 0);
  const Filled wide(DType::f32, {2, 3, 80, 100});
  EXPECT_EQ(allocations_when_repeated([&] { pixel_shuffle(x.in, wide.out, {}); }), 0);
  EXPECT_EQ(allocations_when_repeated([&] { pixel_unshuffle(wide.in, x.out, {}); }), 0);
  EXPECT_EQ(of_first_run(ShufflePlan(x.layout, wide.layout, {}), x.in, wide.out), 0);
}

TEST_P(Allocations, NoneInAProduct) {
  for (const auto& [a_type, b_type] : {std::pair{DType::f32, DType::f32}, {DType::u8, DType::i8}}) {
    for (const int64_t n : {2, 70}) {
      const Filled a(a_type, {3, 20, 200});
      const Filled b(b_type, {200, n});
      const Filled y(DType::f32, {3, 20, n});
      const PackedMatrix packed(b.in);
      const MatmulOptions options{{std::vector<float>(n, 1), {ActivationKind::prelu, {0.5F}}}};
      const std::optional<ConstView> residual = y.in;
      EXPECT_EQ(allocations_when_repeated([&] { matmul(a.in, b.in, y.out, options, residual); }),
                0);
      EXPECT_EQ(allocations_when_repeated([&] { matmul(a.in, packed, y.out, options); }), 0);
      EXPECT_EQ(of_first_run(MatmulPlan(a.layout, b.layout, y.layout, options), a.in, b.in, y.out),
                0);
      EXPECT_EQ(of_first_run(MatmulPlan(a.layout, packed, y.layout, options), a.in, y.out), 0);
    }
  }
  const Filled w(DType::f32, {60, 200});
  prune(w.in, w.out, 0.7);
  const SparseMatrix sparse = SparseMatrix::from_dense(w.in);
  const Filled x(DType::f32, {200, 37});
  const Filled y(DType::f32, {60, 37});
  const SpmmOptions options{{std::vector<float>(60, 1)}};
  EXPECT_EQ(allocations_when_repeated([&] { spmm(sparse, x.in, y.out, options); }), 0);
  EXPECT_EQ(of_first_run(SpmmPlan(sparse, x.layout, y.layout, options), x.in, y.out), 0);
}

TEST_P(Allocations, NoneInAConvolution) {
  const Filled x(DType::f32, {1, 32, 30, 40});
  const std::array<std::pair<Dims, ConvOptions>, 5> layers{{
      {{32, 32, 3, 3}, {.epilogue = {std::vector<float>(32, 1)}}},
      {{32, 32, 1, 1}, {}},
      {{1, 32, 3, 3}, {}},
      {{32, 1, 3, 3}, {.groups = 32}},
      {{32, 8, 3, 3}, {.stride = {2, 2}, .transposed = true}},
  }};
  for (const auto& layer : layers) {
    const ConvOptions& options = layer.second;
    const Filled weight(DType::f32, layer.first);
    const PackedConv packed(weight.in);
    const Filled y(DType::f32, conv2d_shape(x.layout.shape, layer.first, options));
    EXPECT_EQ(allocations_when_repeated([&] { conv2d(x.in, weight.in, y.out, options); }), 0);
    EXPECT_EQ(allocations_when_repeated([&] { conv2d(x.in, packed, y.out, options); }), 0);
    EXPECT_EQ(of_first_run(ConvPlan(x.layout, weight.in, y.layout, options), x.in, y.out), 0);
  }
}

// Streamed layers, and then a node of each kind that plans on whole tensors.
graph::Engine mixed_model(int workers) {
  graph::Graph graph;
  const auto constant = [&](const Dims& shape) {
    return graph.add_constant(graph::copy_of(Filled(DType::f32, shape).in));
  };
  const auto integers = [&](const Dims& values) {
    return graph.add_constant(graph::make_constant(values));
  };
  int y = graph.add_value();
  graph.inputs = {y};
  y = graph.add_node("Conv", {y, constant({16, 3, 3, 3})}, {{"pads", Dims{1, 1, 1, 1}}});
  y = graph.add_node("Resize", {y, graph::kAbsent, graph::kAbsent, integers({1, 16, 128, 128})},
                     {{"mode", std::string("linear")}});
  y = graph.add_node("Reshape", {y, integers({1, 16, -1})});
  y = graph.add_node("Conv", {y, constant({32, 16, 5}), constant({32})});
  y = graph.add_node("Resize", {y, graph::kAbsent, graph::kAbsent, integers({1, 32, 9000})},
                     {{"mode", std::string("cubic")}});
  const int turned = graph.add_node("Transpose", {y}, {{"perm", Dims{0, 2, 1}}});
  y = graph.add_node("MatMul",
                     {y, graph.add_node("Concat", {turned, turned}, {{"axis", int64_t{2}}})});
  graph.outputs = {graph.add_node("MatMul", {y, constant({64, 10})})};
  graph.input_ports = graph.output_ports = {Port{"x"}};
  graph::prepare(graph);
  return {std::move(graph), {.max_workers = workers}};
}

TEST_P(Allocations, NoneInAModel) {
  const graph::Engine engine = mixed_model(2);
  const Filled x(DType::f32, {1, 3, 64, 64});
  const Filled y(DType::f32, {1, 32, 10});
  EXPECT_EQ(allocations_when_repeated([&] { return engine.plan({&x.in, 1}); }), 0);
  const auto program = engine.plan({&x.in, 1});
  EXPECT_TRUE(contains(program->explain(), "streamed"));
  EXPECT_TRUE(contains(program->explain(), "whole tensors"));
  EXPECT_EQ(of_first_run(*program, std::span(&x.in, 1), std::span(&y.out, 1)), 0);
}

TEST(WholeTensors, KeepToTheModelsWorkers) {
  const Filled x(DType::f32, {1, 3, 64, 64});
  const Filled y(DType::f32, {1, 32, 10});
  const int usual = get_num_threads();
  set_num_threads(8);
  for (const int workers : {1, 3}) {
    const auto program = mixed_model(workers).plan({&x.in, 1});
    CountingExecutor executor;
    program->run({&x.in, 1}, {&y.out, 1}, Guarded(program->workspace_size(), true).span(),
                 executor);
    EXPECT_EQ(executor.most_workers, workers);
  }
  set_num_threads(usual);
}

TEST(PlanCache, OneProgramServesAllWeightsAndEpilogues) {
  const Layout one = Layout::contiguous(DType::f32, {1, 1});
  const Layout pixel = Layout::contiguous(DType::f32, {1, 1, 1, 1});
  const float x = -2;
  float y = 0;
  size_t bytes = 0;
  for (const float value : {3.0F, 5.0F}) {
    const Epilogue epilogue{{value}, {ActivationKind::prelu, {value}}};
    matmul({&x, one}, PackedMatrix({&value, one}), {&y, one}, {epilogue});
    EXPECT_EQ(y, -value * value);
    y = 0;
    conv2d({&x, pixel}, PackedConv({&value, pixel}), {&y, pixel}, {.epilogue = epilogue});
    EXPECT_EQ(y, -value * value);
    if (bytes == 0) bytes = detail::plan_cache().size().bytes;
    EXPECT_EQ(detail::plan_cache().size().bytes, bytes);
  }
  // A sparse matrix may be given the address of one that is gone.
  for (const float value : {3.0F, 0.0F, 5.0F}) {
    spmm(SparseMatrix::from_dense({&value, one}), {&x, one}, {&y, one});
    EXPECT_EQ(y, x * value);
  }
}

TEST(PlanCache, ServesADestructorOfAThreadThatIsEnding) {
  static constexpr auto kCheck = [] {
    const Layout one = Layout::contiguous(DType::f32, {1, 1, 1, 1});
    const float x = 3;
    float y = 0;
    resize_bilinear({&x, one}, {&y, one});
    EXPECT_EQ(y, x);
    matmul({&x, one}, {&x, one}, {&y, one});
    EXPECT_EQ(y, x * x);
  };
  struct Late {
    ~Late() { kCheck(); }
  };
  std::jthread([] {
    // It is made before the library's own, and so destroyed after them.
    thread_local const Late late;
    kCheck();
  }).join();
}

TEST(Recent, DropsWhatWasUsedLongestAgoThoughAThreadHasMetIt) {
  detail::Recent cache({.entries = 2, .bytes = 100});
  const auto has = [&](int key) {
    return cache.find<int>(key, [&](int value) { return value == key; }) != nullptr;
  };
  auto second = std::make_shared<const int>(2);
  const std::weak_ptr<const int> watched = second;
  cache.add(1, std::make_shared<const int>(1));
  cache.add(2, std::move(second));
  std::jthread([&] { EXPECT_TRUE(has(1)); }).join();
  cache.add(3, std::make_shared<const int>(3));
  EXPECT_TRUE(watched.expired());
  EXPECT_TRUE(has(1) && !has(2) && has(3));
  EXPECT_EQ(cache.find<float>(1, [](float) { return true; }), nullptr);
  cache.add(4, std::make_shared<const int>(4), 101);
  EXPECT_FALSE(has(4));
}

TEST(InlineVector, KeepsItsEntriesAcrossItsInlineSize) {
  detail::Shape shape;
  Dims expected;
  for (int64_t i = 0; i < 20; ++i) {
    shape.push_front(i);
    expected.insert(expected.begin(), i);
    EXPECT_EQ(Dims(detail::Shape(shape)), expected);
  }
  while (!shape.empty()) {
    shape.pop_front();
    expected.erase(expected.begin());
    EXPECT_EQ(Dims(shape), expected);
  }
}

}  // namespace
}  // namespace bandloom::test
