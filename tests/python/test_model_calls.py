"""Calling a model, custom operators, and all that can be wrong."""

import contextlib
import resource
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from graphs import Graph, assert_matches
from support import ROOT
from test_model_graphs import RandomNetwork

import bandloom as bl

X = np.random.default_rng(0).random((2, 3, 20, 30), np.float32)


@pytest.fixture(scope="module")
def model():
    g = Graph()
    return bl.Model(g.bytes(g.conv(g.Relu(g.conv("x", 3, 16)), 16, 4), shape=[1, 3, 8, 8]))


def test_arrays_of_each_kind_and_layout(model):
    golden = model(X)
    assert model.inputs == (bl.Port("x", "float32", (None, 3, None, None), 1),)
    tensor = model(torch.from_numpy(X).contiguous(memory_format=torch.channels_last))
    assert tensor.is_contiguous(memory_format=torch.channels_last)
    assert np.array_equal(tensor, golden)
    out = np.zeros((2, 4, 20, 60), np.float32)[..., ::-2]
    assert model.run({"x": X}, out={model.outputs[0].name: out})[model.outputs[0].name] is out
    assert np.array_equal(out, golden)
    assert model(X[:0]).shape == (0, 4, 20, 30)


def test_threads_share_a_model_and_its_plans(model):
    inputs = [X[..., : 1 + i % 20, : 1 + i % 23] for i in range(120)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            assert np.array_equal(y, model(x))


def test_an_output_may_be_an_input_a_constant_or_another_output():
    g = Graph()
    y = g.Relu("x")
    outputs = bl.Model(g.bytes(g.Identity("x"), g.Neg([2.0]), y, g.Identity(y)))(X)
    assert [o.tolist() for o in outputs] == [X.tolist(), [-2], X.tolist(), X.tolist()]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: m(X.astype("d")), TypeError, "'x' has type float64; it must be float32"),
        (lambda m: m(X[0]), ValueError, r"shape \(3, 20, 30\); it must be \(any, 3, any, any\)"),
        (lambda m: m(X[:, :2]), ValueError, "it must be"),
        (lambda m: m(X[..., :0]), ValueError, "no empty side"),
        (lambda m: m(X, X), ValueError, "1 inputs, but 2"),
        (lambda m: m([1.0]), TypeError, "list"),
        (lambda m: m(X, out=X), ValueError, "out has shape"),
        (lambda m: m.run({"y": X}), ValueError, "no input 'y'"),
        (lambda m: m.run({}), ValueError, "'x' is missing"),
        (
            lambda m: m(np.broadcast_to(X[:1, :, :1, :1], (1, 3, 200000, 200000))),
            MemoryError,
            "output",
        ),
    ],
)
def test_a_wrong_input_is_named(model, call, error, words):
    with pytest.raises(error, match=words):
        call(model)


def test_all_unsupported_operators_are_listed_with_their_nodes():
    g = Graph()
    y = g.Mystery(g.Det(g.Relu(g.Det("x"))), domain="test")
    with pytest.raises(
        ValueError, match=r"(?s)Det node 'n0', Det node 'n2'.*test.Mystery node 'n3'"
    ):
        bl.Model(g.bytes(y))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda g: g.Add("x", g.Relu("n1_0")), "cycle"),
        (lambda g: g.Relu("nowhere"), "nothing defines it"),
        (lambda g: g.Add("x"), "lacks input 2"),
        (lambda g: g.Expand("x", [1 << 40, 1, 1, 1, 1]), r"limit of 2\^40"),
        (lambda g: g.ConstantOfShape([1 << 19, 1 << 19]), "memory|too large"),
        (lambda g: g.Resize("x", None, [1, 1, 1e9, 1]), "limit"),
        (lambda g: g.conv("x", 3, 4, strides=[0, 1]), "strides"),
        (lambda g: g.conv("x", 5, 4), "Conv node 'n0': its input has 3 channels"),
        (lambda g: g.Reshape("x", [7, -1]), "cannot become"),
        (lambda g: g.Gather("x", [5]), "index 5 is out of range"),
        (lambda g: g.Cast("x", to=8), "string"),
    ],
)
def test_a_bad_graph_is_named(build, words):
    g = Graph()
    file = g.bytes(build(g))
    with pytest.raises(ValueError, match=words):
        bl.Model(file)(X)


def test_a_reshape_that_bakes_in_a_size_keeps_the_model_at_it():
    g = Graph()
    model = bl.Model(g.bytes(g.Reshape(g.conv("x", 3, 2), [-1, 2, 20]), shape=[1, 3, 4, 5]))
    with pytest.raises(ValueError, match=r"it must be \(any, 3, 4, 5\)"):
        model(X)


def test_other_files_are_named(tmp_path):
    torch.save({}, tmp_path / "m.pth")
    with pytest.raises(ValueError, match=r"m\.pth.*bandloom convert"):
        bl.Model(tmp_path / "m.pth")
    with pytest.raises(FileNotFoundError):
        bl.Model(tmp_path / "none.onnx")
    g = Graph()
    with pytest.raises(ValueError, match="not quantised"):
        bl.Model(g.bytes(g.Relu("x")), "int8")


@pytest.fixture
def little_memory():
    """A damaged size may be one that fits the machine, and takes minutes."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + (256 << 20), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def test_damaged_files_never_crash(rng, little_memory):
    g = Graph()
    file = g.model(g.conv("x", 3, 4))
    del file.opset_import[1]
    file = file.SerializeToString()
    for size in range(len(file)):
        with pytest.raises(ValueError, match="truncated"):
            bl.Model(file[:size])
    for seed in range(60):
        network = RandomNetwork(seed)
        file = np.frombuffer(network.bytes(*network.outputs), np.uint8)
        for _ in range(30):
            damaged = file.copy()
            damaged[rng.integers(min(len(file), 1500))] = rng.integers(rng.choice([8, 256]))
            with contextlib.suppress(ValueError, TypeError, MemoryError):
                bl.Model(damaged.tobytes())(np.ones((1, network.shape[1], 12, 12), np.float32))


def test_the_example_of_a_custom_operator_is_streamed(capsys):
    runpy.run_path(ROOT / "examples" / "custom_operator.py", run_name="__main__")
    shown = capsys.readouterr().out
    assert "whole tensors" not in shown
    assert shown.endswith("True\n")


def test_a_custom_operator_without_a_reach_gets_whole_tensors():
    def extremes(x, weight, *, axis):
        return x.max(axis) * weight, x.argmax(axis)

    def shapes(x, weight, *, axis):
        return [x[:axis] + x[axis + 1 :]] * 2

    bl.register_op("test", "Extremes", extremes, shape=shapes, dtype=[np.float32, np.int64])
    g = Graph()
    most, place = g.Extremes(g.Neg("x"), 2.0, axis=2, domain="test", count=2)
    model = bl.Model(g.bytes(g.Add(most, g.Cast(place, to=1))))
    assert_matches(model(X), (-2 * X.min(2) + X.argmin(2)).astype("f"))


@pytest.mark.parametrize("reach", [None, 2])
def test_the_faults_of_a_custom_operator_reach_the_caller(reach):
    g = Graph()
    file = g.bytes(g.Faulty("x", domain="test"))
    bl.register_op("test", "Faulty", lambda x: 1 // 0, reach=reach)
    with pytest.raises(ZeroDivisionError):
        bl.Model(file)(X)
    bl.register_op("test", "Faulty", lambda x: x[..., 1:], reach=reach)
    with pytest.raises(ValueError, match="the operator's result has shape"):
        bl.Model(file)(X)
