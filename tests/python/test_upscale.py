import io
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import samples
import torch
from graphs import Graph, assert_matches, psnr, reference
from PIL import Image
from scipy import ndimage
from skimage import color
from support import ROOT, converted, largest_difference, run, scene

import bandloom as bl

MODELS = ROOT / "models"
RGB = ["n", 3, "h", "w"]
PHOTOS = ["astronaut", "coffee", "chelsea", "camera", "brick"]


def floats(height, width, channels=3):
    return scene(height, width, channels) / np.float32(255)


def through(model, image):
    """What ONNX Runtime makes of an HWC picture."""
    return reference(model)(image.transpose(2, 0, 1)[None].copy())[0][0].transpose(1, 2, 0)


def bicubic(image, size):
    return bl.resize_image(image, size, filter="cubic")


def shuffling(channels=3, scale=2, layers=2, **attributes):
    graph, x, width = Graph(), "x", channels
    for _ in range(layers - 1):
        x, width = graph.LeakyRelu(graph.conv(x, width, 8, **attributes), alpha=0.5), 8
    y = graph.DepthToSpace(graph.conv(x, 8, channels * scale**2, **attributes), blocksize=scale)
    return graph.bytes(y, shape=["n", channels, "h", "w"])


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_built_in_models_are_the_files(isa, scale):
    path, image = MODELS / f"x{scale}.onnx", scene(37, 45)
    assert path.stat().st_size < 400_000
    expected = through(path, floats(37, 45))
    assert_matches(bl.upscale(floats(37, 45), scale), expected)
    levels = np.clip(255 * expected, 0, 255)
    assert largest_difference(bl.upscale(image, scale, precision="f32"), levels) < 0.51
    for precision in (None, "int8", "bf16"):
        assert psnr(bl.upscale(image, scale, precision=precision), levels, 255) > 42


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_flat_colours_stay_exactly_flat(scale, precision):
    for colour in [(0, 0, 0), (255, 255, 255), (90, 160, 230)]:
        result = bl.upscale(np.full((23, 19, 3), colour, np.uint8), scale, precision=precision)
        assert np.all(result == colour)


