import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import TORCH_ACTIVATIONS, assert_close_to_range, seeds

import bandloom as bl

sizes = st.sampled_from([1, 2, 3, 7, 16, 17, 33, 64, 100, 197, 530])


@given(
    seeds,
    st.tuples(sizes, sizes, sizes),
    st.sampled_from([torch.float32, torch.float16, torch.bfloat16]),
    st.sampled_from(list(TORCH_ACTIVATIONS)),
    st.tuples(*[st.booleans()] * 4),
)
def test_agrees_with_torch(seed, shape, dtype, activation, flags):
    (m, n, k), (a_transposed, b_transposed, packed, adds) = shape, flags
    torch.manual_seed(seed)
    a = torch.randn(k, m).to(dtype).T if a_transposed else torch.randn(m, k).to(dtype)
    b = torch.randn(n, k).to(dtype).T if b_transposed else torch.randn(k, n).to(dtype)
    bias, residual = torch.randn(n).to(dtype), torch.randn(m, n).to(dtype) if adds else None
    result = bl.matmul(
        a, bl.PackedMatrix(b) if packed else b, bias=bias, activation=activation, residual=residual
    )
    sums = a.double() @ b.double() + bias
    assert result.dtype == dtype
    assert_close_to_range(
        result, TORCH_ACTIVATIONS[activation](sums) + (residual if adds else 0), sums
    )


@pytest.mark.parametrize("low", [0, -1])
def test_fused_and_separate_agree_at_1024_cubed(rng, low):
    a, b = rng.uniform(low, 1, (2, 1024, 1024)).astype(np.float32)
    fused = bl.matmul(a, b, activation="leaky_relu")
    for sums in (bl.matmul(a, b), a @ b, a.astype(np.float64) @ b):
        assert np.abs(fused - np.where(sums < 0, 0.01 * sums, sums)).max() < 1e-3


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((7, 1, 40), (40, 9)),
        ((0, 5), (5, 3)),
        ((4, 0), (0, 3)),
        ((4, 5), (5, 0)),
        ((0, 4, 5), (1, 5, 3)),
        ((0,), (0,)),
    ],
)
def test_shapes_follow_numpy(rng, a, b):
    a, b = (rng.integers(-9, 9, shape).astype(np.float32) for shape in (a, b))
    np.testing.assert_array_equal(bl.matmul(a, b), a @ b, strict=True)
    if b.ndim == 2:
        np.testing.assert_array_equal(bl.matmul(a, bl.PackedMatrix(b)), a @ b, strict=True)


def test_an_empty_sum_still_gets_its_epilogue():
    a, b = np.ones((2, 0), np.float32), np.ones((0, 2), np.float32)
    assert bl.matmul(a, b, bias=[3, -1], activation="relu").tolist() == [[3, 0], [3, 0]]


def test_activations_take_parameters():
    x, identity = np.array([[-2, -2, 9]], np.float32), np.eye(3, dtype=np.float32)
    for activation, expected in [
        (bl.Activation("leaky_relu", slope=0.25), [-0.5, -0.5, 9]),
        (bl.Activation("prelu", np.array([0.5, -1, 7])), [-1, 2, 9]),
        (bl.Activation("clamp", min=0, max=6), [0, 0, 6]),
        (bl.Activation("clamp", max=1), [-2, -2, 1]),
    ]:
        assert bl.matmul(x, identity, activation=activation).tolist() == [expected]


def test_the_two_forms_of_gelu_differ(isa):
    one = np.ones((1, 1), np.float32)
    assert bl.matmul(one, one, activation="gelu").item() == pytest.approx(0.841345, abs=1e-6)
    assert bl.matmul(one, one, activation="gelu_tanh").item() == pytest.approx(0.841192, abs=1e-6)


def test_integer_sums_do_not_saturate(isa):
    result = bl.matmul(np.full((1, 2), 255, np.uint8), np.full((2, 1), 127, np.int8))
    assert (result.dtype, result.item()) == (np.int32, 64770)


def test_quantisation_decides_the_result_type(rng, isa):
    a, b = rng.integers(0, 256, (23, 70), np.uint8), rng.integers(-128, 128, (70, 19), np.int8)
    zeros, scales = rng.integers(-9, 9, 19), rng.uniform(0.01, 0.02, 19)
    bias = rng.integers(-999, 999, 19, np.int32)
    sums = (a.astype(np.int32) - 120) @ (b - zeros).astype(np.int32) + bias
    quant = {"a_zero_point": 120, "b_zero_point": zeros}
    exact = bl.matmul(a, b, bias=bias, quant=bl.Quantization(**quant))
    np.testing.assert_array_equal(exact, sums, strict=True)
    quant.update(a_scale=0.1, b_scale=scales)
    real = bl.matmul(a, b, bias=bias, quant=bl.Quantization(**quant))
    assert real.dtype == np.float32
    np.testing.assert_allclose(real, sums * 0.1 * scales, rtol=1e-6)
    quant.update(out_scale=0.5, out_zero_point=100)
    stored = bl.matmul(a, b, bias=bias, quant=bl.Quantization(**quant))
    np.testing.assert_array_equal(
        stored, np.clip(np.rint(real / 0.5) + 100, 0, 255).astype(np.uint8), strict=True
    )


