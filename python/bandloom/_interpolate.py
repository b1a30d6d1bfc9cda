"""torch's `interpolate`, for any kind of array."""

from collections.abc import Sequence
from typing import TypeVar

from bandloom import _native

Array = TypeVar("Array")


def interpolate(
    x: Array,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Resize (N, C, ...) over its one to three spatial axes, as `torch.nn.functional.interpolate`.

    Give `size` or `scale_factor`; a scalar serves all axes. `mode` is "nearest", "nearest-exact",
    "linear", "bilinear", "bicubic", "trilinear", "area" or, with `antialias`, "lanczos". The
    nearest modes take any type. For gradients use `bandloom.torch`.
    """
    result: Array = _native.interpolate(
        x, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias, out, None
    )
    return result


def resize_bilinear(
    x: Array,
    output_size: int | Sequence[int] | None = None,
    align_corners: bool = False,
    scale_factor: float | Sequence[float] | None = None,
    *,
    out: Array | None = None,
) -> Array:
    """Resize (N, C, H, W) bilinearly, in torch's order of operations.

    Give `output_size` or `scale_factor`; a scalar or a list of one serves both axes.
    """
    if (output_size is None) == (scale_factor is None):
        given = "neither" if output_size is None else "both"
        raise ValueError(f"give exactly one of output_size and scale_factor, not {given}")
    result: Array = _native.interpolate(
        x, output_size, scale_factor, "bilinear", align_corners, None, False, out, None
    )
    return result
