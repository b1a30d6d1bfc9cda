"""Cases that other libraries have got wrong."""

import cv2
import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import DTYPES, FILTERS, largest_difference, random_array

import bandloom as bl
from bandloom import opencv, pillow


def row(*values):
    return np.array(values, np.float32)


def interpolate_row(values, **options):
    return bl.interpolate(values[None, None], **options)[0, 0]


def test_the_two_nearest_filters():
    for name, expected in [("nearest", [0, 1, 3]), ("nearest-exact", [0, 2, 4])]:
        assert_array_equal(interpolate_row(row(*range(5)), size=3, mode=name), expected)
        assert_array_equal(bl.resize(row(*range(5)), 3, filter=name), expected)


def test_an_exact_tie():
    options = {"coordinates": "half_pixel", "nearest_mode": "round_prefer_ceil"}
    assert_array_equal(
        bl.resize(row(*range(20)), 6, filter="nearest", **options), [1, 5, 8, 11, 15, 18]
    )


def test_centred_nearest_gives_exact_blocks():
    x = np.arange(100, dtype=np.uint8).reshape(10, 10)
    expected = x.repeat(192, 0).repeat(192, 1)
    assert_array_equal(bl.resize(x, (1920, 1920), filter="nearest-exact"), expected)
    assert_array_equal(bl.resize_image(x, (1920, 1920), filter="nearest"), expected)
    assert_array_equal(
        opencv.resize(x, (1920, 1920), interpolation=opencv.INTER_NEAREST_EXACT), expected
    )


@pytest.mark.parametrize("name", FILTERS)
def test_one_pixel_fills_any_size(name):
    assert np.all(bl.resize(np.array([[200]], np.uint8), (1, 200000), filter=name) == 200)
    for dtype in DTYPES:
        assert np.all(bl.resize(np.array([[3]], dtype), (2, 2), filter=name) == 3)


@pytest.mark.parametrize("flag", range(7))
def test_one_pixel_fills_any_size_as_opencv(flag):
    assert np.all(
        opencv.resize(np.array([[200]], np.uint8), (200000, 1), interpolation=flag) == 200
    )


def test_sizes_from_a_factor():
    x = np.zeros((32, 32), np.float32)
    assert bl.interpolate(x[None], scale_factor=1.8).shape[-1] == 57
    assert opencv.resize(x, None, fx=1.8, fy=1.8).shape == (58, 58)


def test_only_linear_copies_an_axis_whose_size_stays():
    x = row(1, 2, 3)
    assert_array_equal(interpolate_row(x, scale_factor=1.3, mode="linear"), x)
    assert_array_equal(interpolate_row(x, scale_factor=1.3, mode="nearest-exact"), [1, 2, 2])
    options = {"scale_factor": (2, 1.3), "mode": "bicubic"}
    cubic = bl.interpolate(x[None, None, None], **options)
    assert_allclose(
        cubic, torch.nn.functional.interpolate(torch.tensor(x)[None, None, None], **options), 1e-6
    )
    assert largest_difference(cubic[0, 0, 0], x) > 0.1


def test_nearest_follows_its_factor_in_every_layout():
    x = np.arange(4, dtype=np.float32)[:, None, None] * np.ones((4, 4, 5), np.float32)
    for tensor in (x.transpose(2, 0, 1)[None], x.transpose(2, 0, 1)[None].copy()):
        assert_array_equal(
            bl.interpolate(tensor, scale_factor=2.05)[0, 0, :, 0], np.arange(8) // 2.05
        )


def test_an_output_of_length_one():
    x = row(*range(10))
    assert_allclose(bl.resize(x, 1), [4.5], 1e-6)
    assert interpolate_row(x, size=1, mode="linear") == 4.5
    assert bl.resize(x, 1, antialias=False, coordinates="pytorch_half_pixel") == 0
    assert bl.resize(row(0, 255, 0, 0), 1, antialias=False) == 127.5
    assert_allclose(bl.resize(row(0, 255, 0, 0), 1), [74.375], 1e-6)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic", "area"])
def test_scale_one_copies_the_whole_batch(mode):
    x = random_array(0, (2, 3, 5, 4), np.float32)
    result = bl.interpolate(x, scale_factor=1, mode=mode)
    assert_array_equal(result, x)
    assert not np.shares_memory(result, x)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(("shape", "size"), [((17, 11), (153, 11)), ((546, 1077), (520, 1024))])
