"""The operators and rewrites that restoration models need, beyond what the node tests show."""

import itertools
import pickle

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from graphs import Graph, assert_matches, exported, reference
from onnx import helper, parser
from onnxruntime import quantization
from scipy import special
from torch import nn

import bandloom as bl

SPECIAL = np.float32(
    [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e-40, 3e38, np.inf, -np.inf, np.nan]
)


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def model_of(graph, y, **options):
    return bl.Model(graph.bytes(y, **options))


def assert_within_ulps(actual, exact, ulps):
    rounded = exact.astype(np.float32)
    is_plain = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~is_plain], rounded[~is_plain])
    assert np.all(np.abs(actual - exact)[is_plain] <= ulps * np.spacing(np.abs(rounded[is_plain])))
    assert np.array_equal(np.signbit(actual[is_plain]), np.signbit(exact[is_plain]))


@pytest.mark.parametrize(("op", "exact"), [("Exp", np.exp), ("Log", np.log), ("Erf", special.erf)])
@np.errstate(all="ignore")
def test_functions_are_right_over_all_floats(isa, op, exact):
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, np.uint32)
    x = np.concatenate(
        [SPECIAL, bits.view("f"), np.linspace(-110, 110, 50_001, dtype="f"), floats(9999)]
    )
    graph = Graph()
    assert_within_ulps(model_of(graph, getattr(graph, op)("x"))(x), exact(x.astype("d")), 4)


@np.errstate(all="ignore")
def test_powers_are_those_of_c(isa):
    x = np.concatenate([SPECIAL, np.exp(9 * floats(300)), floats(50)])[:, None]
    y = np.concatenate([SPECIAL, 4 * floats(100)])
    graph = Graph()
    assert_within_ulps(model_of(graph, graph.Pow("x", y))(x), np.power(x.astype("d"), y), 1)


@pytest.mark.parametrize(
    "shapes",
    [((3, 5, 700), (700,)), ((2100, 3), (2100, 1)), ((4, 1, 9, 1, 40), (7, 1, 3, 1)), ((), (5,))],
)
def test_whole_tensors_broadcast(isa, shapes):
    x, other = (np.asarray(floats(*shape)) for shape in shapes)
    graph = Graph()
    assert np.array_equal(model_of(graph, graph.Div(other + 9, "x"))(x), (other + 9) / x)


@pytest.mark.parametrize("length", [1, 7, 16, 60, 1000])
def test_lines_of_any_length(isa, length):
    x = 3 * floats(5, 9, length) + 100
    graph, tensor = Graph(), torch.from_numpy(x).double()
    normed = graph.LayerNormalization("x", np.ones(length), epsilon=1e-3)
    model = bl.Model(graph.bytes(graph.Softmax("x"), normed, graph.ReduceMean("x", [1, 2])))
    expected = (
        tensor.softmax(-1),
        F.layer_norm(tensor, [length], eps=1e-3),
        tensor.mean((1, 2), True),
    )
    for actual, exact in zip(model(x), expected, strict=True):
        assert_matches(actual, exact.float(), 1e-5)
    assert "Standardize" in model.explain(x)


def test_softmax_keeps_masks_and_nans(isa):
    x, graph = np.float32([[0, -np.inf, -100, 0], [1, np.nan, 0, 0], [-np.inf] * 4]), Graph()
    np.testing.assert_allclose(
        model_of(graph, graph.Softmax("x"))(x), torch.tensor(x).softmax(1), atol=1e-30
    )


class Between(nn.Module):
    def __init__(self, middle):
        super().__init__()
        self.first, self.middle, self.last = nn.Conv2d(3, 12, 3), middle, nn.Conv2d(12, 3, 3)
        for parameter in self.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)

    def forward(self, x):
        return self.last(self.middle(self.first(x)))


def channel_norm(x):
    mean = x.mean(1, keepdim=True)
    return (x - mean) / torch.sqrt((x - mean).pow(2).mean(1, keepdim=True) + 1e-6)


