"""torch's functions, argument for argument."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from bandloom import _native
from bandloom.torch import _ops

# Taken now, so that a program may assign our functions over torch's.
torch_interpolate = F.interpolate
_torch_shuffle = torch.pixel_shuffle
_torch_unshuffle = torch.pixel_unshuffle

_RESIZABLE_TYPES = (
    torch.float32,
    torch.float16,
    torch.bfloat16,
    torch.float64,
    torch.uint8,
    torch.uint16,
)
_NEAREST_MODES = ("nearest", "nearest-exact")
_MODES = (*_NEAREST_MODES, "linear", "bilinear", "bicubic", "trilinear", "lanczos", "area")


def is_being_saved() -> bool:
    """Whether torch is making a graph that will run without this package."""
    # torch tells an export from a compilation since 2.7.
    exports = hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting()
    return bool(exports or torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def _is_ours(x: Tensor) -> bool:
    """Whether our operators can stand in for torch's here."""
    if not isinstance(x, Tensor):
        if hasattr(x, "__torch_function__"):  # such as a proxy of torch.fx
            return False
        raise TypeError(f"input is a {type(x).__name__}; it must be a tensor")
    if not x.is_cpu or x.layout != torch.strided or x.is_quantized or x.is_nested:
        return False
    # torch gives custom operators no forward-mode derivative and no rules for `torch.func`.
    return not (
        is_being_saved()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    )


def _is_scalar(value: Any) -> bool:
    if isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
        return True
    return not isinstance(value, (list, tuple)) and getattr(value, "ndim", 0) == 0


def _per_axis(value: Any, axes: int) -> list[Any]:
    values = [value] if _is_scalar(value) else list(value)
    return values * axes if len(values) == 1 else values


def _traced_sides(input: Tensor, size: Any, scales: list[float] | None) -> list[Any]:
    """Sizes may be symbols here. The operator checks them when it runs."""
    if scales is None:
        sides = _per_axis(size, input.dim() - 2)
        return [
            side if isinstance(side, (int, torch.SymInt)) else operator.index(side)
            for side in sides
        ]
    pairs = zip(input.shape[2:], scales, strict=True)
    return [torch.sym_int(side * scale) for side, scale in pairs]  # type: ignore[no-untyped-call]


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """`torch.nn.functional.interpolate`. Other devices, and modes that we lack, go to torch."""
    result: Tensor
    options = (size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    if not _is_ours(input) or not (
        input.dtype in _RESIZABLE_TYPES or (mode in _NEAREST_MODES and not input.requires_grad)
    ):
        result = torch_interpolate(input, *options)
        return result
    if mode not in _MODES:
        try:
            result = torch_interpolate(input, *options)
        except NotImplementedError as error:
            raise ValueError(f"mode is {mode!r}, which torch refuses too: {error}") from None
        return result
    is_traced = torch.compiler.is_compiling() or type(input) is not Tensor
    # The operator is given sides and scales, so it cannot see these two mistakes.
    is_ambiguous = (size is None) == (scale_factor is None) or (
        size is not None and recompute_scale_factor
    )
    sides = None
    if not is_traced or is_ambiguous:
        sides = _native.interpolated_shape(input.shape, *options)[2:]
    scales = None
    if size is None:
        scales = [float(scale) for scale in _per_axis(scale_factor, input.dim() - 2)]
    if sides is None:
        sides = _traced_sides(input, size, scales)
    if recompute_scale_factor:
        scales = None
    result = _ops.interpolate(input, sides, scales, mode, align_corners, antialias, False)
    return result


def _check_shuffle(input: Tensor, factor: int) -> None:
    if input.dim() < 3:
        raise ValueError(f"input has shape {tuple(input.shape)}; it must be (..., C, H, W)")
    if factor < 1:
        raise ValueError(f"factor is {factor}; it must be at least 1")


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """`torch.nn.functional.pixel_shuffle`. A tensor that is not on the CPU goes to torch."""
    if not _is_ours(input):
        return _torch_shuffle(input, upscale_factor)
    _check_shuffle(input, upscale_factor)
    if input.shape[-3] % upscale_factor**2 != 0:
        raise ValueError(
            f"input has {input.shape[-3]} channels, which is not divisible by "
            f"{upscale_factor**2}, the square of factor {upscale_factor}"
        )
    result: Tensor = _ops.pixel_shuffle(input, upscale_factor, False)
    return result


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """`torch.nn.functional.pixel_unshuffle`. A tensor that is not on the CPU goes to torch."""
    if not _is_ours(input):
        return _torch_unshuffle(input, downscale_factor)
    _check_shuffle(input, downscale_factor)
    if input.shape[-2] % downscale_factor != 0 or input.shape[-1] % downscale_factor != 0:
        raise ValueError(
            f"input has height and width {tuple(input.shape[-2:])}, which are not both divisible "
            f"by factor {downscale_factor}"
        )
    result: Tensor = _ops.pixel_shuffle(input, downscale_factor, True)
    return result