def test_a_constant_stays_constant(name, shape, size):
    for dtype, value in [(np.uint8, 255), (np.uint8, 77), (np.uint16, 60001), (np.float16, 0.7)]:
        assert np.all(bl.resize(np.full(shape, value, dtype), size, filter=name) == dtype(value))
    assert_allclose(bl.resize(np.full(shape, 0.7, np.float32), size, filter=name), 0.7, 1e-6)


def test_a_constant_stays_constant_as_opencv():
    area = opencv.resize(
        np.ones((546, 1077), np.float32), (1024, 520), interpolation=opencv.INTER_AREA
    )
    assert_allclose(area, 1, 1e-6)
    lanczos = opencv.resize(
        np.full((17, 11), 200, np.uint8), (11, 153), interpolation=opencv.INTER_LANCZOS4
    )
    assert np.all(lanczos == 200)


def test_the_two_meanings_of_area():
    x = row(*range(5))
    assert_allclose(interpolate_row(x, size=3, mode="area"), [0.5, 2, 3.5], 1e-6)
    assert_allclose(bl.resize(x, 3, filter="area"), [0.4, 2, 3.6], 1e-6)
    assert_allclose(
        opencv.resize(x[None], (3, 1), interpolation=opencv.INTER_AREA), [[0.4, 2, 3.6]], 1e-6
    )


def test_area_that_shrinks_one_axis_and_grows_the_other():
    x = row(0.1, 0.2, 0.3)[None]
    assert_allclose(bl.resize(x, (2, 1), filter="area"), 0.2, 1e-6)
    assert_allclose(bl.interpolate(x[None, None], (2, 1), mode="area"), 0.2, 1e-6)
    assert_allclose(opencv.resize(x, (1, 2), interpolation=opencv.INTER_AREA), 0.2, 1e-6)


def test_each_drop_in_picks_its_peers_pixel():
    for n in range(1, 65):
        x = np.arange(n, dtype=np.uint8)[None]
        image, tensor = Image.fromarray(x), torch.tensor(x, dtype=torch.float32)[None]
        for m in range(1, 65):
            assert pillow.resize(image, (m, 1), 0).tobytes() == image.resize((m, 1), 0).tobytes()
            for flag in (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT):
                expected = cv2.resize(x, (m, 1), interpolation=flag)
                assert np.array_equal(opencv.resize(x, (m, 1), interpolation=flag), expected), (
                    n,
                    m,
                )
            for mode in ("nearest", "nearest-exact"):
                expected = torch.nn.functional.interpolate(tensor, m, mode=mode)
                assert torch.equal(bl.interpolate(tensor, m, mode=mode), expected), (n, m)
                expected = torch.nn.functional.interpolate(tensor[None], (2, m), mode=mode)
                assert torch.equal(bl.interpolate(tensor[None], (2, m), mode=mode), expected), (
                    n,
                    m,
                )


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(23, 29), (100, 128), (64, 7)])
def test_a_nan_stays_inside_its_filter(isa, name, size):
    x = np.zeros((64, 64), np.float32)
    x[30, 41] = np.nan
    # Per axis, the outputs that have the pixel between their first and last non-zero weight.
    covers = []
    for length, index in zip(size, (30, 41), strict=True):
        used = bl.resize(np.eye(64), length, axes=0, filter=name) != 0
        covers.append(used[:, : index + 1].any(1) & used[:, index:].any(1))
    assert not np.any(np.isnan(bl.resize(x, size, filter=name)) & ~np.outer(*covers))
    x[30, 41] = 1
    reached = bl.resize(x, size, filter=name) != 0
    x[30, 41] = np.nan
    assert np.all(np.isnan(bl.resize(x, size, filter=name))[reached])


def test_u8_is_not_clamped_between_the_passes(isa):
    result = bl.interpolate(np.array([[[[0, 255], [255, 0]]]], np.uint8), 4, mode="bicubic")[0, 0]
    assert (result[0, 1], result[1, 0]) == (43, 43)


