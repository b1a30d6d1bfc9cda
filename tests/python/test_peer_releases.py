"""Where the releases of a peer differ, and the types and modes that later ones brought."""

import subprocess
import sys

import cv2
import ml_dtypes
import numpy as np
import PIL
import pytest
import torch
import torch.nn.functional as F
from graphs import Graph, assert_matches, exported
from PIL import Image
from support import assert_within_tolerance, largest_difference, random_array, release_of
from torch import nn

import bandloom as bl
import bandloom.torch as bt
from bandloom import opencv, pillow


def in_two_passes(image, size, height_first):
    """Any release of Pillow gives these bits, one axis at a time."""
    between = (image.width, size[1]) if height_first else (size[0], image.height)
    return image.resize(between, Image.BICUBIC).resize(size, Image.BICUBIC)


@pytest.mark.parametrize(
    ("size", "new_size", "height_first"),
    [
        ((480, 640), (448, 448), {"13"}),
        ((640, 480), (448, 448), set()),
        ((40, 60), (35, 50), set()),
        ((40, 60), (35, 49), {"13"}),
        ((40, 60), (90, 59), {"13"}),
        ((3, 700), (5, 90), {"12.2", "12", "13"}),
    ],
)
@pytest.mark.parametrize("version", ["11.3.0", "12.1", "12.2", "12", "13"])
def test_each_pillow_has_its_order_of_passes(size, new_size, height_first, version):
    image = Image.fromarray(random_array(0, (*size[::-1], 3), np.uint8))
    expected = in_two_passes(image, new_size, version in height_first)
    assert pillow.resize(image, new_size, version=version) == expected
    assert pillow.resize(image, new_size) == image.resize(new_size)
    # The order goes by the size before the crop.
    options = {"like": "transformers", "pillow_version": version, "layout": "nhwc", "crop": 1}
    middle = np.asarray(expected)[(new_size[1] - 1) // 2, (new_size[0] - 1) // 2]
    assert np.array_equal(
        np.rint(255 * bl.preprocess([image], new_size[::-1], **options)).ravel(), middle
    )


def test_without_the_peers_the_newest_is_followed():
    code = """if True:
        import sys
        sys.modules["PIL"] = sys.modules["cv2"] = None
        import numpy as np, bandloom as bl, bandloom.opencv
        x = np.random.default_rng(0).integers(0, 256, (64, 48), np.uint8)
        ours = [bl.resize(x, (44, 44), convention="pillow", version=v) for v in (None, 13, 12)]
        theirs = [bl.opencv.resize(x, (96, 96), interpolation=6, version=v) for v in (None, 5, 4)]
        print([np.array_equal(all_[0], each) for all_ in (ours, theirs) for each in all_[1:]])
    """
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "[True, False, True, False]\n"
    )


def test_a_version_that_means_nothing_is_named():
    x = np.ones((4, 4), np.uint8)
    with pytest.raises(ValueError, match="version is 'new'"):
        bl.resize(x, (2, 2), convention="pillow", version="new")
    with pytest.raises(ValueError, match="only to Pillow's and OpenCV's"):
        bl.resize(x, (2, 2), version=13)


@pytest.mark.parametrize(
    ("name", "taps"), [("mks2013", [-1 / 8 / 4, 0, 17 / 16]), ("mks2021", None)]
)
def test_the_magic_kernels(name, taps):
    """At a scale of 1 the weights are the kernel's values at whole distances."""
    pulse = bl.resize(np.eye(21)[10], 21, filter=name)
    assert pulse.sum() == pytest.approx(1)
    np.testing.assert_allclose(pulse[8:11], taps or [0, 0, 577 / 576], atol=1e-12)
    # A ramp stays one.
    places = (np.arange(90) + 0.5) / 3 - 0.5
    assert (
        largest_difference(bl.resize(np.arange(30.0), 90, filter=name)[15:-15], places[15:-15])
        < 1e-9
    )
    if release_of(PIL) >= (13, 0):
        assert getattr(pillow, name.upper()) == Image.Resampling[name.upper()]


def test_nearest_exact_of_each_opencv():
    for n, m in [(64, 96), (2, 5), (10, 1920), (77, 33)]:
        x = np.arange(n, dtype=np.uint8)[None]
        # OpenCV 5 walks as Pillow does.
        expected = Image.fromarray(x).resize((m, 1), Image.NEAREST)
        assert np.array_equal(opencv.resize(x, (m, 1), interpolation=6, version=5), expected)
        if m <= 256 or release_of(cv2) >= (5, 0):
            expected = cv2.resize(x, (m, 1), interpolation=6)
            assert np.array_equal(opencv.resize(x, (m, 1), interpolation=6), expected)


