import ml_dtypes
import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import largest_difference, random_array, seeds
from torchvision import transforms

import bandloom as bl

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def random_images(seed, count=3, most=150):
    sizes = np.random.default_rng(seed).integers(5, most, (count, 2))
    return [random_array(seed + i, (*size, 3), np.uint8) for i, size in enumerate(sizes)]


@given(seeds, st.integers(8, 70), st.integers(8, 70), st.booleans())
def test_like_torchvision(seed, side, crop, square):
    images = [Image.fromarray(image) for image in random_images(seed)]
    size = (side, side + 3) if square else side
    steps = [transforms.Resize(size), transforms.CenterCrop(crop), transforms.ToTensor()]
    pipeline = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])
    actual = bl.preprocess(images, size, crop=crop, mean=MEAN, std=STD, like="torchvision")
    assert largest_difference(actual, torch.stack([pipeline(image) for image in images])) < 2e-6


@given(seeds, st.integers(8, 70), st.integers(8, 70))
def test_like_the_clip_processor(seed, side, crop):
    images = random_images(seed)
    processor = transformers.CLIPImageProcessorPil(
        size={"shortest_edge": side}, crop_size={"height": crop, "width": crop}
    )
    expected = processor([Image.fromarray(image) for image in images])["pixel_values"]
    mean, std = processor.image_mean, processor.image_std
    actual = bl.preprocess(images, side, crop=crop, mean=mean, std=std, like="transformers")
    assert largest_difference(actual, expected) < 2e-6


def test_like_the_siglip_processor_on_any_pil_mode():
    images = [Image.fromarray(image) for image in random_images(0, 5, 400)]
    images = [
        image.convert(mode)
        for image, mode in zip(images, ["RGB", "L", "RGBA", "P", "CMYK"], strict=True)
    ]
    expected = transformers.SiglipImageProcessorPil(do_convert_rgb=True)(images)["pixel_values"]
    actual = bl.preprocess(images, (224, 224), mean=0.5, std=0.5, like="transformers")
    assert largest_difference(actual, expected) < 2e-6


def test_the_two_peers_crop_a_pixel_apart():
    image = np.tile(np.arange(11, dtype=np.uint8), (8, 1))
    lefts = [
        bl.preprocess([image], 8, crop=8, like=like)[0, 0, 0, 0]
        for like in ("torchvision", "transformers")
    ]
    assert np.multiply(lefts, 255) == pytest.approx([2, 1])


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("dtype", "rounding"), [(np.float32, 0), (np.float16, 1e-3), (ml_dtypes.bfloat16, 8e-3)]
)
def test_equals_resize_then_crop_then_normalise(layout, dtype, rounding):
    bound = rounding + 0.25 / 255 / min(STD)  # a quarter of the level that is promised
    images = random_images(1, count=20)
    sizes = [(30 + i, 60 - i) for i in range(20)]
    actual = bl.preprocess(
        images,
        sizes,
        crop=(28, 32),
        mean=MEAN,
        std=STD,
        filter="cubic",
        layout=layout,
        out_dtype=dtype,
    )
    assert actual.dtype == dtype
    assert actual.flags.c_contiguous
    for image, size, result in zip(images, sizes, actual, strict=True):
        resized = bl.resize_image(image.astype(np.float64), size, filter="cubic")
        top, left = (size[0] - 28) // 2, (size[1] - 32) // 2
        expected = (resized[top : top + 28, left : left + 32] / 255 - MEAN) / STD
        assert (
            largest_difference(result if layout == "nhwc" else result.transpose(1, 2, 0), expected)
            < bound
        )


def test_letterbox_keeps_the_aspect_and_fills_the_rest():
    images = [np.full((10, 40, 3), 255, np.uint8), np.full((40, 10, 3), 255, np.uint8)]
    batch = bl.preprocess(images, (16, 16), letterbox=True, fill=(0, 51, 102))
    expected = np.empty((3, 16, 16))
    expected[:] = np.reshape([0, 0.2, 0.4], (3, 1, 1))
    expected[:, 6:10] = 1
    assert largest_difference(batch, [expected, expected.transpose(0, 2, 1)]) < 1e-6


@pytest.mark.parametrize("name", ["linear", "cubic", "lanczos3"])
@pytest.mark.parametrize("size", [(7, 9), (31, 45), (80, 70), (150, 200)])
def test_every_constant_stays_exact(isa, name, size):
    images = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((97, 131, 3), np.uint8)
    batch = bl.preprocess(images, size, filter=name)
    assert np.abs(batch - np.arange(256).reshape(-1, 1, 1, 1) / 255).max() < 1e-6


def test_tensors_batches_grey_images_and_out():
    frames = torch.from_numpy(random_array(0, (4, 20, 30, 3), np.uint8))
    expected = bl.preprocess(list(frames.numpy()), (8, 8))
    assert torch.equal(bl.preprocess(frames, (8, 8)), torch.from_numpy(expected))
    out = np.zeros((4, 3, 8, 8), np.float32)
    assert bl.preprocess(frames, (8, 8), out=out) is out
    assert np.array_equal(out, expected)
    grey = Image.new("L", (9, 9))
    assert bl.preprocess([grey], 4).shape == (1, 1, 4, 4)
    assert bl.preprocess([grey], 4, mean=MEAN).shape == (1, 3, 4, 4)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([], {}, "images is empty"),
        ([(9, 9, 3), (9, 18, 3)], {}, "give a crop"),
        ([(9, 9, 3), (9, 9, 4)], {}, "image 1 has 4 channels"),
        ([(9, 0, 3)], {}, "image 0 has shape"),
        ([(9, 9, 3)], {"mean": (124, 116, 104)}, "mean is .* from 0 to 1"),
        ([(9, 9, 3)], {"std": 0}, "std must not be 0"),
        ([(9, 9, 3)], {"mean": (0.5, 0.5)}, "mean has 2 entries"),
        ([(9, 9, 3)], {"like": "keras"}, "like is 'keras'"),
        ([(9, 9, 3)], {"crop": 0}, "crop is"),
        ([(9, 9, 3)], {"letterbox": True}, "letterbox needs"),
    ],
)
def test_bad_arguments_are_named(shapes, options, message):
    with pytest.raises(ValueError, match=message):
        bl.preprocess([np.zeros(shape, np.uint8) for shape in shapes], 4, **options)


def test_floats_and_a_lone_image_are_refused():
    with pytest.raises(TypeError, match="image 0 has type float32"):
        bl.preprocess([np.zeros((9, 9, 3), np.float32)], 4)
    with pytest.raises(TypeError, match="put one image in a list"):
        bl.preprocess(np.zeros((9, 9, 3), np.uint8), 4)


def test_out_gives_the_type_and_channels_first_is_noticed():
    out = np.zeros((1, 3, 4, 4), np.float16)
    assert np.all(bl.preprocess([np.full((9, 9, 3), 255, np.uint8)], 4, out=out) == 1)
    with pytest.raises(ValueError, match=r"looks like \(C, H, W\)"):
        bl.preprocess([np.zeros((3, 30, 40), np.uint8)], (5, 5))
