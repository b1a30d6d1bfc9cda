"""2-D convolution with the activation fused in."""

from collections.abc import Sequence
from typing import Any, TypeVar

from bandloom import _native
from bandloom._epilogue import Activation, Quantization

Array = TypeVar("Array")
Pair = int | Sequence[int]


def conv2d(
    x: Array,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    padding_mode: str = "zeros",
    activation: str | Activation | None = None,
    residual: Any = None,
    shuffle: int = 1,
    shuffle_order: str = "crd",
    out_dtype: object = None,
    quant: Quantization | None = None,
    memory_format: str | None = None,
    winograd: bool = True,
    out: Array | None = None,
) -> Array:
    """Return `pixel_shuffle(activation(conv(x) + bias), shuffle) + residual`, in one pass.

    The arguments up to `groups` are those of `torch.nn.functional.conv2d`; `padding` may also be
    (top, left, bottom, right). `padding_mode` is "zeros", "reflect", "replicate" or "circular".
    `weight` may be a `PackedConv`. The types are those of `matmul`. `winograd=False` rules out a
    faster method for 3x3 that rounds more and spreads a NaN over 4x4 outputs.
    """
    result: Array = _native.conv2d(
        x, weight, bias, stride, padding, dilation, groups, padding_mode, activation, residual,
        shuffle, shuffle_order, out_dtype, quant, memory_format, winograd, out,
    )  # fmt: skip
    return result


def conv_transpose2d(
    x: Array,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    *,
    activation: str | Activation | None = None,
    residual: Any = None,
    out_dtype: object = None,
    quant: Quantization | None = None,
    memory_format: str | None = None,
    winograd: bool = True,
    out: Array | None = None,
) -> Array:
    """As `torch.nn.functional.conv_transpose2d`, with the keywords of `conv2d`."""
    result: Array = _native.conv_transpose2d(
        x, weight, bias, stride, padding, output_padding, groups, dilation, activation, residual,
        out_dtype, quant, memory_format, winograd, out,
    )  # fmt: skip
    return result


def explain_conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    out_dtype: object = None,
    quant: Quantization | None = None,
    winograd: bool = True,
    transposed: bool = False,
) -> str:
    """Describe how `conv2d`, or `conv_transpose2d`, would convolve these."""
    return _native.explain_conv2d(
        x, weight, bias, stride, padding, dilation, groups, out_dtype, quant, winograd, transposed
    )