def test_floats_overshoot_and_integers_saturate():
    x = row(0, 0, 255, 255)[None, None, None]
    result = bl.interpolate(x, (1, 8), mode="bicubic")
    assert_allclose([result.min(), result.max()], [-26.89, 281.89], atol=0.01)
    assert_array_equal(
        bl.interpolate(x.astype(np.uint8), (1, 8), mode="bicubic"), result.round().clip(0, 255)
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
def test_odd_strides_give_the_result_of_a_contiguous_copy(dtype, mode):
    x = random_array(0, (2, 5, 20, 30), dtype)
    unaligned = np.zeros(x.shape, [("pad", "u1"), ("value", dtype)])["value"]
    unaligned[...] = x
    shifted = np.frombuffer(b"\0" + x.tobytes(), dtype, offset=1).reshape(x.shape)
    channels_last = x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
    broadcasts = [np.broadcast_to(part, x.shape) for part in (x[:, :1], x[..., :1], x[:, :, :1])]
    views = [
        channels_last[0][None],
        x[:, ::-1, ::-1, ::-1],
        x.swapaxes(2, 3),
        unaligned,
        shifted,
        *broadcasts,
    ]
    for view in views:
        for size in [(33, 47), (7, 9)]:
            expected = bl.interpolate(np.ascontiguousarray(view), size, mode=mode)
            difference = largest_difference(bl.interpolate(view, size, mode=mode), expected)
            assert difference <= (1 if dtype == np.uint8 else 0)


@pytest.mark.parametrize("channels", [5, 586])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_any_number_of_channels(channels, dtype):
    x = random_array(0, (12, 9, channels), dtype)
    expected = np.stack([bl.resize_image(x[..., c].copy(), (7, 20)) for c in range(channels)], -1)
    assert largest_difference(bl.resize_image(x, (7, 20)), expected) <= (
        1 if dtype == np.uint8 else 0
    )
    assert opencv.resize(x, (20, 7)).shape == expected.shape


def test_offsets_beyond_31_bits():
    side = 46341
    large = bl.resize(np.array([[10, 20], [30, 40]], np.uint8), (side, side), filter="nearest")
    assert_array_equal(large[:: side - 1, :: side - 1], [[10, 20], [30, 40]])
    small = bl.resize(large, (100, 100), filter="area")
    assert_array_equal(small[::99, ::99], [[10, 20], [30, 40]])


@pytest.mark.parametrize("scale", [-1e20, 0, float("nan"), float("inf")])
def test_a_bad_scale_is_named(scale):
    with pytest.raises(ValueError, match="scale_factor is"):
        bl.interpolate(np.ones((1, 1, 4), np.float32), scale_factor=scale)
    with pytest.raises(ValueError, match="scale is"):
        bl.resize(np.ones(4), scale=scale)


def test_backward_of_nearest_with_a_fractional_scale(rng):
    x = rng.random((1, 2, 31, 17))
    options = {"scale": (1.295, 1.295), "filter": "nearest"}
    for convention in ("exact", "torch"):
        y = bl.resize(x, convention=convention, **options)
        grad = rng.random(y.shape)
        back = bl.resize_backward(grad, x.shape, convention=convention, **options)
        assert np.vdot(x, back) == pytest.approx(np.vdot(y, grad), 1e-12)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["nearest", "linear", "cubic"])
def test_backward_sums_do_not_stall(dtype, name):
    assert bl.resize_backward(np.ones((1, 1, 64, 64), dtype), (1, 1, 1, 1), filter=name) == 4096


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("mode", "axes"), [("linear", 1), ("bilinear", 2), ("trilinear", 3)])
def test_antialias_for_every_type_and_rank(dtype, mode, axes):
    x = (random_array(0, (1, 2, *[19] * axes), float) * 100).astype(dtype)
    expected = bl.resize(x.astype(np.float64), [5] * axes)
    assert largest_difference(bl.interpolate(x, 5, mode=mode, antialias=True), expected) < 0.6


def test_a_transparent_colour_does_not_bleed():
    image = np.array([[[1, 0, 0, 1], [1, 0, 0, 1]], [[1, 0, 0, 1], [0, 1, 0, 0]]], np.float32)
    assert_allclose(bl.resize_image(image, (1, 1), filter="box"), [[[1, 0, 0, 0.75]]])


def test_faint_rgba_keeps_its_colour():
    ones = np.ones((10, 10, 4), np.uint8)
    assert np.all(bl.resize_image(ones, (3, 3)) == 1)
    assert np.all(np.asarray(pillow.resize(Image.fromarray(ones), (3, 3))) == 1)


def test_a_checkerboard_in_linear_light():
    board = (np.indices((512, 512)).sum(0) % 2 * 255).astype(np.uint8)
    assert set(bl.resize_image(board, (32, 32)).flat) <= {127, 128}
    assert np.all(np.abs(bl.resize_image(board, (32, 32), linear_light=True) - 187.52) < 0.6)
    assert np.all(bl.resize_image(board, (32, 32), filter="box", linear_light=True) == 188)


def test_the_two_shuffle_orders():
    x = np.arange(8, dtype=np.float32).reshape(1, 8, 1, 1)
    assert_array_equal(bl.pixel_shuffle(x, 2)[0, 0], [[0, 1], [2, 3]])
    assert_array_equal(bl.pixel_shuffle(x, 2, order="dcr")[0, 0], [[0, 2], [4, 6]])
