"""Pixel shuffle and its inverse, for elements of any type."""

from typing import TypeVar

from bandloom import _native

Array = TypeVar("Array")


def pixel_shuffle(x: Array, factor: int, *, order: str = "crd", out: Array | None = None) -> Array:
    """Rearrange (..., C * factor**2, H, W) into (..., C, H * factor, W * factor).

    `order` is "crd", as torch, or "dcr", as TensorFlow and the default of ONNX's DepthToSpace.
    """
    result: Array = _native.pixel_shuffle(x, factor, order, out)
    return result


def pixel_unshuffle(
    x: Array, factor: int, *, order: str = "crd", out: Array | None = None
) -> Array:
    """Undo `pixel_shuffle`."""
    result: Array = _native.pixel_unshuffle(x, factor, order, out)
    return result