def test_corners_are_aligned_with_the_whole_output():
    x = np.float32([1, 2, 3, 4])
    options = {"scale": 0.6, "antialias": False}
    assert bl.resize(x, coordinates="align_corners", **options).tolist() == [1, 4]
    assert bl.resize(x, coordinates="tf_crop_and_resize", box=[(0, 4)], **options).tolist() == [
        1,
        4,
    ]
    layer, x = (
        nn.Upsample(scale_factor=0.5, mode="bilinear", align_corners=True),
        torch.rand(1, 1, 255, 255),
    )
    assert_matches(bl.Model(exported(layer, x))(x), layer(x))


@pytest.mark.parametrize(("fmod", "function"), [(0, np.mod), (1, np.fmod)])
def test_mod_on_floats(fmod, function):
    g = Graph()
    x = np.float32([-1, 1, -3, 7.5, 0, -0.25] * 4).reshape(1, 2, 3, 4)
    model = bl.Model(g.bytes(g.Mod("x", 3.0, fmod=fmod), g.Mod("x", -2.0, fmod=fmod)))
    assert np.array_equal(model(x), [function(x, 3), function(x, -2)])


TYPES = ["i1", "i2", "i4", "i8", "u4", "u8", "?", "c8", "c16", "M8[s]", "U3", ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", TYPES)
def test_nearest_is_plain_indexing_for_every_type(isa, dtype, rng):
    size = np.dtype(dtype).itemsize
    bits = rng.integers(0, 2 if dtype in {"?", "U3"} else 256, (2, 5, 9, 37 * size), np.uint8)
    x = bits.view(dtype)
    rows, columns = np.arange(13) * 9 // 13, np.arange(50) * 37 // 50
    expected = bits.reshape(2, 5, 9, 37, size)[:, :, rows][:, :, :, columns]
    last = np.moveaxis(np.moveaxis(x, 1, 3).copy(), 3, 1)
    out = np.empty((2, 5, 13, 50), dtype)
    for result in (
        bl.interpolate(x, (13, 50)),
        bl.interpolate(last, (13, 50)),
        bl.resize(x, (13, 50), filter="nearest"),
        bl.resize(last, (13, 50), axes=(-2, 3), filter="nearest", out=out),
    ):
        assert result.dtype == x.dtype
        assert result.tobytes() == expected.tobytes()
    assert (
        bl.resize_image(x[0, 0], (18, 74), filter="nearest")[::2, ::2].tobytes()
        == x[0, 0].tobytes()
    )
    with pytest.raises(TypeError, match="nearest"):
        bl.resize(x, (13, 50))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.bool])
def test_label_maps_through_the_other_doors(dtype):
    x = torch.randint(2**62, (1, 1, 5, 6)).to(dtype)
    expected = x.repeat_interleave(2, 2).repeat_interleave(2, 3)
    assert torch.equal(bt.interpolate(x, scale_factor=2), expected)
    assert torch.equal(bl.ResizePlan(x, (10, 12), filter="nearest")(x), expected)
    assert np.array_equal(opencv.resize(x[0, 0].numpy(), (12, 10), interpolation=0), expected[0, 0])
    filled = bl.resize(
        x, (5, 6), filter="nearest", coordinates="tf_crop_and_resize", fill=1, box=[(9, 14), (0, 6)]
    )
    assert filled.eq(1).all()


def test_a_picture_with_its_channels_first_is_warned_of():
    with pytest.warns(bl.BandloomWarning, match=r"looks like \(C, H, W\)"):
        bl.resize_image(np.zeros((3, 37, 50), np.uint8), (22, 22))


@pytest.mark.parametrize("size", [(11, 17), (60, 31), (23, 90)])
def test_lanczos(size):
    x = torch.rand(1, 2, 23, 40)
    options = {"mode": "lanczos", "antialias": True}
    ours = bt.interpolate(x.requires_grad_(), size, **options)
    # torch says that it matches Pillow.
    expected = Image.fromarray(x[0, 0].detach().numpy()).resize(size[::-1], Image.LANCZOS)
    assert largest_difference(ours[0, 0].detach(), expected) < 1e-5
    if release_of(torch) >= (2, 16):
        theirs = F.interpolate(x, size, **options)
        assert_within_tolerance(ours.detach(), theirs.detach(), torch.ones(1))
        torch.testing.assert_close(
            *(torch.autograd.grad(y.square().sum(), x) for y in (ours, theirs)),
            atol=1e-4,
            rtol=1e-4,
        )
    with pytest.raises(ValueError, match="needs antialias"):
        bl.interpolate(x.detach(), size, mode="lanczos")


def test_a_mode_that_we_lack_goes_to_torch(monkeypatch):
    x = torch.rand(1, 2, 8, 8)
    if release_of(torch) >= (2, 16):
        model = nn.Upsample(3, mode="inter-area")
        expected = model(x)
        bt.accelerate(model)
        assert torch.equal(model(x), expected)
    monkeypatch.setattr(bt._functional, "torch_interpolate", lambda *arguments: arguments[3])
    assert bt.interpolate(x, 3, mode="of next year") == "of next year"
