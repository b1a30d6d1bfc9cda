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

_takes_cuda = False


def use_cuda(enabled: bool = True) -> None:
    """Let the drop-ins run CUDA tensors on Bandloom's experimental kernels, and not on torch's."""
    global _takes_cuda
    _takes_cuda = enabled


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
    has_kernels = x.is_cpu or (_takes_cuda and x.is_cuda and x.dtype != torch.float64)
    if not has_kernels or x.layout != torch.strided or x.is_quantized or x.is_nested:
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


def _listed(value: Any) -> list[Any]:
    return [] if value is None else [value] if _is_scalar(value) else list(value)


def _has_symbols(input: Tensor, sizes: list[Any]) -> bool:
    if torch.compiler.is_compiling():
        return True
    is_real = type(input) is Tensor
    return not is_real and any(isinstance(n, torch.SymInt) for n in (*input.shape, *sizes))


def _symbolic_sides(input: Tensor, sizes: list[Any], scales: list[float]) -> list[Any]:
    """The operator checks these when it runs, and they are numbers."""
    if scales:
        pairs = zip(input.shape[2:], scales, strict=True)
        return [torch.sym_int(side * scale) for side, scale in pairs]  # type: ignore[no-untyped-call]
    sides = sizes * (input.dim() - 2) if len(sizes) == 1 else sizes
    return [n if isinstance(n, (int, torch.SymInt)) else operator.index(n) for n in sides]


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """`torch.nn.functional.interpolate`. What we have no kernel for goes to torch."""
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
    # On a GPU, torch's autocast runs these modes in float32.
    if (
        input.is_cuda
        and torch.is_autocast_enabled()
        and input.is_floating_point()
        and mode != "area"
    ):
        input = input.float()
    sizes, scales = _listed(size), [float(scale) for scale in _listed(scale_factor)]
    scales *= input.dim() - 2 if len(scales) == 1 else 1
    # Any other call is wrong in a way that the operator could not see, so it is checked now.
    is_plain = len(sizes) + len(scales) in {1, input.dim() - 2} and not (
        sizes and (scales or recompute_scale_factor)
    )
    if is_plain and _has_symbols(input, sizes):
        sides = _symbolic_sides(input, sizes, scales)
    else:
        sides = _native.interpolated_shape(input.shape, sizes, scales, *options[2:])[2:]
    factors = scales if scales and not recompute_scale_factor else None
    result = _ops.interpolate(input, sides, factors, mode, align_corners, antialias, False)
    return result


def _check_shuffle(input: Tensor, factor: int) -> None:
    if input.dim() < 3:
        raise ValueError(f"input has shape {tuple(input.shape)}; it must be (..., C, H, W)")
    if factor < 1:
        raise ValueError(f"factor is {factor}; it must be at least 1")


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """`torch.nn.functional.pixel_shuffle`. A tensor on a GPU goes to torch; see `use_cuda`."""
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
    """`torch.nn.functional.pixel_unshuffle`. A tensor on a GPU goes to torch; see `use_cuda`."""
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
