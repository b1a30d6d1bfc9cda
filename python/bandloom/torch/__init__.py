"""Drop-ins for torch's resize and pixel shuffle, with autograd and `torch.compile`."""

from bandloom.torch._accelerate import PixelShuffle, PixelUnshuffle, Report, Upsample, accelerate
from bandloom.torch._functional import interpolate, pixel_shuffle, pixel_unshuffle

__all__ = [
    "PixelShuffle",
    "PixelUnshuffle",
    "Report",
    "Upsample",
    "accelerate",
    "interpolate",
    "pixel_shuffle",
    "pixel_unshuffle",
]
