"""Models, `upscale` and the command on the back end, against the CPU in f32."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import emulated
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

import bandloom as bl
from bandloom import testing
from bench.gpu.networks import NETWORKS, network

ROOT = Path(__file__).parents[2]
PUBLISHED = sorted((ROOT.parent / "shared/data/models").glob("*.onnx"))


def picture(height, width, channels=3):
    coarse = np.random.default_rng(0).random(
        (height // 3 + 2, width // 3 + 2, channels), np.float32
    )
    return bl.resize(coarse, (height, width), axes=(0, 1), filter="cubic").clip(0, 1)


def psnr(found, expected, peak=1.0):
    assert found.shape == expected.shape
    error = np.mean((np.asarray(found, np.float64) - np.asarray(expected, np.float64)) ** 2)
    return 10 * np.log10(peak**2 / max(error, 1e-30))


def input_for(model, height, width):
    (port,) = model.inputs
    axis = port.channel_axis
    sides = [side for i, side in enumerate(port.shape) if i not in (0, axis)]
    x = picture(sides[0] or height, sides[1] or width, port.shape[axis] or 3)
    return np.ascontiguousarray(np.moveaxis(x[None], -1, axis)).astype(port.dtype)


def exported(module, path, channels=3):
    return bl.Model.from_torch(module.eval(), torch.rand(1, channels, 16, 16), save_to=path)


@pytest.fixture(scope="module")
def residual(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "residual.onnx"
    exported(network("residual_x2"), path)
    return path


@pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path.stem)
def test_a_published_model(path):
    reference, white = bl.Model(path), 255 if path.stem == "rlfn_x4" else 1
    x = input_for(reference, 33, 38) * white
    quality = psnr(bl.Model(path, device="cuda")(x), reference(x), white)
    print(f"{path.stem}: {quality:.1f} dB")
    assert quality >= 45


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("precision", "least"), [("f16", 55), ("bf16", 38), ("f32", 110)])
def test_a_network_in_each_precision(name, precision, least, tmp_path):
    exported(network(name), tmp_path / "model.onnx")
    x = torch.rand(2, 3, 5, 7)
    expected = network(name)(x)
    found = bl.Model(tmp_path / "model.onnx", precision, device="cuda")(x)
    assert psnr(found, expected, float(np.ptp(expected.numpy()))) >= least


class Attention(nn.Module):
    """What the published models have between their convolutions."""

    def __init__(self):
        super().__init__()
        self.first, self.down = nn.Conv2d(3, 12, 3, padding=1), nn.Conv2d(12, 12, 3, 2)
        self.gate, self.wise = nn.Conv2d(12, 12, 1), nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.up = nn.ConvTranspose2d(12, 3, 4, 2, 1)

    def forward(self, x):
        x = F.leaky_relu(self.first(x), 0.1)
        small = F.max_pool2d(self.down(x), 3, 2)
        x = x * torch.sigmoid(F.interpolate(small, x.shape[2:], mode="bilinear"))
        x = x * torch.sigmoid(self.gate(x.mean((2, 3), keepdim=True)))
        kept, rest = torch.split(x, [4, 8], 1)
        return self.up(torch.cat([kept, self.wise(rest)], 1)).clamp(-1, 1)


def test_the_operators_between_convolutions(tmp_path):
    torch.manual_seed(0)
    reference = exported(Attention(), tmp_path / "model.onnx")
    x = torch.rand(2, 3, 19, 23)
    for given in (x, x.contiguous(memory_format=torch.channels_last)):
        found = bl.Model(tmp_path / "model.onnx", device="cuda")(given)
        assert found.stride() == reference(given).stride()
        assert psnr(found, reference(given)) >= 60


def test_bands_give_the_picture_and_layers_share_their_memory(residual):
    model, x = bl.Model(residual, device="cuda"), torch.rand(1, 3, 70, 9)
    with testing.backend("cuda"):
        ways = testing.candidates(lambda: (model(x), model.explain(x)), "bands")
        results = [way() for way in ways.values()]
    assert len({text for _, text in results}) > 1
    for found, _ in results:
        assert psnr(found, results[0][0]) >= 70
    workspace = int(model.explain((1, 3, 256, 256)).split()[-2])
    assert workspace < 3.5 * 256 * 256 * 32 * 2


def test_a_picture_that_does_not_fit_is_planned_in_bands(residual):
    text = bl.Model(residual, device="cuda").explain((1, 3, 30000, 30000))
    assert "bands" in text
    assert int(text.split()[-2]) < 30000**2 * 32 * 2 / 4


def test_what_the_back_end_lacks_is_listed_at_load(tmp_path):
    layers = nn.Sequential(nn.Conv2d(3, 4, 1), nn.InstanceNorm2d(4), nn.Softmax(1))
    exported(layers, tmp_path / "model.onnx")
    with pytest.raises(NotImplementedError, match=r"(?s)InstanceNormalization.*Softmax"):
        bl.Model(tmp_path / "model.onnx", device="cuda")


def test_wrong_options_are_named(residual):
    with pytest.raises(ValueError, match="device is 'gpu'"):
        bl.Model(residual, device="gpu")
    with pytest.raises(NotImplementedError, match="int8"):
        bl.Model(residual, "int8", device="cuda")
    with pytest.raises(bl.DeviceError, match="99"):
        bl.Model(residual, device=torch.device("cuda:99"))(torch.rand(1, 3, 4, 4))


def test_a_pickle_keeps_the_device_and_the_precision(residual):
    model, x = bl.Model(residual, device="cuda"), torch.rand(1, 3, 4, 4)
    copy = pickle.loads(pickle.dumps(model))
    assert "f16 on cuda:0" in repr(copy)
    assert torch.equal(copy(x), model(x))


def test_arrays_on_a_device_stay_there_and_replay_from_a_graph(residual, monkeypatch):
    stream = emulated.new_stream()
    cupy = emulated.fake_cupy(stream)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    model, x = bl.Model(residual, device="cuda"), cupy.asarray(np.zeros((1, 3, 6, 5), np.float32))
    image = cupy.asarray(picture(6, 5))
    emulated.begin_capture(stream)
    results = model(x), bl.upscale(image)
    graph = emulated.end_capture(stream)
    x.array[:] = np.moveaxis(image.array, -1, 0)
    emulated.replay(graph)
    emulated.synchronize(stream)
    assert np.array_equal(results[0].array, model(x.array))
    assert psnr(results[1].array, bl.upscale(image.array)) >= 45


@pytest.mark.parametrize(
    ("channels", "dtype", "options"),
    [
        (3, np.uint8, {"model": "x2"}),
        (3, np.uint8, {"model": "x3"}),
        (3, np.uint16, {"model": "x4"}),
        (3, np.float32, {"model": "fast"}),
        (1, np.uint8, {"scale": 1.5}),
        (2, np.float32, {"size": (30, 41)}),
        (4, np.uint8, {}),
        (4, np.uint16, {"denoise": 0.7, "edge": "reflect"}),
        (3, np.uint8, {"restore": 0.5}),
        (3, np.float32, {"restore": 1.0, "scale": 1}),
        (3, np.uint8, {"restore": "auto", "edge": "replicate"}),
    ],
)
def test_upscale(channels, dtype, options):
    peak = 1 if dtype == np.float32 else np.iinfo(dtype).max
    image = (picture(17, 20, channels) * peak).astype(dtype)
    if channels in (2, 4):
        image[:6, :7, -1] = 0
    expected = bl.upscale(image, precision="f32", **options)
    with testing.backend("cuda"):
        whole = bl.upscale(image, **options)
    for found in (whole, bl.upscale(image, device="cuda", **options)):
        assert found.dtype == dtype
        assert psnr(found, expected, peak) >= 45


def test_a_model_reads_a_cleaner_in_pieces_of_its_own():
    """The wide result is cut into slabs, which ask for parts of the cleaner's one slab."""
    image = picture(36, 16).astype(np.float32)
    options = {"model": "fast", "restore": 0.5, "size": (72, 24000)}
    expected = bl.upscale(image, precision="f32", **options)
    assert psnr(bl.upscale(image, device="cuda", **options), expected, 1) >= 45


def test_upscale_takes_the_device_of_its_model(residual):
    image = picture(7, 6)
    found = bl.upscale(image, model=bl.Model(residual, device="cuda"))
    assert np.array_equal(found, bl.upscale(image, model=residual, device="cuda"))
    assert 45 <= psnr(found, bl.upscale(image, model=residual), np.ptp(found)) < 100


def command(*arguments, **variables):
    program = Path(sys.executable).with_name("bandloom")
    return subprocess.run(
        [program, "upscale", *arguments], env=os.environ | variables, capture_output=True, text=True
    )


def test_the_command(tmp_path):
    source, result = tmp_path / "in.png", tmp_path / "out.png"
    image = (picture(150, 12, 4) * 255).astype(np.uint8)
    Image.fromarray(image).save(source)
    missing = command("--device", "cuda", source, result, BANDLOOM_CUDA_LIBRARY="/none.so")
    assert "none.so" in missing.stderr
    assert "--device is" in command("--device", "gpu", source, result).stderr
    assert not result.exists()
    done = command("--device", "cuda", "--restore", "0", source, result)
    assert done.returncode == 0, done.stderr
    assert psnr(np.asarray(Image.open(result)), bl.upscale(image, precision="f32"), 255) >= 45
