"""From torch's weights and modules to models."""

import os
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from graphs import assert_matches
from PIL import Image
from safetensors.torch import save_file
from spandrel.architectures.Compact import Compact
from support import PROGRAM, converted, largest_difference, run, scene, succeed
from torch import nn

import bandloom as bl
from bandloom import _convert
from bench import spandrel_networks

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder"),
    pytest.mark.filterwarnings("ignore:torch.meshgrid"),
]


def saved(name, path="model.pth"):
    weights = spandrel_networks.build(name, is_shallow=True).state_dict()
    (save_file if path.endswith("safetensors") else torch.save)(weights, path)
    return _convert.load(Path(path))


def by_torch(loaded, image):
    x = torch.from_numpy(image.transpose(2, 0, 1)[None].copy())
    result = loaded(x)[0].permute(1, 2, 0).numpy()
    assert np.mean((result > 0) & (result < 1)) > 0.1
    return result


@pytest.mark.parametrize("name", spandrel_networks.CONVOLUTIONAL)
def test_a_convolutional_network_runs_whole(name):
    loaded, image = saved(name), scene(53, 67) / np.float32(255)
    model = bl.Model(_convert.convert(loaded).data)
    assert model.inputs[0].shape[2:] == (None, None)
    assert_matches(bl.upscale(image, model=model), by_torch(loaded, image))


@pytest.mark.parametrize("name", spandrel_networks.ATTENDING)
def test_a_network_with_attention_runs_in_tiles(name):
    loaded, image = saved(name), scene(64, 111) / np.float32(255)
    model = bl.Model(_convert.convert(loaded, 64).data)
    with pytest.warns(bl.BandloomWarning, match="tiles of 64x64"):
        result = bl.upscale(image, model=model)
    # The two tiles share 17 columns.
    own = 47 * loaded.scale
    assert_matches(result[:, :own], by_torch(loaded, image[:, :64])[:, :own])
    assert_matches(result[:, -own:], by_torch(loaded, image[:, -64:])[:, -own:])


def test_a_slice_assignment_streams():
    plan = bl.Model(_convert.convert(saved("PLKSR")).data).explain()
    assert "whole tensors" not in plan


@pytest.mark.parametrize(
    ("name", "path", "summary"),
    [
        ("Compact", "model.safetensors", "any size"),
        ("DITN", "it's a model.pth", "tiles of 128x128"),
    ],
)
def test_the_program_goes_from_weights_to_a_picture(name, path, summary):
    loaded, image = saved(name, path), scene(128, 128)
    Image.fromarray(image).save("in.png")
    assert "bandloom convert" in run("upscale", "in.png", "out.png", "--model", path).stderr
    Path("torch.py").write_text("raise SystemExit('the current folder was imported')")
    report = succeed("convert", path, "model.onnx")
    assert summary in report.stdout
    assert report.stderr == ""
    result = converted("upscale", "in.png", "out.png", "--model", "model.onnx")
    assert largest_difference(result, 255 * by_torch(loaded, image / np.float32(255))) < 0.55
    assert "--force" in run("convert", path, "model.onnx").stderr


class Touches:
    def __reduce__(self):
        return open, ("touched", "w")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"params": Touches()}, "never run"),
        (nn.Conv2d(3, 3, 3).state_dict(), "Model.from_torch"),
        ([1, 2], "not weights by name"),
        (b"", "neither a torch checkpoint"),
        (b"Repository not found", "neither a torch checkpoint"),
        (b"hello, world", "neither a torch checkpoint"),
        (Compact(num_in_ch=4, num_out_ch=4, num_conv=1).state_dict(), "keeps 1 or 3"),
        (b"PK\x03\x04 cut", "damaged"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_what_cannot_be_converted_is_named(content, cause):
    path = Path("model.pth")
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(ValueError, match=cause):
        _convert.load(path)
    assert os.listdir() == ["model.pth"]


def test_a_failure_is_one_line_and_leaves_no_file():
    result = run("convert", "missing.pth", "model.onnx")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "No such file" in result.stderr
    command = [PROGRAM, "convert", "missing.pth", "model.onnx"]
    lacking = subprocess.run(command, env={"BANDLOOM_PYTHON": "/nowhere"}, capture_output=True)
    assert b"convert needs Python" in lacking.stderr
    assert os.listdir() == []


def test_a_module_becomes_a_model_of_any_size():
    module = nn.Sequential(
        nn.PixelUnshuffle(2), nn.Conv2d(12, 48, 3, 1, 1), nn.Dropout(), nn.PixelShuffle(4)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", bl.BandloomWarning)
        model = bl.Model.from_torch(module, torch.rand(1, 3, 8, 8), save_to="model.onnx")
    assert module.training
    x = torch.rand(2, 3, 14, 22)
    for loaded in (model, bl.Model("model.onnx")):
        assert_matches(loaded(x), module.eval()(x).detach())


def test_a_replaced_file_keeps_its_link_and_permissions():
    (private := Path("private.onnx")).touch(0o600)
    Path("link.onnx").symlink_to(private)
    bl.Model.from_torch(nn.Conv2d(3, 3, 1), torch.rand(1, 3, 8, 8), save_to="link.onnx")
    assert Path("link.onnx").is_symlink()
    assert private.stat().st_mode & 0o777 == 0o600
    assert len(bl.Model(private).inputs) == 1


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def test_a_module_whose_trace_holds_its_size_keeps_it():
    module, x = Calls(lambda x: x * int(x.shape[2])), torch.rand(1, 3, 8, 8)
    with pytest.warns(bl.BandloomWarning, match="keeps the example's size"):
        model = bl.Model.from_torch(module, x)
    assert torch.equal(model(x), 8 * x)
    with pytest.raises(ValueError, match="must be"):
        model(torch.rand(1, 3, 16, 8))


def test_a_module_that_its_trace_gets_wrong_is_refused():
    module = Calls(lambda x: x + float(x.flatten()[:9].sum()))
    with pytest.raises(ValueError, match="away from torch"):
        bl.Model.from_torch(module, torch.linspace(0, 1, 192).view(1, 3, 8, 8), save_to="m.onnx")
    assert os.listdir() == []