@pytest.mark.parametrize(
    ("middle", "gone"),
    [
        (nn.GroupNorm(4, 12), "InstanceNormalization"),
        (nn.InstanceNorm2d(12, affine=True), "InstanceNormalization"),
        (lambda x: x[:, [2, -1, 0, 0]].repeat_interleave(3, 1), "whole"),
        (channel_norm, "ReduceMean"),
        (lambda x: F.layer_norm(x.permute(0, 2, 3, 1), [12]).permute(0, 3, 1, 2), "whole"),
        (lambda x: x * x.mean((2, 3), keepdim=True), "ReduceMean"),
    ],
)
def test_norms_means_and_picked_channels_are_streamed(isa, middle, gone):
    module = Between(middle)
    model, x = bl.Model(exported(module, torch.rand(1, 3, 9, 9))), torch.rand(2, 3, 77, 45) + 3
    assert_matches(model(x), module(x).detach())
    assert gone not in model.explain(x)


def assigning(*index):
    def assign(x):
        x[index] = x[index].tanh() * 2
        return x

    return assign


ALL = slice(None)


@pytest.mark.parametrize(
    ("index", "dynamo", "side"),
    [
        ((ALL, slice(4)), False, 20),
        ((ALL, slice(3, 7)), True, 20),
        ((ALL, 5), False, 20),
        ((ALL, ALL, slice(2, -3), slice(4, None)), False, 20),
        ((ALL, ALL, slice(2, -3), slice(4, None)), False, 300),
        ((ALL, slice(1, None, 3)), False, 20),
    ],
)
def test_assignments_to_slices(index, dynamo, side):
    module = Between(assigning(*index))
    model = bl.Model(exported(module, torch.rand(2, 3, 16, 17), dynamo=dynamo))
    x = torch.rand(2, 3, side, side + 3)
    assert_matches(model(x), module(x).detach())
    assert ("ScatterND" in model.explain(x)) == (index[1] == slice(1, None, 3))


def test_constant_places_keep_their_size():
    graph = Graph()
    model = model_of(graph, graph.ScatterND("x", [[0, 0, 7]], np.ones((1, 8))), shape=[1, 1, 8, 8])
    with pytest.raises(ValueError, match="fixed by ScatterND"):
        model(floats(1, 1, 16, 8))


@pytest.mark.parametrize(
    ("equation", "shapes", "is_product"),
    [
        ("b h i d, b h j d -> b h i j", [(2, 3, 5, 4), (2, 3, 7, 4)], True),
        ("bchw,dc->bdhw", [(2, 3, 5, 4), (6, 3)], True),
        ("...ij,...jk", [(2, 3, 4), (2, 4, 5)], True),
        ("i,j->ji", [(3,), (4,)], True),
        ("i,i", [(3,), (3,)], True),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)], False),
        ("iij,jk->i", [(3, 3, 4), (4, 2)], False),
        ("ab,bc,cA", [(2, 3), (3, 4), (4, 5)], False),
    ],
)
def test_einsum(equation, shapes, is_product):
    graph, (x, *others) = Graph(), (floats(*shape) for shape in shapes)
    model = model_of(graph, graph.Einsum("x", *others, equation=equation))
    assert_matches(model(x), np.asarray(np.einsum(equation, x, *others)), 1e-6)
    assert ("MatMul" in model.explain(x)) == is_product


@pytest.mark.parametrize("equation", ["i", "ijk", "ij,k", "ij->k", "ij->ii", "i.j", "......", "i2"])
def test_a_wrong_equation_is_named(equation):
    graph = Graph()
    with pytest.raises(ValueError, match="Einsum node"):
        model_of(graph, graph.Einsum("x", equation=equation))(floats(2, 3))


@pytest.mark.parametrize(
    ("mode", "padding", "corners"),
    list(
        itertools.product(
            ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [0, 1]
        )
    ),
)
def test_grid_sample_is_torchs(mode, padding, corners):
    for shape, places in [((2, 3, 9, 11), (2, 40, 33, 2)), ((1, 2, 1, 4, 5), (1, 6, 7, 8, 3))][
        : 2 - (mode == "bicubic")
    ]:
        graph, x, grid = Graph(), floats(*shape), 1.5 * floats(*places)
        y = graph.GridSample("x", grid, mode=mode, padding_mode=padding, align_corners=corners)
        expected = F.grid_sample(torch.tensor(x), torch.tensor(grid), mode, padding, bool(corners))
        assert_matches(model_of(graph, y, opset=16)(x), expected, 1e-5)


