"""Drop-ins for torch's resize, pixel shuffle, input transforms and pruned linear layers."""

from bandloom.torch._accelerate import (
    AccelerateReport,
    PixelShuffle,
    PixelUnshuffle,
    Upsample,
    accelerate,
    restore,
)
from bandloom.torch._collate import collate
from bandloom.torch._functional import interpolate, pixel_shuffle, pixel_unshuffle, use_cuda
from bandloom.torch._load import load
from bandloom.torch._prune import prune
from bandloom.torch._sparse_linear import SparseLinear

__all__ = [
    "AccelerateReport",
    "PixelShuffle",
    "PixelUnshuffle",
    "SparseLinear",
    "Upsample",
    "accelerate",
    "collate",
    "interpolate",
    "load",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prune",
    "restore",
    "use_cuda",
]
