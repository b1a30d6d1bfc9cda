"""The pixels of PIL images as arrays, without a copy where Pillow allows it."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bandloom import _native

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow keeps these modes in four bytes per pixel, whatever their number of bands.
_FOUR_BYTE_MODES = {"RGB", "RGBA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LA", "La", "PA", "LAB"}
# Pillow counts the bytes of a block in an int.
_MOST_BLOCK_BYTES = 2**31

# In the order of Pillow's numbers.
FILTERS = ("nearest", "lanczos3", "linear", "cubic", "box", "hamming", "mks2013", "mks2021")


def is_pil(image: object) -> bool:
    """Whether this is a PIL image. Never imports Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(image, module.Image)


def _shape(image: "Image") -> tuple[int, int, int]:
    return image.height, image.width, 4 if image.mode in _FOUR_BYTE_MODES else 1


def shared_bytes(image: "Image") -> NDArray[np.uint8] | None:
    """Return the memory of an image with 8-bit bands as (H, W, 1 or 4), if Pillow exports it."""
    image.load()
    # Pillow cannot export memory that it has only borrowed, nor describe padded rows.
    padded = sys.modules["PIL.Image"].core.get_alignment() != 1
    if image.readonly or padded or 0 in image.size or not hasattr(image, "__arrow_c_array__"):
        return None
    try:
        capsule = image.__arrow_c_array__()[1]
    except ValueError:  # The image lies in several blocks.
        return None
    return _native.arrow_bytes(capsule, 1).reshape(_shape(image))


def new_image(mode: str, size: tuple[int, int]) -> "Image":
    """Return an image that is not cleared, in one block of memory if Pillow can do that."""
    pillow = sys.modules["PIL.Image"]
    image: Image = pillow.new(mode, (0, 0))
    if not hasattr(pillow.core, "new_block") or size[0] * size[1] * 4 >= _MOST_BLOCK_BYTES:
        image = pillow.new(mode, size, None)
        return image
    return image._new(pillow.core.new_block(mode, size))


def bytes_of(image: "Image") -> NDArray[np.uint8] | None:
    """Return `shared_bytes`, or a copy in that form. None if this Pillow exports nothing."""
    pixels = shared_bytes(image)
    if pixels is not None or not hasattr(image, "__arrow_c_array__"):
        return pixels
    copy = new_image(image.mode, image.size)
    pixels = shared_bytes(copy)
    if pixels is not None:
        _native.advise_huge_pages(pixels.ctypes.data, pixels.nbytes)
        copy.im.paste(image.im, (0, 0, *image.size))
    return pixels


def as_grey_or_rgb(image: "Image", mode: str) -> NDArray[Any]:
    """Return the image in mode "L" or "RGB" as (H, W, C)."""
    if image.mode != mode:
        image = image.convert(mode)
    pixels = bytes_of(image)
    return np.asarray(image) if pixels is None else pixels[:, :, :3]
