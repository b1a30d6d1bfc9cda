import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import seeds

import bandloom as bl

TORCH_TYPES = [torch.bool, torch.int8, torch.bfloat16, torch.float32, torch.int64, torch.complex128]


@given(seeds, st.integers(1, 6), st.sampled_from(TORCH_TYPES), st.booleans())
def test_matches_torch_and_keeps_the_memory_format(seed, factor, dtype, channels_last):
    rng = np.random.default_rng(seed)
    shape = (2, rng.choice([2, 3, 17]) * factor**2, *rng.integers(2, 40, 2))
    x = torch.from_numpy(rng.integers(0, 2 if dtype == torch.bool else 100, shape)).to(dtype)
    memory_format = torch.channels_last if channels_last else torch.contiguous_format
    x = x.contiguous(memory_format=memory_format)
    shuffled = bl.pixel_shuffle(x, factor)
    assert shuffled.dtype == dtype
    assert shuffled.is_contiguous(memory_format=memory_format)
    assert torch.equal(shuffled, torch.pixel_shuffle(x, factor))
    assert torch.equal(bl.pixel_unshuffle(shuffled, factor), x)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "S3", "U5", "f8"])
@pytest.mark.parametrize("batch", [(), (0,), (2, 3)])
def test_dcr_order_any_element_and_any_batch(rng, dtype, batch):
    x = rng.integers(0, 99, (*batch, 18, 5, 21)).astype(dtype)
    blocks = x.reshape(-1, 3, 3, 2, 5, 21)
    expected = blocks.transpose(0, 3, 4, 1, 5, 2).reshape(*batch, 2, 15, 63)
    assert np.array_equal(bl.pixel_shuffle(x, 3, order="dcr"), expected)
    out = np.empty_like(x)
    assert bl.pixel_unshuffle(expected, 3, order="dcr", out=out) is out
    assert np.array_equal(out, x)


@pytest.mark.parametrize("width", [2, 3, 4, 8])
def test_a_factor_of_one_copies_millions_of_short_rows(rng, width):
    x = rng.integers(0, 256, (1, 5_000_001 // width, width), np.uint8)
    assert np.array_equal(bl.pixel_shuffle(x, 1), x)
    assert np.array_equal(bl.pixel_unshuffle(x, 1), x)


def test_bad_arguments_are_named():
    x = np.zeros((1, 10, 4, 6), np.float32)
    with pytest.raises(ValueError, match=r"10 channels.* by 4"):
        bl.pixel_shuffle(x, 2)
    with pytest.raises(ValueError, match=r"width 6.* factor 4"):
        bl.pixel_unshuffle(x, 4)
    with pytest.raises(ValueError, match="factor is 0"):
        bl.pixel_shuffle(x, 0)
    with pytest.raises(TypeError, match=r"factor is 1\.5"):
        bl.pixel_shuffle(x, 1.5)
    with pytest.raises(ValueError, match="2 dimensions"):
        bl.pixel_shuffle(x[0, 0], 1)
    with pytest.raises(ValueError, match="order is 'rcd'"):
        bl.pixel_shuffle(x, 1, order="rcd")
    with pytest.raises(TypeError, match="int32"):
        bl.pixel_shuffle(x, 1, out=np.zeros(x.shape, np.int32))
    with pytest.raises(ValueError, match=r"out has shape \(1, 10, 4, 5\)"):
        bl.pixel_shuffle(x, 1, out=np.zeros((1, 10, 4, 5), np.float32))
    with pytest.raises(ValueError, match="overlaps"):
        bl.pixel_shuffle(x, 1, out=x)
    with pytest.raises(TypeError, match="Python objects"):
        bl.pixel_shuffle(x.astype(object), 1)
