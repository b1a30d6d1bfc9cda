"""`bandloom.torch`."""

import copy
import inspect
import itertools
import pickle

import pytest
import torch
import torch.nn.functional as F
import torchvision
import transformers
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import bandloom.torch as bt

CASES = [
    ((2, 2, 7), {"size": 11, "mode": "linear"}),
    ((1, 2, 5, 6), {"scale_factor": 1.7}),
    ((1, 2, 5, 6), {"size": (3, 9), "mode": "nearest-exact"}),
    ((1, 2, 5, 6), {"scale_factor": (2, 0.7), "mode": "bilinear", "align_corners": True}),
    ((1, 2, 9, 8), {"size": (4, 3), "mode": "bicubic", "antialias": True}),
    ((1, 2, 5, 6), {"scale_factor": 1.3, "mode": "bicubic", "recompute_scale_factor": True}),
    ((1, 2, 9, 8), {"size": (4, 3), "mode": "area"}),
    ((1, 2, 3, 4, 5), {"size": (5, 3, 7), "mode": "trilinear"}),
]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


class Operators(TorchDispatchMode):
    """Records the names of the operators that run."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(str(func))
        return func(*args, **(kwargs or {}))

    def count(self, part):
        return sum(part in name for name in self.names)


@pytest.mark.parametrize(("shape", "options"), CASES)
def test_interpolate_and_its_gradients(shape, options):
    x = torch.rand(shape, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(bt.interpolate(x, **options), F.interpolate(x, **options))
    assert torch.autograd.gradcheck(lambda t: bt.interpolate(t, **options), x)
    assert torch.autograd.gradgradcheck(lambda t: bt.interpolate(t, **options), x)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(bt.pixel_shuffle, F.pixel_shuffle), (bt.pixel_unshuffle, F.pixel_unshuffle)],
)
def test_shuffles_and_their_gradients(ours, theirs):
    x = torch.rand(2, 8, 2, 4, dtype=torch.float64, requires_grad=True)
    assert torch.equal(ours(x, 2), theirs(x, 2))
    assert torch.autograd.gradcheck(lambda t: ours(t, 2), x)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_opcheck(memory_format):
    x = torch.rand(2, 8, 6, 4).contiguous(memory_format=memory_format).requires_grad_()
    operators = torch.ops.bandloom
    for operator, arguments in [
        (operators.interpolate, ([9, 5], None, "bilinear", False, True, False)),
        (operators.interpolate, ([3, 2], [2.0, 2.0], "nearest", None, False, True)),
        (operators.pixel_shuffle, (2, False)),
        (operators.pixel_shuffle, (2, True)),
    ]:
        assert set(torch.library.opcheck(operator, (x, *arguments)).values()) == {"SUCCESS"}
        assert operator(x, *arguments).is_contiguous(memory_format=memory_format)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiles_without_a_graph_break_at_any_size(backend):
    def network(x, library):
        y = library.interpolate(x * 2, scale_factor=1.5, mode="bilinear")
        return library.pixel_shuffle(library.interpolate(y, size=x.shape[2:], mode="bicubic"), 2)

    compiled = torch.compile(
        lambda x: network(x, bt), fullgraph=True, dynamic=True, backend=backend
    )
    for size in (6, 9):
        x = torch.rand(2, 8, size, size + 1, requires_grad=True)
        results = compiled(x), network(x, F)
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in results))


def test_other_devices_and_transforms_go_to_torch():
    meta = torch.empty(1, 4, 3, 3, device="meta")
    with Operators() as operators:
        assert bt.interpolate(meta, 6).shape == (1, 4, 6, 6)
        assert bt.pixel_shuffle(meta, 2).device == meta.device
    assert operators.count("bandloom") == 0
    x = torch.rand(1, 1, 3, 3)
    ours, theirs = (
        torch.func.jacfwd(lambda t, f=f: f(t, 5, mode="bilinear"))(x)
        for f in (bt.interpolate, F.interpolate)
    )
    torch.testing.assert_close(ours, theirs)


def test_bad_arguments_are_named():
    x = torch.rand(1, 6, 4, 4)
    with pytest.raises(ValueError, match="not both"):
        bt.interpolate(x, 2, 2.0)
    with pytest.raises(ValueError, match="scale_factor is nan"):
        bt.interpolate(x, scale_factor=float("nan"))
    with pytest.raises(ValueError, match="mode is 'cubic'"):
        bt.interpolate(x, 2, mode="cubic")
    with pytest.raises(ValueError, match=r"6 channels.* by 4"):
        bt.pixel_shuffle(x, 2)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 8, 1), nn.UpsamplingBilinear2d(scale_factor=2), nn.PixelShuffle(2)
        )

    def forward(self, image, scale=0.5):
        return F.interpolate(self.layers(image), scale_factor=scale, mode="bilinear")


def test_accelerate_swaps_layers_redirects_calls_and_reports_both():
    model, x = Decoder(), torch.rand(1, 3, 5, 5)
    expected, keys = model(x), list(model.state_dict())
    report = bt.accelerate(model)
    assert report.layers == {"layers.1": "UpsamplingBilinear2d", "layers.2": "PixelShuffle"}
    assert report.functions == {"": ["interpolate"]}
    assert "layers.2: swapped PixelShuffle" in str(report)
    assert bt.accelerate(model).layers == {}
    assert list(model.state_dict()) == keys
    assert list(inspect.signature(model.forward).parameters) == ["image", "scale"]
    for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        with Operators() as operators:
            torch.testing.assert_close(twin(x), expected)
            F.interpolate(x, 3)
        assert (operators.count("bandloom"), operators.count("upsample")) == (3, 1)
    torch.testing.assert_close(torch.compile(model, backend="aot_eager")(x), expected)


def test_a_copy_of_an_accelerated_model_uses_its_own_weights():
    model, x = Decoder(), torch.rand(1, 3, 5, 5)
    bt.accelerate(model)
    twin = copy.deepcopy(model)
    for parameter in twin.parameters():
        nn.init.zeros_(parameter)
    assert twin(x).abs().max() == 0
    assert model(x).abs().max() > 0


def deeplab():
    model = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return model, lambda output: output["out"]


def segformer():
    config = transformers.SegformerConfig(depths=[1, 1, 1, 1], decoder_hidden_size=32)
    return transformers.SegformerForSemanticSegmentation(config), lambda output: output.logits


@pytest.mark.parametrize("build", [deeplab, segformer])
def test_accelerate_reaches_every_resize_of_real_models(build):
    model, logits_of = build()
    model.eval()
    x = torch.rand(1, 3, 64, 96)
    expected = logits_of(model(x))
    assert bt.accelerate(model).functions
    with Operators() as operators:
        actual = logits_of(model(x))
        actual.sum().backward()
    assert operators.count("bandloom.interpolate") >= 4
    assert operators.count("upsample") == 0
    torch.testing.assert_close(actual, expected)


def test_an_accelerated_model_still_copies_exports_scripts_and_traces():
    model, x = Decoder(), torch.rand(1, 3, 5, 5)
    layers, expected = model.layers, model.layers(x)
    bt.accelerate(layers)
    for twin in (
        torch.export.export(layers, (x,)).module(),
        # torch 2.16 has none.
        getattr(torch.jit, "script", lambda module: module)(layers),
        torch.fx.symbolic_trace(layers),
        torch.compile(layers, fullgraph=True, dynamic=True, backend="aot_eager"),
    ):
        torch.testing.assert_close(twin(x), expected)
    shallow = copy.copy(layers)
    shallow._modules = {"0": nn.Identity()}
    assert shallow(x) is x


def test_accelerate_reaches_submodules_that_are_called_directly():
    models = nn.ModuleDict({"decoder": Decoder()})
    bt.accelerate(models)
    with Operators() as operators:
        models["decoder"](torch.rand(1, 3, 5, 5))
    assert (operators.count("bandloom"), operators.count("upsample")) == (3, 0)


def test_compiled_function_transforms_give_torchs_derivatives():
    def derivatives(interpolate, x):
        resize = lambda a: interpolate(a, 5, mode="bilinear")  # noqa: E731
        return torch.func.jvp(resize, (x,), (x,))[1], torch.func.grad(lambda a: resize(a).sum())(x)

    x = torch.rand(2, 4, 9, 11)
    compiled = torch.compile(derivatives, backend="aot_eager")
    torch.testing.assert_close(compiled(bt.interpolate, x), derivatives(F.interpolate, x))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
@pytest.mark.parametrize("shape", [(2, 3, 9, 11), (1, 3, 9, 11), (2, 1, 9, 11)])
def test_results_have_torchs_strides(shape, order):
    x = torch.empty_permuted(shape, order).uniform_()
    for tensor in (x, x[0][None]):
        assert bt.interpolate(tensor, 5).stride() == F.interpolate(tensor, 5).stride()
