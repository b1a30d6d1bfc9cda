"""Tensors without memory, tracers and exports, none of which may give garbage."""

import io
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from graphs import Graph, assert_matches, exported, reference
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import bandloom as bl
import bandloom.torch as bt

SHAPE = (3, 4, 6, 6)
CALLS = [
    lambda x: bl.interpolate(x, 9),
    lambda x: bl.pixel_shuffle(x, 2),
    lambda x: bl.matmul(x, np.ones((6, 2), "f")),
    lambda x: bl.conv2d(x, np.ones((2, 4, 3, 3), "f")),
]


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args, kwargs=None):
        raise NotImplementedError


def shrunk(size):
    x = torch.rand(SHAPE)
    view = x[1:]
    x.untyped_storage().resize_(size)
    return view


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "make",
    [
        lambda: FakeTensorMode().from_tensor(torch.rand(SHAPE))[1:],
        lambda: torch.Tensor._make_wrapper_subclass(Wrapper, SHAPE, (144, 36, 6, 1), 144),
        lambda: torch._efficientzerotensor(SHAPE)[1:],
        lambda: shrunk(0),
        lambda: shrunk(4 * 431),
    ],
)
def test_a_tensor_without_memory_is_an_error(make, call):
    x = make()
    with pytest.raises(ValueError, match="without memory"):
        call(x)


def with_a_tangent(function, x):
    with forward_ad.dual_level():
        return function(forward_ad.make_dual(x, x))


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "record",
    [
        lambda f, x: torch.jit._trace.trace(f, x),
        lambda f, x: make_fx(f)(x),
        lambda f, x: make_fx(f, pre_dispatch=True)(x),
        lambda f, x: make_fx(f, tracing_mode="fake")(x),
        lambda f, x: exported(Calling(f), x),
        lambda f, x: torch.vmap(f)(x[None]),
        lambda f, x: torch.func.jvp(f, (x,), (x,)),
        with_a_tangent,
    ],
)
def test_what_torch_could_not_record_is_an_error(record, call):
    with pytest.raises(ValueError, match=r"bandloom\.torch"):
        record(call, torch.rand(SHAPE))


@pytest.mark.parametrize("options", [{}, {"pre_dispatch": True}, {"tracing_mode": "fake"}])
def test_the_drop_ins_are_recorded(options):
    graph = make_fx(lambda x: bt.pixel_shuffle(bt.interpolate(x, 9), 2), **options)(
        torch.rand(SHAPE)
    )
    x = torch.rand(SHAPE)
    assert torch.equal(graph(x), F.pixel_shuffle(F.interpolate(x, 9), 2))


def test_a_mode_that_only_watches_is_no_tracer():
    x = torch.rand(SHAPE)
    with FlopCounterMode(display=False), torch.device("cpu"), forward_ad.dual_level():
        assert torch.equal(bl.interpolate(x, 9), F.interpolate(x, 9))


class Network(nn.Module):
    def __init__(self, is_pruned=False):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(4, 8, 1), nn.UpsamplingBilinear2d(scale_factor=2), nn.PixelShuffle(2)
        )
        self.linear = nn.Linear(64, 64)
        if is_pruned:
            bt.prune(self, 0.8)

    def forward(self, x):
        return self.linear(F.interpolate(self.layers(x), (7, 64), mode="bilinear"))


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])
def test_an_accelerated_model_exports_standard_onnx(dynamo, is_pruned):
    model, x = Network(is_pruned).requires_grad_(False), torch.rand(SHAPE)
    expected = model(x)
    assert ("linear" in bt.accelerate(model).layers) == is_pruned
    file = exported(model, x, dynamo=dynamo, free=False)
    assert {node.domain for node in onnx.load_from_string(file).graph.node} == {""}
    assert_matches(reference(file)(x.numpy())[0], expected)


def test_what_is_saved_loads_without_bandloom(tmp_path):
    model, x = Network(is_pruned=True), torch.rand(SHAPE)
    torch.save((x, model(x).detach()), tmp_path / "data.pt")
    bt.accelerate(model)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    code = """if True:
        import sys, torch
        sys.modules["bandloom"] = None
        x, y = torch.load("data.pt")
        torch.testing.assert_close(torch.export.load("model.pt2").module()(x), y)
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_restore_undoes_accelerate():
    model, x = Network(), torch.rand(SHAPE)
    types, names, expected = list(map(type, model.modules())), dir(model.layers[1]), model(x)
    bt.accelerate(model)
    model = pickle.loads(pickle.dumps(model))
    assert list(map(type, model.modules())) != types
    for _ in range(2):
        bt.restore(model)
        assert (list(map(type, model.modules())), dir(model.layers[1])) == (types, names)
    torch.save(model, file := io.BytesIO())
    assert b"bandloom" not in file.getvalue()
    assert torch.equal(model(x), expected)


@pytest.mark.parametrize("says_so", [False, True])
def test_an_out_that_exports_a_copy_is_an_error(says_so):
    class Copying:
        def __init__(self):
            self.array = np.zeros((4, 4), "f")

        def __dlpack__(self, **options):
            if says_so:
                return self.array.__dlpack__(**options | {"copy": True})
            return self.array.copy().__dlpack__(**options)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    with pytest.raises(ValueError, match="exports a copy"):
        bl.resize(np.ones((2, 2), "f"), (4, 4), out=Copying())


@pytest.mark.parametrize("reach", [None, 1])
def test_python_may_exit_while_a_daemon_thread_is_in_a_custom_operator(reach, tmp_path):
    code = f"""if True:
        import threading, time, numpy as np, bandloom as bl
        inside = threading.Event()
        def slow(x):
            inside.set()
            while True:
                time.sleep(0.0001)
        bl.register_op("test", "Slow", slow, reach={reach})
        x = np.ones((1, 3, 300, 300), "f")
        threading.Thread(target=bl.Model("m.onnx"), args=[x], daemon=True).start()
        inside.wait()
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        lingering = Lingering()
    """
    g = Graph()
    (tmp_path / "m.onnx").write_bytes(g.bytes(g.Slow("x", domain="test")))
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("wrap", [torch.as_tensor, torch.nn.Parameter])
def test_interpolate_checks_sizes_of_any_kind_for_any_tensor(wrap):
    x = wrap(torch.ones(1, 2, 6, 6))
    assert bt.interpolate(x, torch.tensor([5, 6])).shape == (1, 2, 5, 6)
    assert bt.interpolate(x, scale_factor=torch.tensor([1.5, 2])).shape == (1, 2, 9, 12)
    for name, value in [("size", -2), ("size", (1, 2, 3)), ("scale_factor", float("inf"))]:
        with pytest.raises(ValueError, match=name):
            bt.interpolate(x, **{name: value})