def luma_gain(scale, jpeg=False, **options):
    gains = []
    for name in PHOTOS:
        truth = Image.open(samples.PHOTOS / f"{name}.png").convert("RGB")
        truth = truth.crop((0, 0, *(side // scale * scale for side in truth.size)))
        small = truth.resize([side // scale for side in truth.size], Image.BICUBIC)
        if jpeg:
            small.save(file := io.BytesIO(), "JPEG", quality=75)
            small = Image.open(file)
        ours = bl.upscale(np.asarray(small), scale, **options)
        true, *others = (
            color.rgb2ycbcr(np.asarray(x))[4:-4, 4:-4, 0]
            for x in (truth, ours, small.resize(truth.size, Image.BICUBIC))
        )
        gains.append(psnr(others[0], true, 255) - psnr(others[1], true, 255))
    return np.mean(gains)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_photos_come_out_better_than_with_bicubic(scale):
    assert luma_gain(scale) >= (2.5 if scale == 4 else 2.2)
    assert luma_gain(scale, jpeg=True) >= 0
    assert luma_gain(scale, restore="auto") == luma_gain(scale)
    assert luma_gain(scale, jpeg=True, restore="auto") >= luma_gain(scale, jpeg=True) + 0.2


def test_the_fast_model_gains_too(isa):
    assert luma_gain(2, model="fast") >= 1.5
    image = floats(37, 45, 1)
    assert_matches(bl.upscale(image, model="fast"), through(MODELS / "fast.onnx", image))


@pytest.mark.parametrize("shape", [(1, 1), (5, 1, 1), (1, 9, 2), (7, 6, 3), (20, 3, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32, np.float64])
def test_shapes_and_types_are_kept(shape, dtype):
    value = 100 if np.issubdtype(dtype, np.integer) else 0.5
    result = bl.upscale(np.full(shape, value, dtype))
    assert (result.shape, result.dtype) == ((2 * shape[0], 2 * shape[1], *shape[2:]), dtype)
    np.testing.assert_allclose(result, value, rtol=0.01)


def test_strides_tensors_and_out():
    image = scene(30, 40)[::-1, ::2, ::-1]
    expected = bl.upscale(image.copy())
    out = np.empty((3, 60, 40), np.uint8).transpose(1, 2, 0)
    assert bl.upscale(image, out=out) is out
    assert np.array_equal(out, expected)
    assert torch.equal(bl.upscale(torch.from_numpy(image.copy())), torch.from_numpy(expected))


@pytest.mark.parametrize(("scale", "size"), [(2, (42, 60)), (2.7, (57, 81)), (5, (105, 150))])
def test_another_scale_resizes_the_result_of_the_model(scale, size):
    image = floats(21, 30)
    expected = bicubic(bl.upscale(image, model="x4"), size)
    assert_matches(bl.upscale(image, scale, model="x4"), expected)


def test_alpha_is_sharpened_without_fringes():
    y, x = np.indices((40, 40))
    inside = (y - 20) ** 2 + (x - 20) ** 2 < 120
    image = np.where(inside[..., None], [200, 30, 30, 255], [0, 255, 0, 0]).astype(np.uint8)
    result = bl.upscale(image, 4)
    alpha = result[..., 3]
    assert np.all(alpha[60:100, 60:100] == 255)
    assert not alpha[:25].any()
    assert np.abs(result[alpha > 0][:, :3].astype(int) - [200, 30, 30]).max() <= 3


def test_denoise_is_a_gaussian_before_the_model():
    image = floats(40, 40)
    expected = bl.upscale(ndimage.gaussian_filter(image, (1.2, 1.2, 0)))
    inner = np.s_[32:-32, 32:-32]
    assert largest_difference(bl.upscale(image, denoise=1.2)[inner], expected[inner]) < 5e-3


@pytest.mark.parametrize(("edge", "mode"), [("reflect", "reflect"), ("replicate", "edge")])
def test_edge_pads_as_far_as_the_model_looks(edge, mode):
    model, image = shuffling(layers=4), floats(17, 20)
    expected = through(model, np.pad(image, [(8, 8), (8, 8), (0, 0)], mode))[16:-16, 16:-16]
    assert_matches(bl.upscale(image, model=bl.Model(model), edge=edge), expected)


@pytest.mark.parametrize("scale", [1, 3])
def test_the_scale_is_read_from_the_graph(scale):
    model, image = shuffling(scale=scale), floats(11, 14)
    assert_matches(bl.upscale(image, model=bl.Model(model)), through(model, image))


def test_a_luma_model_gets_its_chroma_by_bicubic():
    model, image = shuffling(channels=1), floats(15, 18)
    luma = image @ np.float32([[0.299], [0.587], [0.114]])
    expected = through(model, luma) + bicubic(image - luma, (30, 36))
    assert_matches(bl.upscale(image, model=bl.Model(model)), expected)
    assert_matches(bl.upscale(luma, model=bl.Model(model)), through(model, luma))


def test_bgr_and_255():
    model, image = shuffling(), floats(15, 18)
    expected = through(model, 255 * image[..., ::-1])[..., ::-1] / 255
    assert_matches(bl.upscale(image, model=bl.Model(model), bgr=True, max_value=255), expected)


def test_a_channels_last_model():
    graph, image = Graph(), floats(9, 12)
    y = graph.DepthToSpace(graph.conv(graph.Transpose("x", perm=[0, 3, 1, 2]), 3, 12), blocksize=2)
    model = graph.bytes(graph.Transpose(y, perm=[0, 2, 3, 1]), shape=["n", "h", "w", 3])
    assert_matches(bl.upscale(image, model=bl.Model(model)), reference(model)(image[None])[0][0])


def test_odd_sizes_are_padded_for_a_model_that_needs_a_multiple():
    graph, image = Graph(), floats(13, 18)
    y = graph.DepthToSpace(graph.conv(graph.SpaceToDepth("x", blocksize=4), 48, 192), blocksize=8)
    model = graph.bytes(y, shape=RGB)
    expected = through(model, np.pad(image, [(0, 3), (0, 2), (0, 0)], "reflect"))[:26, :36]
    assert_matches(bl.upscale(image, model=bl.Model(model)), expected)


def test_a_model_without_padding_still_gives_the_whole_picture():
    model, image = shuffling(layers=3, pads=[0] * 4), floats(12, 15)
    expected = through(model, np.pad(image, [(3, 3), (3, 3), (0, 0)], "reflect"))
    assert_matches(bl.upscale(image, model=bl.Model(model)), expected)


def test_18_layers_in_bands_have_no_seams(in_an_empty_folder):
    Path("deep.onnx").write_bytes(shuffling(layers=18))
    image = floats(1100, 400)
    Image.fromarray(scene(1100, 400)).save("in.png")
    expected = np.clip(255 * through("deep.onnx", image), 0, 255)
    result = converted("upscale", "in.png", "out.tif", "--model", "deep.onnx")
    assert expected.std() > 3
    assert largest_difference(result, expected) < 0.51


def test_every_sample_model_upscales_a_photo_in_silence(upscalers):
    image = np.asarray(Image.open(samples.PHOTOS / "astronaut.png"))[90:151, 180:255]
    for path in upscalers:
        scale = int(re.search(r"_x(\d)", path.stem)[1])
        with warnings.catch_warnings():
            warnings.simplefilter("error", bl.BandloomWarning)
            result = bl.upscale(image, model=path, max_value=samples.white_of(path))
        assert psnr(result, bicubic(image, (61 * scale, 75 * scale)), 255) > 26, path


def test_a_model_of_another_white_is_warned_of(upscalers, picture):
    paths = [path for path in upscalers if samples.white_of(path) == 255]
    assert paths
    for path in paths:
        with pytest.warns(bl.BandloomWarning, match="give max_value=255"):
            bl.upscale(np.asarray(picture), model=bl.Model(path))
        command = ["upscale", "in.png", "out.png", "--force", "--model", path]
        assert "--max-value 255" in run(*command).stderr
        assert run(*command, "--max-value", 255).stderr == ""


def test_a_size_picks_the_model_that_reaches_it(picture):
    image = np.asarray(picture)
    expected = bicubic(bl.upscale(image / np.float32(255), 3), (100, 200))
    assert_matches(bl.upscale(image / np.float32(255), size=(100, 200)), expected)
    for flag, text, size in [
        ("--size", "200x100", (100, 200)),
        ("--size", "x90", (90, 120)),
        ("--fit", "500x210", (210, 280)),
    ]:
        result = converted("upscale", "in.png", "out.png", flag, text, "--restore", 0)
        assert np.array_equal(result, bl.upscale(image, size=size))
    assert "model x4" in run("upscale", "in.png", "large.png", "--fit", "500x210").stdout
    assert run("upscale", "in.png", "both.png", "--fit", "9x9", "--scale", 2).returncode == 2


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((3, 8, 8), {}, "1 to 4 channels"),
        ((0, 8), {}, "no empty side"),
        ((8, 8), {"scale": 0}, "scale is 0"),
        ((8, 8), {"scale": float("nan")}, "scale is nan"),
        ((8, 8), {"scale": 1e12}, "scale is"),
        ((8, 8), {"denoise": -1}, "denoise is -1"),
        ((8, 8), {"restore": -1}, "restore is -1"),
        ((8, 8), {"restore": 1.5}, "restore is 1.5"),
        ((8, 8), {"restore": float("nan")}, "restore is nan"),
        ((8, 8), {"restore": "full"}, "restore is 'full'"),
        ((8, 8), {"size": (16, 0)}, "size is"),
        ((8, 8), {"size": 16}, "height, width"),
        ((8, 8), {"size": (16, 16), "scale": 2}, "not both"),
        ((8, 8), {"edge": "wrap"}, "edge is 'wrap'"),
        ((8, 8), {"bgr": True}, "a model of your own"),
        ((8, 8), {"out": np.zeros((8, 8), np.uint8)}, "out"),
    ],
)
def test_wrong_arguments_are_named(shape, options, cause):
    with pytest.raises(ValueError, match=cause):
        bl.upscale(np.zeros(shape, np.uint8), **options)


def test_a_model_that_is_no_upscaler_is_refused():
    graph = Graph()
    model = bl.Model(graph.bytes(graph.conv("x", 3, 10), shape=RGB))
    with pytest.raises(ValueError, match="no picture"):
        bl.upscale(scene(9, 9), model=model)
