import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import largest_difference, random_array, seeds, size_pairs

from bandloom import opencv

FLAGS = ["NEAREST", "NEAREST_EXACT", "LINEAR", "LINEAR_EXACT", "CUBIC", "AREA", "LANCZOS4"]
BOUNDS = {np.uint8: 1, np.float32: 1e-4, np.float64: 1e-4, np.uint16: 8, np.int16: 8}


def opencv_done_right(src, dsize, **options):
    """cv2.resize, worked around where docs/migrating.md says that we differ."""
    result = cv2.resize(src, dsize, **options)
    if options["interpolation"] != cv2.INTER_AREA:
        return result
    height, width = src.shape[:2]
    fx, fy = options.get("fx", result.shape[1] / width), options.get("fy", result.shape[0] / height)

    def area(x):
        if max(fx, fy) <= 1 or min(fx, fy) >= 1:
            return cv2.resize(x, dsize, **options)
        x = cv2.resize(x, dsize and (width, dsize[1]), **(options | {"fx": 1}))
        return cv2.resize(x, dsize, **(options | {"fy": 1}))

    right = area(src.astype(np.float64)) / area(np.ones(src.shape))
    return right if src.dtype.kind == "f" else right.round()


@pytest.mark.parametrize("name", FLAGS)
@given(
    size_pairs(2, 80),
    st.sampled_from([1, 2, 3, 4]),
    st.sampled_from([*BOUNDS, np.uint8, np.float32]),
    seeds,
)
def test_matches_opencv_by_size(name, sizes, channels, dtype, seed):
    flag = getattr(cv2, f"INTER_{name}")
    assert getattr(opencv, f"INTER_{name}") == flag
    # There OpenCV rounds its weights to 8 bits, which is a level only in u8.
    assume(name != "LINEAR_EXACT" or dtype == np.uint8)
    # OpenCV's fixed point drifts by a pixel on longer axes.
    assume(name != "NEAREST_EXACT" or max(sizes[1]) <= 256)
    # Where it does not use IPP, its f32 coordinates are off by more than the bound on longer axes.
    without_ipp = channels == 2 or (name, dtype) == ("CUBIC", np.float64)
    assume(name not in {"LINEAR", "CUBIC"} or not without_ipp or max(sizes[0]) <= 1024)
    src = random_array(seed, (*sizes[0], channels), dtype)
    expected = opencv_done_right(src, sizes[1][::-1], interpolation=flag)
    actual = opencv.resize(src, sizes[1][::-1], interpolation=flag)
    assert actual.dtype == dtype
    assert largest_difference(actual, expected) <= (0 if "NEAREST" in name else BOUNDS[dtype])


@pytest.mark.parametrize("name", FLAGS)
@given(st.sampled_from([np.uint8, np.float32]), seeds)
def test_matches_opencv_by_factor(name, dtype, seed):
    rng = np.random.default_rng(seed)
    src = random_array(seed, (*rng.integers(5, 60, 2), 3), dtype)
    fx, fy = rng.choice([0.25, 0.5, 0.5, 0.5, 1, 2, *rng.uniform(0.2, 3, 4)], 2)
    # The two steps of `opencv_done_right` would each copy an axis whose size stays.
    stays = any(f != 1 and round(f * n) == n for f, n in zip((fy, fx), src.shape, strict=False))
    assume(name != "AREA" or not stays)
    options = {"fx": fx, "fy": fy, "interpolation": getattr(cv2, f"INTER_{name}")}
    difference = largest_difference(
        opencv.resize(src, None, **options), opencv_done_right(src, None, **options)
    )
    assert difference <= BOUNDS[dtype]


@given(size_pairs(2, 80), st.booleans(), seeds)
def test_area_on_u8_matches_opencv_as_it_is_if_both_axes_go_one_way(sizes, grows, seed):
    before, after = np.sort(sizes, axis=0)[:: 1 if grows else -1].tolist()
    src = random_array(seed, (*before, 3), np.uint8)
    expected = cv2.resize(src, after[::-1], interpolation=cv2.INTER_AREA)
    actual = opencv.resize(src, after[::-1], interpolation=opencv.INTER_AREA)
    assert largest_difference(actual, expected) <= 1


def test_dst_is_used_if_it_fits_and_replaced_if_not():
    src = random_array(0, (10, 12, 3), np.uint8)
    expected = opencv.resize(src, (6, 5))
    for arguments in ({"dsize": (6, 5)}, {"dsize": (0, 0), "fx": 0.5, "fy": 0.5}):
        dst = np.zeros((5, 6, 3), np.uint8)
        assert opencv.resize(src, dst=dst, **arguments) is dst
        assert np.array_equal(dst, expected)
    assert np.array_equal(opencv.resize(src, (6, 5), np.zeros((2, 2), np.uint8)), expected)


def test_bad_arguments_are_named():
    src = np.zeros((4, 4), np.uint8)
    with pytest.raises(ValueError, match="fx and fy"):
        opencv.resize(src, None)
    with pytest.raises(ValueError, match="interpolation is 99"):
        opencv.resize(src, (2, 2), interpolation=99)
    with pytest.raises(TypeError, match="complex64"):
        opencv.resize(src.astype(np.complex64), (2, 2))


def test_int64_masks_and_a_misplaced_flag_go_as_in_opencv():
    mask = random_array(0, (10, 12), np.int16).astype(np.int64)
    expected = cv2.resize(mask, (5, 7), interpolation=cv2.INTER_NEAREST)
    actual = opencv.resize(mask, (5, 7), interpolation=cv2.INTER_NEAREST)
    np.testing.assert_array_equal(actual, expected, strict=True)
    src = mask.astype(np.uint8)
    assert np.array_equal(opencv.resize(src, (5, 7), cv2.INTER_AREA), opencv.resize(src, (5, 7)))
