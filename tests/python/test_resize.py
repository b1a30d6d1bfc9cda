"""`resize`, its gradient and `resize_image` against formulas written out here."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DTYPES, FILTERS, largest_difference, random_array, seeds, size_pairs

import bandloom as bl


def cubic_spline(x, b, c):
    near = (12 - 9 * b - 6 * c) * x**3 + (-18 + 12 * b + 6 * c) * x**2 + 6 - 2 * b
    far = (-b - 6 * c) * x**3 + (6 * b + 30 * c) * x**2 - (12 * b + 48 * c) * x + 8 * b + 24 * c
    return np.where(x < 1, near, far) / 6


# Radius, and weight by distance.
KERNELS = {
    "linear": (1, lambda x: 1 - x),
    "cubic": (2, lambda x: cubic_spline(x, 0, 0.6)),
    "mitchell": (2, lambda x: cubic_spline(x, 1 / 3, 1 / 3)),
    "lanczos2": (2, lambda x: np.sinc(x) * np.sinc(x / 2)),
    "lanczos3": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "lanczos4": (4, lambda x: np.sinc(x) * np.sinc(x / 4)),
    "hamming": (1, lambda x: np.sinc(x) * (0.54 + 0.46 * np.cos(np.pi * x))),
    "gaussian": (4 * 0.7371, lambda x: np.exp(-0.5 * (x / 0.7371) ** 2)),
}
PADDINGS = {"clamp": "edge", "reflect": "symmetric", "wrap": "wrap", "constant": "constant"}


def resize_rows_by_formula(x, size, box, name, antialias, edge, fill):
    step = (box[1] - box[0]) / size
    width = max(step, 1) if antialias else 1
    margin = int(5 * max(step, 1)) + 2
    centres = box[0] + (np.arange(size)[:, None] + 0.5) * step
    pixels = np.arange(-margin, len(x) + margin)[None] + 0.5
    if name == "area":
        overlap = np.minimum(pixels + 0.5, centres + step / 2)
        weights = np.maximum(overlap - np.maximum(pixels - 0.5, centres - step / 2), 0)
    else:
        radius, kernel = KERNELS[name]
        distance = np.abs(pixels - centres) / width
        weights = np.where(distance <= radius, kernel(distance), 0)
    if edge == "exclude":
        weights = weights[:, margin:-margin]
    else:
        constant = {"constant_values": fill} if edge == "constant" else {}
        x = np.pad(x, [(margin, margin), (0, 0)], PADDINGS[edge], **constant)
    return weights @ x / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("name", [*KERNELS, "area"])
@given(
    size_pairs(2, 25), st.booleans(), st.sampled_from(["exclude", *PADDINGS]), st.booleans(), seeds
)
def test_filters_edges_and_boxes_follow_their_formulas(name, sizes, antialias, edge, boxed, seed):
    shape, size = sizes
    rng = np.random.default_rng(seed)
    x = rng.random(shape)
    box = [(n * rng.uniform(0, 0.4), n * rng.uniform(0.6, 1)) if boxed else (0, n) for n in shape]
    expected = x
    for axis in range(2):
        expected = resize_rows_by_formula(
            expected, size[axis], box[axis], name, antialias, edge, 0.25
        ).T
    actual = bl.resize(
        x,
        size,
        filter=name,
        antialias=antialias,
        edge=edge,
        fill=0.25,
        box=box if boxed else None,
        cubic_a=-0.6,
        sigma=0.7371,
    )
    assert largest_difference(actual, expected) < 1e-9


def test_box_averages_whole_blocks(rng):
    x = rng.random((12, 20))
    expected = x.reshape(4, 3, 5, 4).mean((1, 3))
    assert largest_difference(bl.resize(x, (4, 5), filter="box"), expected) < 1e-14


def test_gaussian_at_scale_one_is_a_blur(rng):
    x = rng.random(50)
    kernel = np.exp(-0.5 * (np.arange(-6, 7) / 1.5) ** 2)
    expected = np.convolve(np.pad(x, 6, "symmetric"), kernel / kernel.sum(), "valid")
    actual = bl.resize(x, scale=1, filter="gaussian", sigma=1.5, edge="reflect")
    assert largest_difference(actual, expected) < 1e-14


@given(seeds, st.sampled_from(FILTERS))
def test_any_axes_of_any_rank_equal_one_axis_at_a_time(seed, name):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 7, 70], rng.integers(1, 6), p=[0.1, 0.25, 0.3, 0.27, 0.08])
    axes = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
    size = rng.integers(1, 12, len(axes))
    x = expected = rng.random(shape)
    for axis, length in zip(axes, size, strict=True):
        expected = bl.resize(expected.swapaxes(axis, -1).copy(), [length], filter=name).swapaxes(
            axis, -1
        )
    assert largest_difference(bl.resize(x, size, axes=axes, filter=name), expected) < 1e-12


@pytest.mark.parametrize("name", FILTERS)
@given(size_pairs(2, 25), st.sampled_from(["exclude", *PADDINGS]), st.booleans(), seeds)
def test_backward_is_the_adjoint(name, sizes, edge, antialias, seed):
    shape, size = sizes
    x, grad = (
        random_array(seed, (2, 2, *shape), float),
        random_array(seed + 1, (2, 2, *size), float),
    )
    options = {"filter": name, "edge": edge, "antialias": antialias}
    back = bl.resize_backward(grad, x.shape, size, **options)
    assert np.vdot(x, back) == pytest.approx(np.vdot(bl.resize(x, size, **options), grad))


def test_backward_takes_its_size_from_the_gradient(rng):
    grad = rng.random((2, 3, 9, 4))
    expected = bl.resize_backward(grad, (2, 3, 5, 7), size=(9, 4))
    assert np.array_equal(bl.resize_backward(grad, (2, 3, 5, 7)), expected)
    assert np.array_equal(bl.resize_backward(grad, (2, 3, 5, 7), axes=(2, 3)), expected)


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("target", DTYPES)
def test_another_output_type_is_rounded_once(source, target):
    x = (random_array(0, (2, 3, 20, 31), float) * 200).astype(source)
    exact = bl.resize(x.astype(np.float64), (33, 17))
    actual = bl.resize(x, (33, 17), out_dtype=target, memory_format="channels_last")
    assert actual.dtype == target
    assert actual.transpose(0, 2, 3, 1).flags.c_contiguous
    half_ulp = {"float32": 1e-4, "float16": 0.0626, "float64": 1e-12}.get(actual.dtype.name, 0.51)
    assert largest_difference(actual, exact) <= (1 if source == target == np.uint8 else half_ulp)


def test_axes_must_be_given_where_they_would_be_a_guess():
    picture = np.zeros((8, 6, 3), np.uint8)
    for arguments in ({"size": (4, 4)}, {"scale": 2}, {"size": 4}, {"scale": (2, 2)}):
        with pytest.raises(ValueError, match="axes must"):
            bl.resize(picture, **arguments)
    assert bl.resize(picture, scale=2, axes=(0, 1)).shape == (16, 12, 3)
    assert bl.resize(picture, 4, axes=(0, 1)).shape == (4, 4, 3)
    assert bl.resize(picture, (5,)).shape == (8, 6, 5)


def test_resize_image_weights_by_alpha_unless_told_not_to(rng):
    image = rng.random((20, 30, 4))
    weighted = np.concatenate([image[..., :3] * image[..., 3:], image[..., 3:]], -1)
    expected = bl.resize(weighted, (7, 41), axes=(0, 1), filter="linear")
    expected[..., :3] /= expected[..., 3:]
    assert largest_difference(bl.resize_image(image, (7, 41), filter="linear"), expected) < 1e-12
    independent = bl.resize(image, (7, 41), axes=(0, 1), filter="lanczos3")
    assert np.array_equal(bl.resize_image(image, (7, 41), alpha=False), independent)


def test_explain_names_the_kernel_and_the_threads():
    text = bl.explain_resize(np.zeros((3, 1080, 1920), np.float32), (224, 224), axes=(1, 2))
    assert "blend rows" in text
    assert bl.info()["isa"] in text
    assert "workers" in text


@pytest.mark.parametrize("shape", [(1, 1, 8, 8), (1, 1, 8, 4)])
def test_backward_does_not_guess_axes_that_a_blur_would_change(shape):
    with pytest.raises(ValueError, match="give size or axes"):
        bl.resize_backward(np.ones(shape), (1, 1, 8, 8), filter="gaussian")
