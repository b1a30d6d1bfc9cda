import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import TORCH_ACTIVATIONS, assert_close_to_range, seeds

import bandloom as bl

dtypes = st.sampled_from([torch.float32, torch.float16, torch.bfloat16])
channels = st.sampled_from([1, 3, 4, 16, 21, 64])
groups = st.sampled_from([1, 1, 2, 5])


def pairs(*values):
    return st.tuples(st.sampled_from(values), st.sampled_from(values))


def operands(seed, inputs, weight_shape, dtype):
    torch.manual_seed(seed)
    x = torch.randn(2, inputs, 13, 22).to(dtype)
    if seed % 2:
        x = x.contiguous(memory_format=torch.channels_last)
    return x, torch.randn(weight_shape).to(dtype)


@given(
    seeds,
    dtypes,
    st.tuples(channels, channels, groups),
    st.tuples(pairs(3, 1, 2, 5), pairs(1, 2, 3), pairs(1, 0, 4), pairs(1, 3)),
    st.sampled_from(["zeros", "reflect", "replicate", "circular"]),
    st.sampled_from(list(TORCH_ACTIVATIONS)),
)
def test_conv_agrees_with_torch(seed, dtype, widths, window, mode, activation):
    (inputs, outputs, count), (kernel, stride, padding, dilation) = widths, window
    x, weight = operands(seed, inputs * count, (outputs * count, inputs, *kernel), dtype)
    bias = torch.randn(outputs * count)
    given_weight = bl.PackedConv(weight) if seed % 3 else weight
    result = bl.conv2d(
        x,
        given_weight,
        bias,
        stride,
        padding,
        dilation,
        count,
        padding_mode=mode,
        activation=activation,
    )
    sides = (padding[1], padding[1], padding[0], padding[0])
    padded = F.pad(x.double(), sides, mode.replace("zeros", "constant"))
    sums = F.conv2d(padded, weight.double(), bias.double(), stride, 0, dilation, count)
    assert result.dtype == dtype
    assert_close_to_range(result, TORCH_ACTIVATIONS[activation](sums), sums)


@given(
    seeds,
    dtypes,
    st.tuples(channels, st.sampled_from([1, 3, 16]), groups),
    st.tuples(pairs(4, 1, 3, 9), pairs(2, 1, 3, 4), pairs(1, 0, 4), pairs(1, 2, 3)),
)
def test_transposed_conv_agrees_with_torch(seed, dtype, widths, window):
    (inputs, outputs, count), (kernel, stride, padding, dilation) = widths, window
    x, weight = operands(seed, inputs * count, (inputs * count, outputs, *kernel), dtype)
    bias = torch.randn(outputs * count).double()
    options = (bias, stride, padding, (seed % stride[0], seed % stride[1]), count, dilation)
    sums = F.conv_transpose2d(x.double(), weight.double(), *options)
    assert_close_to_range(bl.conv_transpose2d(x, weight, *options), sums, sums)


@pytest.mark.parametrize("depth", [64, 512])
@pytest.mark.parametrize("offset", [0, 3])
def test_winograd_stays_within_its_share_of_the_range(isa, depth, offset):
    torch.manual_seed(0)
    x, weight = torch.randn(1, depth, 30, 31) + offset, torch.randn(64, depth, 3, 3)
    assert "Winograd" in bl.explain_conv2d(x, weight)
    golden = F.conv2d(x.double(), weight.double())
    assert (bl.conv2d(x, weight) - golden).abs().max() < 1e-5 * (golden.max() - golden.min())


def test_the_store_shuffles_and_then_adds():
    x, weight, skip = torch.randn(1, 8, 9, 10), torch.randn(27, 8, 3, 3), torch.randn(1, 3, 27, 30)
    slopes = torch.rand(27)
    result = bl.conv2d(
        x, weight, padding=1, activation=bl.Activation("prelu", slopes), shuffle=3, residual=skip
    )
    golden = F.pixel_shuffle(F.prelu(F.conv2d(x, weight, padding=1), slopes), 3) + skip
    torch.testing.assert_close(result, golden, rtol=1e-4, atol=1e-4)
    dcr = bl.conv2d(x, weight, shuffle=3, shuffle_order="dcr")
    assert torch.equal(dcr, bl.pixel_shuffle(bl.conv2d(x, weight), 3, order="dcr"))