def test_a_packed_matrix_is_a_copy_in_its_own_type(rng):
    a, b = rng.random((2, 64, 64)).astype(ml_dtypes.bfloat16)
    packed, expected = bl.PackedMatrix(b), bl.matmul(a, b, out_dtype="f32")
    assert (packed.shape, packed.dtype, packed.nbytes) == ((64, 64), "bfloat16", b.nbytes)
    b[:] = 0
    np.testing.assert_array_equal(bl.matmul(a, packed, out_dtype=np.float32), expected)
    assert "prepacked" in bl.explain_matmul(a, packed)


def test_the_residual_may_be_the_output():
    a, out = torch.randn(9, 700), torch.randn(9, 9)
    expected = F.relu(a @ a.T) + out
    assert bl.matmul(a, a.T, activation="relu", residual=out, out=out) is out
    torch.testing.assert_close(out, expected, rtol=1e-5, atol=1e-4)


A, B = np.ones((2, 3), np.float32), np.ones((3, 4), np.float32)
U, S = A.astype(np.uint8), B.astype(np.int8)


@pytest.mark.parametrize(
    ("a", "b", "options", "error", "message"),
    [
        (A, A, {}, ValueError, "3 columns must match b's 2 rows"),
        (np.ones((2, 2, 3), "f"), np.ones((3, 3, 4), "f"), {}, ValueError, "do not broadcast"),
        (A[0, 0, ...], B, {}, ValueError, "at least one dimension"),
        (A, B.astype(np.float16), {}, TypeError, "float32 and b has type float16"),
        (A.astype(np.float64), B.astype(np.float64), {}, TypeError, "float64"),
        (U, B.astype(np.uint8), {}, TypeError, "by int8"),
        (A, None, {}, TypeError, "b is a NoneType"),
        (A, torch.ones(3, 4, requires_grad=True), {}, ValueError, "b requires a gradient"),
        (A, B, {"activation": "swish"}, ValueError, "'swish'; it must be one of .*silu"),
        (A, B, {"activation": 3}, TypeError, "activation is 3"),
        (A, B, {"activation": "prelu"}, ValueError, "needs a slope"),
        (A, B, {"activation": bl.Activation("relu", 0.2)}, ValueError, "takes no slope"),
        (A, B, {"activation": bl.Activation("prelu", [1, 2])}, ValueError, "slope has 2"),
        (A, B, {"activation": bl.Activation("clamp", min=2, max=1)}, ValueError, "not exceed"),
        (A, B, {"bias": A[0]}, ValueError, "bias has 3 values; it must have 4"),
        (A, B, {"bias": A[0, :0]}, ValueError, "bias has 0 values"),
        (A, B, {"bias": B[:1].T}, ValueError, "must be a vector"),
        (A, B, {"bias": np.ones(4, np.int32)}, TypeError, "bias has type int32"),
        (A, B, {"residual": B}, ValueError, r"residual has shape \(3, 4\)"),
        (A, B, {"out_dtype": "int8"}, TypeError, "int8"),
        (A, B, {"quant": bl.Quantization()}, ValueError, "integer operands"),
        (U, S, {"quant": bl.Quantization(a_zero_point=-1)}, ValueError, "from 0 to 255"),
        (U, S, {"quant": bl.Quantization(out_scale=0)}, ValueError, "out_scale is 0"),
        (U, S, {"activation": "relu", "out_dtype": "int32"}, ValueError, "exact sums"),
    ],
)
def test_bad_input_is_named(a, b, options, error, message):
    with pytest.raises(error, match=message):
        bl.matmul(a, b, **options)


def test_a_wrong_out_is_left_alone():
    square = np.ones((3, 3), np.float32)
    with pytest.raises(ValueError, match="out overlaps a"):
        bl.matmul(square, square.copy(), out=square)
    with pytest.raises(ValueError, match=r"out has shape \(3, 3\)"):
        bl.matmul(A, B, out=square)
    assert (square == 1).all()


def test_an_output_too_large_is_refused():
    column = np.broadcast_to(np.float32(1), (1 << 24, 1))
    with pytest.raises(bl.TooLargeError):
        bl.matmul(column, column.T)