@pytest.mark.parametrize("types", list(itertools.product([np.uint8, np.int8], repeat=2)))
def test_integer_sums_are_exact(isa, rng, types):
    x, weight = (
        rng.integers(0, 256, shape).astype(t)
        for shape, t in zip([(2, 600, 9, 8), (6, 300, 3, 3)], types, strict=True)
    )
    zero, zeros = types[0](3), np.arange(6).astype(types[1])
    graph = Graph()
    levels = graph.Cast("x", to=helper.np_dtype_to_tensor_dtype(x.dtype))
    y = graph.ConvInteger(levels, weight, zero, zeros, group=2, pads=[1] * 4, strides=[2, 1])
    operands = x - np.float64(zero), weight - np.float64(zeros)[:, None, None, None]
    expected = F.conv2d(*map(torch.tensor, operands), None, (2, 1), 1, 1, 2)
    assert np.array_equal(model_of(graph, y)(x.astype("f")), expected)


@pytest.mark.usefixtures("in_an_empty_folder")
def test_a_dynamically_quantised_model():
    graph, x = Graph(), floats(1, 3, 20, 24)
    y = graph.conv(graph.Relu(graph.conv("x", 3, 16)), 16, 12)
    onnx.save(graph.model(y, shape=[1, 3, "h", "w"]), "floats.onnx")
    quantization.quantize_dynamic(
        "floats.onnx", "m.onnx", weight_type=quantization.QuantType.QUInt8
    )
    assert_matches(bl.Model("m.onnx")(x), reference("m.onnx")(x)[0], 2e-3)


FUNCTIONS = """
<ir_version: 9, opset_import: ["" : 18, "own" : 1]>
main (float[n] x) => (float[n] y) {
  a = own.Twice<slope = 0.5>(x)
  y = own.Leak(a)
}
<domain: "own", opset_import: ["" : 18, "own" : 1]>
Twice <slope> (x) => (y) {
  a = own.Leak<rate: float = @slope>(x)
  y = own.%s<rate: float = @slope>(a)
}
<domain: "own", opset_import: ["" : 18]>
Leak <rate: float = 0.1> (x, limit) => (y) {
  a = LeakyRelu<alpha: float = @rate>(x)
  y = Clip(a, limit)
}
"""


def test_functions_take_attributes_defaults_and_absent_inputs():
    model = bl.Model(parser.parse_model(FUNCTIONS % "Leak").SerializeToString())
    for loaded in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(loaded(np.float32([-8, 3])), [-0.2, 3], 1e-6)
    with pytest.raises(ValueError, match="in a circle"):
        bl.Model(parser.parse_model(FUNCTIONS % "Twice").SerializeToString())


def test_opsets_6_to_8():
    graph, x, bias = Graph(), floats(1, 3, 4, 5), floats(3)
    y = graph.PRelu(graph.Add("x", bias, broadcast=1, axis=1), bias)
    y = graph.Upsample(graph.Dropout(y, is_test=1), height_scale=2.0, width_scale=3.0)
    summed = x + bias[:, None, None]
    expected = np.where(summed < 0, summed * bias[:, None, None], summed).repeat(2, 2).repeat(3, 3)
    assert np.array_equal(model_of(graph, y, opset=6)(x), expected)
    graph = Graph()
    y = graph.Upsample("x", scales=[1.0, 1.0, 2.0, 2.0], mode="linear")
    assert_matches(model_of(graph, y, opset=7)(x), reference(graph.bytes(y, opset=7))(x)[0])


def test_log_sum_exp_takes_the_extremes_of_float64():
    text = """<ir_version: 9, opset_import: ["": 13]>
        g (double[3, 2] x) => (double[3] y) { y = ReduceLogSumExp<axes=[1], keepdims=0>(x) }"""
    x = np.array([[1e300, 1], [-np.inf, -np.inf], [np.inf, 0]])
    model = bl.Model(parser.parse_model(text).SerializeToString())
    assert model(x).tolist() == [1e300, -np.inf, np.inf]


@pytest.mark.parametrize(
    ("opset", "node", "cause"),
    [(13, "ReduceL2<axes=[7]>", "'mine/.*axis 7"), (6, "Upsample", "needs height_scale")],
)
def test_an_error_in_a_rewritten_node_leads_to_it(opset, node, cause):
    text = f"""<ir_version: 7, opset_import: ["": {opset}]>
        g (float[1, 1, 2, 2] x) => (float[] mine) {{ mine = {node}(x) }}"""
    with pytest.raises(ValueError, match=cause):
        bl.Model(parser.parse_model(text).SerializeToString())(floats(1, 1, 2, 2))
