"""Resizing on the CPU at the speed of memory, with the numbers of the library you already use.

Functions take NumPy arrays, torch tensors or any DLPack producer, with any strides and without a
copy. They return the same kind of array in the same memory format, and release the GIL.
"""

import importlib
from types import ModuleType

from bandloom._interpolate import interpolate, resize_bilinear
from bandloom._native import TooLargeError
from bandloom._native import version as __version__
from bandloom._preprocess import preprocess
from bandloom._resize import explain_resize, resize, resize_backward, resize_image
from bandloom._runtime import get_num_threads, info, set_isa, set_num_threads
from bandloom._shuffle import pixel_shuffle, pixel_unshuffle

__all__ = [
    "TooLargeError",
    "__version__",
    "explain_resize",
    "get_num_threads",
    "info",
    "interpolate",
    "pixel_shuffle",
    "pixel_unshuffle",
    "preprocess",
    "resize",
    "resize_backward",
    "resize_bilinear",
    "resize_image",
    "set_isa",
    "set_num_threads",
]


def __getattr__(name: str) -> ModuleType:
    # The drop-ins import their peers, so they load on first use.
    if name in {"opencv", "pillow", "torch"}:
        return importlib.import_module(f"bandloom.{name}")
    raise AttributeError(f"module 'bandloom' has no attribute {name!r}")
