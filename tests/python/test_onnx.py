"""`resize` against the reference implementation of ONNX Resize."""

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx import helper
from onnx.reference import ReferenceEvaluator
from support import largest_difference, release_of, seeds

import bandloom as bl

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
ROUNDINGS = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


# The reference takes a tenth of a second for each case.
fewer_cases = settings(max_examples=max(settings().max_examples // 4, 1))


def exact_input(rng):
    """Sides that divide exactly: the reference is a pixel off just past a whole coordinate."""
    return rng.random(rng.choice([2, 4, 8, 16], 2))


def onnx_resize(x, roi=None, scales=None, sizes=None, **attributes):
    inputs = {"x": x, "roi": roi, "scales": scales, "sizes": sizes}
    names = [name if value is not None else "" for name, value in inputs.items()]
    node = helper.make_node("Resize", names, ["y"], **attributes)
    feed = {name: np.asarray(value) for name, value in inputs.items() if value is not None}
    return ReferenceEvaluator(node).run(None, feed)[0]


@pytest.mark.parametrize("coordinates", COORDINATES)
@fewer_cases
@given(seeds, st.sampled_from(["nearest", "linear", "cubic"]), st.booleans(), st.booleans())
def test_modes_match_the_reference(coordinates, seed, mode, antialias, exclude_outside):
    rng = np.random.default_rng(seed)
    by_size = mode != "nearest" and rng.integers(2) == 0
    # Before 1.24, the reference aligned the corners of an output of a fractional size.
    if coordinates in {"align_corners", "tf_crop_and_resize"} and release_of(onnx) < (1, 24):
        assume(mode != "nearest")
        by_size = True
    x = (
        exact_input(rng)
        if by_size or coordinates == "align_corners"
        else rng.random(rng.integers(2, 14, 2))
    )
    # Irrational factors avoid ties, which the reference decides by its rounding errors.
    scales = (rng.integers(2, 20, 2) + rng.uniform(0.1, 0.9, 2)) / x.shape
    sizes = (scales * x.shape).astype(np.int64)
    rounding = str(rng.choice(list(ROUNDINGS)))
    roi = box = None
    if coordinates == "tf_crop_and_resize":
        roi = np.concatenate([rng.uniform(-0.2, 0.4, 2), rng.uniform(0.6, 1.2, 2)])
        box = [(roi[i] * (n - 1), roi[i + 2] * (n - 1) + 1) for i, n in enumerate(x.shape)]
    if mode == "nearest":
        antialias = exclude_outside = False
        # The last sample then lies exactly on the last pixel.
        assume(coordinates != "align_corners" or rounding.startswith("round"))
        assume(coordinates != "align_corners" or all(sizes % 2 == 0))
    expected = onnx_resize(
        x,
        roi,
        None if by_size else scales,
        sizes if by_size else None,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
        antialias=int(antialias),
        # For two taps it changes nothing, and the reference fails on it.
        exclude_outside=int(exclude_outside and (antialias or mode == "cubic")),
        extrapolation_value=7.0,
    )
    if coordinates == "half_pixel_symmetric" and not by_size:
        assume(all(sizes % 2 == 0))  # or the middle sample is a tie, or on a whole coordinate
    actual = bl.resize(
        x,
        sizes if by_size else None,
        scale=None if by_size else scales,
        filter=mode,
        coordinates=coordinates,
        nearest_mode=rounding,
        antialias=antialias,
        exclude_outside=exclude_outside,
        cubic_a=-0.75,
        fill=7,
        box=box,
    )
    assert largest_difference(actual, expected) < 1e-5


@pytest.mark.parametrize("aspect", ["not_larger", "not_smaller"])
@fewer_cases
@given(seeds)
def test_aspect_policies_match_the_reference(aspect, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(rng.choice([8, 16], 2))
    sizes = rng.integers(6, 22, 2)
    expected = onnx_resize(x, sizes=sizes, mode="linear", keep_aspect_ratio_policy=aspect)
    actual = bl.resize(x, sizes, aspect=aspect, antialias=False, edge="clamp")
    assert largest_difference(actual, expected) < 1e-9


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    ("coordinates", "place"),
    [
        ("half_pixel", lambda i, n, m: ((2 * i + 1) * n - m) / (2 * m)),
        ("asymmetric", lambda i, n, m: i * n / m),
        ("align_corners", lambda i, n, m: i * (n - 1) / max(m - 1, 1)),
        ("tf_half_pixel_for_nn", lambda i, n, m: (2 * i + 1) * n / (2 * m)),
    ],
)
def test_nearest_decides_ties_exactly(rounding, coordinates, place):
    for n in range(1, 33):
        for m in range(1, 33):
            expected = ROUNDINGS[rounding](place(np.arange(m), n, m)).clip(0, n - 1)
            x = np.arange(n, dtype=np.uint8)
            actual = bl.resize(
                x, m, filter="nearest", coordinates=coordinates, nearest_mode=rounding
            )
            assert np.array_equal(actual, expected), (n, m)
