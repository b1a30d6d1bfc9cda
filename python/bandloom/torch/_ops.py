"""The `bandloom::` operators. Each is linear, so its gradient is the same operator, transposed."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from bandloom import _native

_library = torch.library.Library("bandloom", "DEF")  # type: ignore[no-untyped-call]

# `size` is the result's. With `transposed`, `x` is the gradient of a resize from `size` to its own.
torch.library.define(
    "bandloom::interpolate",
    "(Tensor x, SymInt[] size, float[]? scale, str mode, bool? align_corners, bool antialias,"
    " bool transposed) -> Tensor",
    lib=_library,
    tags=(torch.Tag.pt2_compliant_tag,),
)
torch.library.define(
    "bandloom::pixel_shuffle",
    "(Tensor x, int factor, bool inverse) -> Tensor",
    lib=_library,
    tags=(torch.Tag.pt2_compliant_tag,),
)
interpolate = torch.ops.bandloom.interpolate.default
pixel_shuffle = torch.ops.bandloom.pixel_shuffle.default


def _new_result(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Allocate for real and fake tensors alike, so that a compiled graph knows the strides."""
    memory_format = torch.contiguous_format
    # torch's own rule, which is slow, for the tensors that could meet it.
    if x.dim() in {4, 5} and x.stride(1) <= x.stride(-1):
        memory_format = suggest_memory_format(x)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=memory_format)


def _prepared(result: Tensor) -> Tensor:
    if result.is_cpu:
        _native.prepare_tensor(result, result.nbytes)
    return result


def _plain(x: Tensor) -> Tensor:
    return x.detach() if x.requires_grad else x


def _fake_interpolate(x: Tensor, size: Sequence[int], *_options: object) -> Tensor:
    return _new_result(x, (*x.shape[:2], *size))


def _interpolate(
    x: Tensor,
    size: Sequence[int],
    scale: Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
    antialias: bool,
    transposed: bool,
) -> Tensor:
    shape = (*x.shape[:2], *size)
    if x.is_cpu:
        _native.check_fits(math.prod(shape) * x.element_size())
    out = _prepared(_new_result(x, shape))
    resized = None if scale else x.shape[2:] if transposed else size
    original = shape if transposed else None
    options = (resized, scale, mode, align_corners, None, antialias)
    _native.interpolate(_plain(x), *options, out, original)
    return out


def _save_interpolate(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, _size, *ctx.options, ctx.transposed = inputs
    ctx.input_size = x.shape[2:]


def _interpolate_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return interpolate(grad, ctx.input_size, *ctx.options, not ctx.transposed), *[None] * 6


def _fake_shuffle(x: Tensor, factor: int, inverse: bool) -> Tensor:
    *batch, channels, height, width = x.shape
    if inverse:
        return _new_result(x, (*batch, channels * factor**2, height // factor, width // factor))
    return _new_result(x, (*batch, channels // factor**2, height * factor, width * factor))


def _shuffle(x: Tensor, factor: int, inverse: bool) -> Tensor:
    out = _prepared(_fake_shuffle(x, factor, inverse))
    move = _native.pixel_unshuffle if inverse else _native.pixel_shuffle
    move(_plain(x), factor, "crd", out)
    return out


def _save_shuffle(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _x, ctx.factor, ctx.inverse = inputs


def _shuffle_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return pixel_shuffle(grad, ctx.factor, not ctx.inverse), None, None


for _name, _real, _fake, _save, _backward in (
    ("interpolate", _interpolate, _fake_interpolate, _save_interpolate, _interpolate_backward),
    ("pixel_shuffle", _shuffle, _fake_shuffle, _save_shuffle, _shuffle_backward),
):
    torch.library.register_kernel(f"bandloom::{_name}", ("cpu", "cuda"), _real, lib=_library)
    torch.library.register_fake(f"bandloom::{_name}", _fake, lib=_library)
    torch.library.register_autograd(
        f"bandloom::{_name}", _backward, setup_context=_save, lib=_library
    )
