"""`interpolate` and `resize_bilinear` against torch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import THRESHOLDS, assert_within_tolerance, largest_difference, seeds, size_pairs

import bandloom as bl

MODES = [
    *[(mode, axes, False) for mode in ("nearest", "nearest-exact", "area") for axes in (1, 2, 3)],
    ("linear", 1, False),
    ("bilinear", 2, False),
    ("bilinear", 2, True),
    ("bicubic", 2, False),
    ("bicubic", 2, True),
    ("trilinear", 3, False),
]


def in_layout(x, layout):
    if layout == "channels_last":
        return x.movedim(1, -1).contiguous().movedim(-1, 1)
    if layout == "transposed":
        return x.transpose(-1, -2).contiguous().transpose(-1, -2)
    return x.repeat_interleave(2, -1)[..., ::2] if layout == "sliced" else x


def torch_interpolate(x, **options):
    result = F.interpolate(x, **options)
    if options["antialias"] and result.shape[-1] == 1:
        # There torch gives every row the weights of the first. Transposed, it is right.
        flipped = {key: options[key][::-1] for key in ("size", "scale_factor") if options.get(key)}
        return F.interpolate(x.mT.contiguous(), **(options | flipped)).mT
    return result


def bicubic_magnitude(x, **options):
    """Σ|w|·x, with the weights that torch gives to single pixels."""
    key = "size" if options["size"] else "scale_factor"
    for length, wanted in zip(x.shape[2:], options[key], strict=True):
        pixels = torch.eye(length, dtype=x.dtype)[None, :, None]
        weights = F.interpolate(pixels, **(options | {key: (1, wanted)}))[0, :, 0]
        x = x.mT @ weights.abs()
    return x


@st.composite
def problems(draw, mode, axes, antialias):
    inputs, outputs = draw(size_pairs(axes, [400, 70, 14][axes - 1]))
    rng = np.random.default_rng(draw(seeds))
    shape = (rng.integers(1, 3), rng.choice([1, 2, 3, 4, 5, 16, 21]), *inputs)
    options = {"mode": mode, "antialias": antialias, "size": outputs}
    if "linear" in mode or "cubic" in mode:
        options["align_corners"] = bool(rng.integers(2))
    if rng.integers(3) == 0:
        scales = [(o + rng.uniform(0.01, 0.9)) / i for i, o in zip(inputs, outputs, strict=True)]
        # torch's nearest ignores such a factor on some of its paths; see the edge cases.
        ignored = any(o in (i, 2 * i) for i, o in zip(inputs, outputs, strict=True))
        recompute = bool(rng.integers(2)) or ("nearest" in mode and ignored)
        options.update(size=None, scale_factor=scales, recompute_scale_factor=recompute)
    layout = rng.choice(["contiguous", "contiguous", "channels_last", "transposed", "sliced"])
    return torch.from_numpy(rng.standard_normal(shape)), layout, options


@pytest.mark.parametrize(("mode", "axes", "antialias"), MODES)
@given(data=st.data(), dtype=st.sampled_from(list(THRESHOLDS)))
def test_signed_data_matches_torch(mode, axes, antialias, data, dtype):
    x, layout, options = data.draw(problems(mode, axes, antialias))
    x = x.to(dtype)
    wide = x if dtype == torch.float64 else x.float()
    golden = torch_interpolate(wide, **options).to(dtype)
    actual = bl.interpolate(in_layout(x, layout), **options)
    if "nearest" in mode:
        assert torch.equal(actual, golden)
        return
    weighted = bicubic_magnitude if mode == "bicubic" else torch_interpolate
    magnitude = weighted(wide.abs(), **options)
    assert_within_tolerance(actual, golden, magnitude.clamp_min(torch.finfo(dtype).tiny))


@pytest.mark.parametrize(("mode", "axes", "antialias"), MODES)
@given(data=st.data(), dtype=st.sampled_from([torch.uint8, torch.uint8, torch.uint16]))
def test_integers_are_within_one_level_of_torch_in_f32(mode, axes, antialias, data, dtype):
    x, layout, options = data.draw(problems(mode, axes, antialias))
    white = torch.iinfo(dtype).max
    x = ((x * 0.4 + 0.5) * white).round().clamp(0, white).float()
    golden = torch_interpolate(x, **options).clamp(0, white)
    actual = bl.interpolate(in_layout(x, layout).to(dtype), **options)
    assert actual.dtype == dtype
    assert largest_difference(actual.numpy(), golden.round()) <= 1


@pytest.mark.parametrize(
    ("shape", "size", "dtype", "align_corners"),
    [
        ((2, 8, 512, 512), (256, 256), torch.float16, False),
        ((4, 4, 64, 64), (128, 128), torch.float32, True),
        ((1, 16, 128, 128), (256, 256), torch.bfloat16, False),
    ],
)
def test_resize_bilinear_meets_the_plain_rule_on_normal_data(
    isa, shape, size, dtype, align_corners
):
    for seed in range(3):
        x = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)
        golden = F.interpolate(x.float(), size, mode="bilinear", align_corners=align_corners)
        assert_within_tolerance(bl.resize_bilinear(x, size, align_corners), golden.to(dtype))


def test_long_axes_are_placed_in_f32_as_torch_places_them(rng):
    x = torch.from_numpy(rng.random((1, 2, 8191), np.float32))
    golden = F.interpolate(x, 4093, mode="linear")
    assert_within_tolerance(bl.interpolate(x, 4093, mode="linear"), golden)
    assert largest_difference(bl.resize(x, (4093,), antialias=False), golden) > 1e-4


@pytest.mark.parametrize("shape", [(256, 2, 5, 7), (1, 1024, 9, 9), (1, 1, 8192, 40)])
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
def test_large_batches_channels_and_sides(shape, layout):
    x = in_layout(torch.rand(shape, generator=torch.Generator().manual_seed(0)), layout)
    golden = F.interpolate(x, scale_factor=1.5, mode="bilinear")
    actual = bl.resize_bilinear(x, scale_factor=1.5)
    assert_within_tolerance(actual, golden)
    assert shape[1] == 1 or actual.stride() == golden.stride()


@pytest.mark.parametrize(
    "form", [6, [6], (6, 6), np.array([6, 6]), np.int64(6), torch.Size([6, 6])]
)
def test_a_scalar_or_a_list_of_one_serves_both_axes(form):
    x = np.ones((1, 1, 3, 2), np.float32)
    assert bl.resize_bilinear(x, form).shape == (1, 1, 6, 6)
    assert bl.resize_bilinear(x, scale_factor=form).shape == (1, 1, 18, 12)


def test_an_empty_batch_gives_an_empty_result():
    assert bl.interpolate(np.ones((0, 3, 4, 4), np.float32), 8).shape == (0, 3, 8, 8)
    assert bl.resize_bilinear(torch.ones(0, 3, 4, 4), scale_factor=2).shape == (0, 3, 8, 8)
