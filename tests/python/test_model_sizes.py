"""Models that were exported at one size, and are run at others."""

import contextlib
import os
import pickle
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import Graph, assert_matches, exported
from sized_modules import PLAIN, SIZED, Sized, around, conv, drawn
from support import run, scene
from torch import nn

import bandloom as bl

MODULES = int(500 * float(os.environ.get("BANDLOOM_TEST_EFFORT", "1")))
GROUPS = 20
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])


def fixed(module, shape=(1, 3, 32, 32), dynamo=False):
    return exported(module, torch.rand(shape), dynamo=dynamo, free=False)


def step(name):
    torch.manual_seed(0)
    return around(Sized(SIZED[name]))


@contextlib.contextmanager
def silence():
    with warnings.catch_warnings():
        warnings.simplefilter("error", bl.BandloomWarning)
        yield


def outcome(model, module, shape):
    x = torch.rand(shape)
    try:
        golden = module(x)
    except RuntimeError:
        return "torch refuses"
    try:
        with silence():
            actual = model(x)
    except bl.BandloomWarning:
        return "guess"
    except ValueError:
        return "refused"
    is_right = actual.shape == golden.shape and torch.allclose(actual, golden, 1e-3, 2e-4)
    return "right" if is_right else "wrong"


@pytest.mark.parametrize("group", range(GROUPS))
def test_no_random_module_is_wrong_in_silence_and_no_plain_one_warns(group):
    tried = 0
    for seed in range(group, MODULES, GROUPS):
        names, module, shape = drawn(seed)
        try:
            # The default exporter takes a second.
            model = bl.Model(fixed(module, shape, dynamo=seed % 3 == 0))
        except RuntimeError:
            continue  # torch cannot run or export it
        except ValueError as error:
            if "operators are not supported" in str(error):
                continue
            raise
        tried += 1
        n, _, h, w = shape
        assert outcome(model, module, shape) == "right", (seed, names)
        others = [(n, 2 * h, 2 * w), (n, 37, 45), (n, 40, 56), (n, h, w + 12), (3, h, w)]
        found = {(b, y, x): outcome(model, module, (b, 3, y, x)) for b, y, x in others}
        assert "wrong" not in found.values(), (seed, names, shape, found)
        if set(names) <= set(PLAIN):
            assert set(found.values()) == {"right"}, (seed, names, shape, found)
    assert tried >= MODULES / GROUPS * 0.6


COUNTS = [
    *("mean", "mean less one", "mean by sides", "mean in turn", "mean by inverse", "mean of all"),
    *("mean of rows", "divided first", "divided late", "by the root", "by the inside", "gram"),
    *("gram of all", "softmax", "softmax of rows", "last row", "margin", "doubled"),
]


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize("sides", [(32, 32), (24, 40)])
def test_a_guess_is_the_likely_one_and_is_warned_of_once(name, sides):
    module = step(name)
    model = bl.Model(fixed(module, (1, 3, *sides)))
    assert "guess at another size: " in model.explain((1, 3, 50, 50))
    assert outcome(model, module, (2, 3, *sides)) == "right"
    x = torch.rand(1, 3, 64, 64)
    with pytest.warns(bl.BandloomWarning, match=r"rests on a guess: \w+ node '") as caught:
        assert_matches(model(x), module(x))
    assert len(caught) == 1
    assert outcome(model, module, (2, 3, 37, 45)) == "right"


@both_exporters
@pytest.mark.parametrize(
    "name",
    ["attention", "skip", "whole pool", "strips", "expanded", "rows as batch", "channel shuffle"],
)
def test_what_is_shown_to_follow_runs_in_silence(name, dynamo):
    module = step(name)
    model = bl.Model(fixed(module, dynamo=dynamo))
    assert "guess" not in model.explain()
    assert outcome(model, module, (3, 3, 37, 45)) == "right"


@pytest.mark.parametrize("name", ["range", "middle row", "ramp", "repeated", "windows"])
def test_any_other_keeps_its_size_and_names_the_node(name):
    model = bl.Model(fixed(step(name)))
    assert model.inputs[0].shape == (None, 3, 32, 32)
    with pytest.raises(ValueError, match=r"\(any, 3, 32, 32\). That is fixed by \w+ node '/"):
        model(torch.rand(1, 3, 64, 64))
    with pytest.warns(bl.BandloomWarning, match=r"tiles of 32x32.* fixed by \w+ node '/"):
        bl.upscale(scene(40, 40), model=model)


class PadsToEight(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            *(conv(8, 8, stride=2) for _ in range(3)), conv(8, 8 * 64), nn.PixelShuffle(8)
        )

    def forward(self, y):
        h, w = y.shape[2:]
        return self.body(F.pad(y, (0, -w % 8, 0, -h % 8), mode="reflect"))[:, :, :h, :w]


@pytest.mark.filterwarnings("ignore::bandloom.BandloomWarning")
@pytest.mark.parametrize(
    ("build", "multiple", "dynamo"),
    [
        (lambda: around(PadsToEight()), 8, False),
        (lambda: around(PadsToEight()), 8, True),
        (lambda: step("pyramid"), 2, False),
        (lambda: step("pyramid"), 2, True),
        (lambda: step("modulated"), 4, False),
        (lambda: around(nn.AdaptiveAvgPool2d(16), nn.Upsample(scale_factor=2)), 2, True),
    ],
)
def test_a_model_refuses_to_break_a_multiple_and_upscale_pads_to_it(build, multiple, dynamo):
    module = build()
    # A pickle must remember what the file told of its pools.
    model = pickle.loads(pickle.dumps(bl.Model(fixed(module, dynamo=dynamo))))
    if isinstance(module[1], nn.AdaptiveAvgPool2d):
        module[1] = nn.AvgPool2d(2)  # as it is guessed to be
    with pytest.raises(ValueError, match=rf"height must be a multiple of {multiple}, for \w+ node"):
        model(torch.rand(1, 3, 37, 45))
    assert f"width must be a multiple of {multiple}" in model.explain()
    image = scene(79, 111) / np.float32(255)
    x = torch.from_numpy(image).permute(2, 0, 1)[None]
    x = F.pad(x, (0, -111 % multiple, 0, -79 % multiple), mode="reflect")
    assert_matches(model(x), module(x))
    assert_matches(bl.upscale(image, model=model), module(x)[0, :, :79, :111].permute(1, 2, 0))


