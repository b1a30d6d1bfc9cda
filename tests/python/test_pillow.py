import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import largest_difference, random_array, seeds, size_pairs

from bandloom import pillow

FILTERS = list(Image.Resampling)


def random_image(mode, size, seed=0):
    if mode in {"F", "I", "I;16", "I;16B"}:
        # Mid-range, since Pillow's integers clip between the passes.
        values = 20000 + random_array(seed, size[::-1], float) * 10000
        kind = {"F": "f4", "I": "i4", "I;16": "<u2", "I;16B": ">u2"}[mode]
        return Image.frombytes(mode, size, values.astype(kind).tobytes())
    image = Image.frombytes(mode, size, np.random.default_rng(seed).bytes(size[0] * size[1] * 4))
    if mode in {"P", "PA"}:
        image.putpalette(np.random.default_rng(seed).bytes(768))
    return image


def assert_identical(actual, expected):
    assert (actual.mode, actual.size, actual.info) == (expected.mode, expected.size, expected.info)
    assert actual.tobytes() == expected.tobytes()
    assert actual.getpalette() == expected.getpalette()


@pytest.mark.parametrize("resample", FILTERS)
@given(size_pairs(2, 90), st.sampled_from(["L", "RGB"]), st.booleans(), seeds)
def test_l_and_rgb_are_bit_identical(resample, sizes, mode, boxed, seed):
    image = random_image(mode, sizes[0], seed)
    rng = np.random.default_rng(seed)
    box = (*(rng.uniform(0, 0.5, 2) * image.size), *(rng.uniform(0.5, 1, 2) * image.size))
    if rng.integers(3) == 0:
        box = (int(box[0]), int(box[1]), int(np.ceil(box[2])), int(np.ceil(box[3])))
    arguments = (sizes[1], resample, box if boxed else None)
    assert_identical(pillow.resize(image, *arguments), image.resize(*arguments))


@pytest.mark.parametrize("resample", FILTERS)
def test_every_instruction_set_is_bit_identical(isa, resample):
    for size, new_size in [((640, 481), (97, 130)), ((75, 60), (333, 201)), ((3, 700), (5, 90))]:
        image = random_image("RGB", size)
        assert_identical(pillow.resize(image, new_size, resample), image.resize(new_size, resample))


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "YCbCr", "HSV", "LAB", "RGBX", "RGBa", "La"])
@pytest.mark.parametrize("resample", [None, Image.Resampling.NEAREST, Image.Resampling.LANCZOS])
def test_other_8_bit_modes_are_bit_identical(mode, resample):
    image = random_image(mode, (45, 31))
    image.info["dpi"] = (72, 72)
    assert_identical(pillow.resize(image, (20, 50), resample), image.resize((20, 50), resample))


@pytest.mark.parametrize(("mode", "bound"), [("F", 0.02), ("I", 1), ("I;16", 1), ("I;16B", 1)])
@pytest.mark.parametrize("resample", FILTERS)
def test_deep_modes_are_close(mode, bound, resample):
    image = random_image(mode, (45, 31))
    actual = pillow.resize(image, (19, 53), resample)
    assert actual.mode == mode
    wide = Image.fromarray(np.asarray(image).astype(np.float32)).resize((19, 53), resample)
    assert largest_difference(actual, wide) <= bound


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_is_bit_identical_when_opaque_and_close_otherwise(mode):
    image = random_image(mode, (45, 31))
    image.putalpha(image.getchannel("A").point(lambda level: 128 + level // 2))
    linear = Image.Resampling.BILINEAR
    assert (
        largest_difference(pillow.resize(image, (20, 50), linear), image.resize((20, 50), linear))
        <= 4
    )
    image.putalpha(255)
    assert_identical(pillow.resize(image, (20, 50)), image.resize((20, 50)))


def test_palette_indices_with_alpha_are_never_mixed():
    image = random_image("PA", (45, 31))
    assert_identical(
        pillow.resize(image, (20, 50)), image.resize((20, 50), Image.Resampling.NEAREST)
    )


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr"])
def test_images_in_several_blocks(mode):
    side = 4200 if mode == "L" else 2100
    large, small = random_image(mode, (side, side)), random_image(mode, (50, 40))
    linear = Image.Resampling.BILINEAR
    assert_identical(pillow.resize(large, (50, 40), linear), large.resize((50, 40), linear))
    assert_identical(pillow.resize(small, large.size, linear), small.resize(large.size, linear))


@pytest.mark.parametrize("shape", [(31, 45), (31, 45, 3)])
def test_images_that_borrow_their_memory_or_are_not_yet_loaded(shape, tmp_path):
    image = Image.fromarray(random_array(0, shape, np.uint8))
    expected = image.resize((20, 50))
    assert_identical(pillow.resize(image, (20, 50)), expected)
    for name in ("a.png", "a.ppm", "a.bmp"):
        image.save(tmp_path / name)
        with Image.open(tmp_path / name) as opened:
            assert pillow.resize(opened, (20, 50)).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((0, 5),), "size"),
        (((5, 5), 9), "resample"),
        (((5, 5), None, (0, 0, 11, 10)), "box"),
        (((5, 5), None, (-1, 0, 10, 10)), "box"),
        (((10**9, 10**9),), "too large"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pillow.resize(Image.new("RGB", (10, 10)), *arguments)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_very_long_strip_has_pillows_bits(isa, rng, mode):
    ramp = np.linspace(0, 200, 300_000)[:, None] + rng.integers(0, 50, (2, 300_000, len(mode)))
    image = Image.frombytes(mode, (300_000, 2), ramp.astype(np.uint8).tobytes())
    arguments = ((3, 2), Image.Resampling.LANCZOS)
    assert pillow.resize(image, *arguments) == image.resize(*arguments)
