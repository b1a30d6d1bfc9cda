"""Random and spelled-out graphs against ONNX Runtime."""

import re

import numpy as np
import pytest
from graphs import Graph, assert_matches, psnr, reference
from hypothesis import given, settings
from support import seeds

import bandloom as bl

UNARY = "Relu LeakyRelu Sigmoid Tanh Abs Neg Elu Selu HardSigmoid HardSwish Mish Softplus Erf"


class RandomNetwork(Graph):
    """Each step takes the last tensor, and may join an earlier one of its size."""

    def __init__(self, seed):
        super().__init__(seed)
        sides = self.rng.integers(1, self.pick(6, 40, 120), 2)
        self.shape = (self.pick(1, 1, 2), self.pick(1, 3, 8), *map(int, sides))
        self.tensors = [("x", *self.shape[1:])]
        steps = [self.convolve] * 5 + [self.activate, self.join] * 2
        steps += [
            self.transpose,
            self.shuffle,
            self.resize,
            self.pool,
            self.pad,
            self.cut,
            self.attend,
        ]
        for _ in range(self.rng.integers(1, 14)):
            if made := self.pick(*steps)(*self.tensors[-1]):
                self.tensors.append(made)
        self.outputs = [self.Neg(self.tensors[-1][0]), self.Abs(self.pick(*self.tensors)[0])]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def convolve(self, x, c, h, w):
        side, stride, dilation = (
            self.pick(1, 2, 3, 3, 3, 5),
            self.pick(1, 1, 1, 2),
            self.pick(1, 1, 1, 2),
        )
        groups = self.pick(1, 1, 1, c, 2 - c % 2)
        outputs = (
            self.pick(1, 3, 4, 12, 16, 20, 36, 70) if groups == 1 else groups * self.pick(1, 1, 5)
        )
        span = (side - 1) * dilation
        pads = self.pick(
            [span // 2] * 2 + [span - span // 2] * 2, self.rng.integers(0, 4, 4).tolist()
        )
        h, w = ((n + pads[i] + pads[i + 2] - span - 1) // stride + 1 for i, n in enumerate((h, w)))
        if min(h, w) > 0:
            options = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": groups}
            return self.conv(x, c, outputs, side, pads=pads, **options), outputs, h, w

    def transpose(self, x, c, h, w):
        side, stride, outputs = self.pick(2, 3, 4, 6), self.pick(1, 2, 3), self.pick(1, 3, 8)
        pads, extra = self.rng.integers(0, side, 4).tolist(), int(self.rng.integers(stride))
        h, w = (
            (n - 1) * stride + side + extra - pads[i] - pads[i + 2] for i, n in enumerate((h, w))
        )
        if min(h, w) > 0 and h * w < 20000:
            weights = (self.weight(c, outputs, side, side), self.weight(outputs))
            options = {"strides": [stride] * 2, "pads": pads, "output_padding": [extra] * 2}
            return self.ConvTranspose(x, *weights, **options), outputs, h, w

    def activate(self, x, c, h, w):
        op = self.pick(*UNARY.split(), "Clip", *["PRelu", "Mul", "Add", "Sub"] * 2)
        constant = self.rng.uniform(-1, 1, self.pick((c, 1, 1), (1,)))
        others = [] if op in UNARY.split() else [-0.5, 0.7] if op == "Clip" else [constant]
        return getattr(self, op)(x, *others), c, h, w

    def join(self, x, c, h, w):
        other, channels = self.pick(*[t[:2] for t in self.tensors if t[2:] == (h, w)])
        if channels in (1, c) and self.pick(0, 1, 1):
            return getattr(self, self.pick("Add", "Add", "Mul", "Max"))(x, other), c, h, w
        return self.Concat(other, x, axis=1), c + channels, h, w

    def shuffle(self, x, c, h, w):
        r = self.pick(2, 3)
        if c % r**2 == 0 and h * w < 5000:
            return (
                self.DepthToSpace(x, blocksize=r, mode=self.pick("CRD", "DCR")),
                c // r**2,
                h * r,
                w * r,
            )
        if h % r == w % r == 0:
            return self.SpaceToDepth(x, blocksize=r), c * r**2, h // r, w // r

    def resize(self, x, c, h, w):
        scale = self.pick(0.5, 2.0, 2.0, 4.0)
        if min(h, w) * scale >= 1 and h * w * scale**2 < 20000:
            mode = self.pick("nearest", "linear", "cubic")
            return (
                self.Resize(x, None, [1, 1, scale, scale], mode=mode),
                c,
                int(h * scale),
                int(w * scale),
            )

    def pool(self, x, c, h, w):
        side, stride, pad = self.pick(2, 3, 7), self.pick(1, 2, 3), self.pick(0, 1)
        if min(h, w) + 2 * pad >= side:
            options = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
            pooled = self.pick(self.MaxPool, self.AveragePool)(x, **options)
            return pooled, c, *((n + 2 * pad - side) // stride + 1 for n in (h, w))

    def pad(self, x, c, h, w):
        mode = self.pick("constant", "constant", "reflect", "edge")
        top, left, bottom, right = self.rng.integers(0, min(h, w, 9), 4).tolist()
        padded = self.Pad(x, [0, 0, top, left, 0, 0, bottom, right], self.pick(0.0, 0.5), mode=mode)
        return padded, c, h + top + bottom, w + left + right

    def cut(self, x, c, h, w):
        if c > 1 and self.pick(0, 1):
            return self.Split(x, [c // 2, c - c // 2], axis=1, count=2)[1], c - c // 2, h, w
        starts = [int(self.rng.integers((n + 1) // 2)) for n in (c, h, w)]
        return (
            self.Slice(x, starts, [c, h, w], [1, 2, 3]),
            c - starts[0],
            h - starts[1],
            w - starts[2],
        )

    def attend(self, x, c, h, w):
        mean = self.ReduceMean(x, self.pick([1], [2, 3]))
        return self.Mul(x, self.Sigmoid(mean)), c, h, w


@pytest.fixture
def threads():
    before = bl.get_num_threads()
    yield bl.set_num_threads
    bl.set_num_threads(before)


@settings(max_examples=settings().max_examples // 2)
@given(seed=seeds)
def test_random_networks_match_on_any_number_of_threads(isa, threads, seed):
    network = RandomNetwork(seed + sum(isa.encode()))
    model, x = network.bytes(*network.outputs), network.rng.random(network.shape, np.float32)
    ours = bl.Model(model)
    threads(1)
    results = ours(x)
    for actual, golden in zip(results, reference(model)(x), strict=True):
        assert_matches(actual, golden)
    threads(network.pick(2, 5, 24))
    for actual, single in zip(ours(np.asfortranarray(x)), results, strict=True):
        assert np.array_equal(actual, single)
    for actual, single in zip(bl.Model(model, "bf16")(x), results, strict=True):
        assert psnr(actual, single, peak=max(1, abs(single).max())) > 33


def explained(graph, y, x, **options):
    model = graph.bytes(y, **options)
    assert_matches(bl.Model(model)(x), reference(model)(x)[0])
    return bl.Model(model).explain(x)


PRELUS = [
    lambda g, x, a: g.Add(g.Relu(x), g.Mul(g.Mul(a, g.Sub(x, g.Abs(x))), 0.5)),
    lambda g, x, a: g.Sub(g.Relu(x), g.Mul(a, g.Relu(g.Neg(x)))),
    lambda g, x, a: g.Add(g.Max(0.0, x), g.Mul(g.Min(x, 0.0), a)),
    lambda g, x, a: g.Where(g.Greater(x, 0.0), x, g.Mul(x, a)),
    lambda g, x, a: g.Max(x, g.Mul(x, a)),
]


@pytest.mark.parametrize("spelling", PRELUS)
def test_a_spelled_out_prelu_joins_its_convolution(rng, spelling):
    g = Graph()
    y = spelling(g, g.conv("x", 3, 8), rng.random((8, 1, 1)))
    assert "Conv + PRelu," in explained(g, y, rng.random((1, 3, 9, 9), np.float32))


CURVES = {
    "Swish": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "Gelu": lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_spelled_out_curve_joins_its_convolution(rng, name):
    g = Graph()
    y = CURVES[name](g, g.conv("x", 3, 8))
    assert f"Conv + {name}," in explained(g, y, rng.random((1, 3, 9, 9), np.float32))


def test_neighbours_fold_into_one_convolution(rng):
    g = Graph()
    padded = g.Pad("x", [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect")
    y = g.BatchNormalization(g.conv(padded, 4, 4, pads=[0] * 4), *rng.uniform(0.5, 1, (4, 4)))
    y = g.Add("x", g.Relu(g.Mul(y, 0.2)))
    y = g.Reshape(g.conv(y, 4, 8), [1, 2, 2, 2, 7, 9])
    y = g.Tanh(g.Reshape(g.Transpose(y, perm=[0, 1, 4, 2, 5, 3]), [1, 2, 14, 18]))
    text = explained(g, y, rng.random((1, 4, 7, 9), np.float32))
    assert "Pad + Conv + BatchNormalization + Mul + Relu + Add," in text
    assert "Conv + DepthToSpace + Tanh," in text
    assert "stage 2" not in text


def test_a_channels_last_model_is_one_stage(rng):
    g = Graph()
    y = scaled = g.Sub(g.Mul("x", 2.0), rng.random(3))
    for _ in range(2):
        y = g.Transpose(g.conv(g.Transpose(y, perm=[0, 3, 1, 2]), 3, 3), perm=[0, 2, 3, 1])
        y = g.Add(g.PRelu(y, rng.random(3)), scaled)
    text = explained(g, g.Concat(y, scaled, axis=-1), rng.random((2, 9, 11, 3), np.float32))
    assert text.count("Conv + PRelu + Add") == 2
    assert "stage 2" not in text


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_matmuls_are_fused_and_pruned_ones_are_sparse(rng, precision):
    g = Graph()
    y = g.Relu(g.Add(g.MatMul("x", bl.prune(g.weight(64, 96), 0.8)), g.weight(96)))
    y = g.Tanh(g.Gemm(g.Flatten(y, axis=2), g.weight(10, 96), g.weight(10), transB=1, alpha=0.5))
    x = rng.random((2, 5, 64), np.float32)
    model = bl.Model(g.bytes(y), precision)
    assert_matches(model(x), reference(g.bytes(y))(x)[0], 1e-5 if precision == "f32" else 1e-2)
    assert "MatMul + Add + Relu, sparse" in model.explain(x)
    assert "Gemm + Tanh, in" in model.explain(x)


def test_old_opsets_mean_what_they_did(rng):
    x = rng.random((1, 4, 9, 10), np.float32)
    g = Graph()
    y = g.Upsample(
        g.Pad("x", pads=[0, 0, 1, 2, 0, 0, 0, 1], value=0.5), [1, 1, 2.0, 3], mode="linear"
    )
    y = g.Clip(g.Slice(y, starts=[1], ends=[-2], axes=[3]), min=0.2, max=0.9)
    y = g.Softmax(g.Split(y, split=[1, 3], axis=1, count=2)[1], axis=2)
    y = g.Squeeze(g.ReduceMean(g.Unsqueeze(y, axes=[0]), axes=[2]), axes=[0])
    assert explained(g, y, x, opset=9)
    for scale in (0.6, 0.7, 1.5):
        g = Graph()
        assert explained(g, g.Resize("x", [1, 1, scale, scale]), x, opset=10)


def deep(layers):
    g = Graph()
    y = g.conv("x", 3, 64)
    for _ in range(layers - 2):
        y = g.conv(g.LeakyRelu(y), 64, 64)
    return bl.Model(g.bytes(g.DepthToSpace(g.conv(y, 64, 48), blocksize=4)))


@pytest.mark.parametrize("workers", [2, 16])
@pytest.mark.parametrize("side", [256, 2048])
def test_the_overlap_is_small_and_memory_does_not_grow(threads, workers, side):
    threads(workers)
    text = deep(18).explain((1, 3, side, side))
    assert max(map(float, re.findall(r"overlap ([\d.]+)%", text))) < 10
    assert float(re.search(r"workspace: ([\d.]+) MiB", text)[1]) < 24 * workers


def test_subnormal_weights_are_dropped_only_beside_ordinary_ones_and_only_in_products():
    x = np.full((1, 1, 2, 2), 1e30, np.float32)
    g = Graph()
    mixed = g._name(np.float32([1e-40, 1]).reshape(2, 1, 1, 1))
    outputs = g.Conv("x", mixed), g.Mul("x", mixed), g.Conv("x", np.full((2, 1, 1, 1), 1e-40))
    dropped, scaled, kept = bl.Model(g.bytes(*outputs))(x)
    assert dropped[0, :, 0, 0].tolist() == [0, x.max()]
    assert scaled[0] == pytest.approx(1e-10, rel=1e-3)
    assert kept == pytest.approx(1e-10, rel=1e-3)


def test_a_model_with_subnormal_weights_can_be_quantised(tmp_path):
    g = Graph()
    weight = g.weight(8, 3, 3, 3)
    weight[2] = 1e-40
    (tmp_path / "in.onnx").write_bytes(g.bytes(g.conv(g.Relu(g.Conv("x", weight)), 8, 3)))
    x = g.rng.random((1, 3, 20, 20), np.float32)
    bl.quantize(tmp_path / "in.onnx", tmp_path / "out.onnx", [x])
    results = [reference(tmp_path / name)(x)[0] for name in ("out.onnx", "in.onnx")]
    assert psnr(*results) > 35


def test_dynamic_quantisation_of_zeros_has_the_scale_of_onnx_runtime():
    g = Graph()
    model = g.bytes(g.DynamicQuantizeLinear("x", count=3)[1])
    x = np.zeros(3, np.float32)
    assert bl.Model(model)(x) == reference(model)(x)[0] == 1