@both_exporters
@pytest.mark.parametrize("name", ["pooled to 2", "to a constant", "centre"])
def test_a_constant_that_may_be_a_size_is_never_silent(name, dynamo):
    module = step(name)
    model = bl.Model(fixed(module, dynamo=dynamo))
    assert outcome(model, module, (1, 3, 64, 64)) in {"guess", "refused"}


class UNet(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.inner = UNet(depth - 1) if depth > 1 else conv(8, 8)
        self.up, self.mix = nn.ConvTranspose2d(8, 8, 2, 2), conv(16, 8)

    def forward(self, y):
        return self.mix(torch.cat([y, self.up(self.inner(F.max_pool2d(y, 2)))], 1))


class SpatialAttention(nn.Module):
    """As in RLFN."""

    def __init__(self):
        super().__init__()
        self.small = nn.Sequential(conv(8, 8, stride=2, padding=0), nn.MaxPool2d(7, 3), conv(8, 8))

    def forward(self, y):
        return y * (y + F.interpolate(self.small(y), y.shape[2:], mode="bilinear")).sigmoid()


@both_exporters
@pytest.mark.parametrize(("block", "side"), [(UNet(3), 8), (SpatialAttention(), 16)])
def test_a_pool_that_happens_to_cover_its_map_stays_a_pool(block, side, dynamo):
    module = around(block)
    model = bl.Model(fixed(module, (1, 3, side, side), dynamo))
    assert outcome(model, module, (1, 3, 64, 48)) == "right"


def test_a_declared_batch_follows_beside_free_sides():
    class Resized(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = conv(3, 3, stride=2)

        def forward(self, x):
            return F.interpolate(self.conv(x), x.shape[2:], mode="bilinear")

    module = Resized().eval().requires_grad_(False)
    shapes = [dict.fromkeys((2, 3), torch.export.Dim.AUTO)]
    program = torch.onnx.export(module, (torch.rand(2, 3, 32, 32),), dynamic_shapes=shapes)
    model = bl.Model(program.model_proto.SerializeToString())
    assert [outcome(model, module, (n, 3, 21, 30)) for n in (1, 2, 3)] == ["right"] * 3


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", ["batch mean", "batch peak", "batch views"])
def test_images_that_are_mixed_run_together(name, batch):
    module = step(name)
    model = bl.Model(fixed(module, (batch, 3, 16, 16)))
    assert outcome(model, module, (3, 3, 20, 12)) == "right"


def test_a_batch_that_is_baked_in_is_kept_and_named():
    model = bl.Model(fixed(step("zeros"), (2, 3, 16, 16)))
    with pytest.raises(ValueError, match=r"\(2, 3, 16, 16\). That is fixed by Concat node"):
        model(torch.rand(3, 3, 16, 16))


@pytest.mark.parametrize("joins", [False, True], ids=["chain", "skips"])
def test_sixteen_thousand_resizes_load(joins):
    """Any search from each node through all the others would take hours."""
    g = Graph()
    y = g.conv("x", 3, 3)
    for _ in range(16000):
        resized = g.Resize(y, None, None, [1, 3, 8, 8])
        y = g.Add(y, resized) if joins else resized
    assert bl.Model(g.bytes(y, shape=[1, 3, 8, 8])).inputs[0].shape == (None, 3, None, None)


def test_the_program_warns_of_a_guess_once_for_a_folder(picture):
    with open("m.onnx", "wb") as file:
        file.write(fixed(step("mean")))
    os.mkdir("in")
    for side in (20, 24, 40):
        picture.resize((side, side)).save(f"in/{side}.png")
    result = run("upscale", "in", "out", "--model", "m.onnx")
    assert (result.returncode, result.stderr.count("warning: the model was exported")) == (0, 1)
    assert "guess at another size: Div node" in run("explain", "m.onnx").stdout


def test_a_later_opset_is_a_warning():
    g = Graph()
    y = g.Relu("x")
    with pytest.warns(bl.BandloomWarning, match="opset is 99"):
        bl.Model(g.bytes(y, opset=99))
    with silence():
        bl.Model(g.bytes(y, opset=29))


@both_exporters
@pytest.mark.parametrize(
    "name",
    [
        *("divided late by a part", "divided late by the rim", "divided first by the rim"),
        *("mean times side", "counted", "masked mean", "less half the count", "split"),
    ],
)
def test_a_count_in_any_form_is_never_wrong_in_silence(name, dynamo):
    module = step(name)
    model = bl.Model(fixed(module, dynamo=dynamo))
    assert outcome(model, module, (1, 3, 32, 32)) == "right"
    assert outcome(model, module, (1, 3, 64, 64)) in {"right", "guess", "refused"}


def test_an_adaptive_pool_to_the_declared_size_is_a_guess():
    module = around(nn.AdaptiveAvgPool2d(32))
    assert outcome(bl.Model(fixed(module)), module, (1, 3, 64, 64)) == "guess"