def test_integers_are_padded_with_their_zero_point(isa):
    x = torch.randint(0, 256, (1, 5, 9, 9), dtype=torch.uint8)
    weight = torch.randint(-128, 128, (16, 5, 3, 3), dtype=torch.int8)
    result = bl.conv2d(x, weight, padding=1, quant=bl.Quantization(a_zero_point=100))
    assert torch.equal(result, F.conv2d(x.double() - 100, weight.double(), padding=1).int())


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_takes_torchs_other_forms():
    x, weight = torch.randn(3, 8, 9), torch.randn(4, 3, 2, 4)
    for padding in ("same", "valid"):
        golden = F.conv2d(x, weight, padding=padding)
        torch.testing.assert_close(bl.conv2d(x, weight, padding=padding), golden)
    golden = F.conv2d(F.pad(x, (2, 0, 1, 3)), weight)
    torch.testing.assert_close(bl.conv2d(x, weight, padding=(1, 2, 3, 0)), golden)


def test_the_result_keeps_the_memory_format():
    x, weight = torch.randn(2, 3, 8, 9), torch.randn(4, 3, 3, 3)
    last = x.contiguous(memory_format=torch.channels_last)
    assert bl.conv2d(x, weight).is_contiguous()
    assert bl.conv2d(last, weight).stride(1) == 1
    assert bl.conv2d(x, weight, memory_format="channels_last").stride(1) == 1


def test_one_packed_weight_serves_every_use():
    x, weight = torch.randn(1, 32, 20, 20), torch.randn(32, 32, 3, 3)
    packed = bl.PackedConv(weight)
    uses = [
        (bl.conv2d, {}),
        (bl.conv2d, {"stride": 2}),
        (bl.conv2d, {"dilation": 2}),
        (bl.conv_transpose2d, {}),
        (bl.conv_transpose2d, {"stride": 2}),
    ]
    sizes = []
    for _ in range(2):
        for conv, options in uses:
            assert torch.equal(conv(x, packed, **options), conv(x, weight, **options))
        sizes.append(packed.nbytes)
    assert sizes[0] == sizes[1]


X, W = np.ones((1, 4, 5, 6), np.float32), np.ones((6, 4, 3, 3), np.float32)


def test_empty_dimensions():
    assert bl.conv2d(X[:0], W).shape == (0, 6, 3, 4)
    assert bl.conv2d(X, W[:0]).shape == (1, 0, 3, 4)
    assert (bl.conv2d(X[:, :0], W[:, :0], [7] * 6) == np.full((1, 6, 3, 4), 7)).all()


@pytest.mark.parametrize(
    ("x", "weight", "options", "error", "message"),
    [
        (X[0, 0], W, {}, ValueError, r"must be \(N, C, H, W\)"),
        (X, W[0], {}, ValueError, "weight has shape"),
        (X[:, :3], W, {}, ValueError, "x has 3 channels.* needs 4"),
        (X, W, {"groups": 4}, ValueError, "divisible by groups"),
        (X, W.astype(np.float16), {}, TypeError, "weight has type float16"),
        (X, W, {"stride": 0}, ValueError, "stride is 0"),
        (X, W, {"stride": (1, 1, 1)}, ValueError, "stride is"),
        (X, W, {"padding": -1}, ValueError, "padding is -1"),
        (X, W, {"padding": "same", "stride": 2}, ValueError, "stride of 1"),
        (X, W, {"dilation": 3}, ValueError, "height of 7"),
        (X, W, {"padding_mode": "wrap"}, ValueError, "'wrap'.*circular"),
        (X, W, {"shuffle": 2}, ValueError, "6 output channels.*by 4"),
        (X, W, {"bias": [1, 2]}, ValueError, "bias has 2"),
        (X, W, {"activation": "mish"}, ValueError, "'mish'"),
        (X, W, {"padding": 1 << 20}, bl.TooLargeError, "too large"),
    ],
)
def test_bad_input_is_named(x, weight, options, error, message):
    with pytest.raises(error, match=message):
        bl.conv2d(x, weight, **options)


def test_bad_transposed_input_is_named():
    with pytest.raises(ValueError, match="output_padding is 2"):
        bl.conv_transpose2d(X, W[:4], stride=2, output_padding=2)
    with pytest.raises(ValueError, match="padding crops 8"):
        bl.conv_transpose2d(X, W[:4], padding=4)


def test_only_the_taps_of_one_output_count_towards_overflow():
    x, weight = np.full((1, 1024, 2, 2), 255, np.uint8), np.full((1024, 2, 16, 16), -128, np.int8)
    assert (bl.conv_transpose2d(x, weight, stride=16) == -1024 * 255 * 128).all()
    with pytest.raises(ValueError, match="262144 terms could overflow"):
        bl.conv_transpose2d(x, weight, stride=16, dilation=16)
