"""`PIL.Image.Image.resize`, bit for bit on 8-bit bands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bandloom import _native, _pil
from bandloom._peers import Version

__all__ = ["MKS2013", "MKS2021", "resize"]

# Pillow has these filters from release 13 on.
MKS2013 = 6
MKS2021 = 7

_FILTERS = dict(enumerate(_pil.FILTERS))
# Their values are indices or bits, which cannot be mixed.
_UNMIXABLE_MODES = {"1", "P", "PA"}
_OPAQUE = 0xFF000000  # the least opaque pixel, read as a little-endian word


def resize(
    image: Image.Image,
    size: Sequence[int],
    resample: int | None = None,
    box: Sequence[float] | None = None,
    reducing_gap: float | None = None,
    *,
    version: Version | None = None,
) -> Image.Image:
    """Return `image` resized to `size`, which is (width, height), as `Image.resize`.

    `resample` is bicubic by default, and `box` is (left, top, right, bottom) in the source.
    `reducing_gap`, which lets Pillow approximate, is ignored. `version`, such as "12.3", gives the
    bits of another release than the installed one.
    """
    if not isinstance(image, Image.Image):
        raise TypeError(f"image is a {type(image).__name__}; it must be a PIL image")
    if resample is None:
        resample = Image.Resampling.BICUBIC
    if resample not in _FILTERS:
        raise ValueError(f"resample is {resample!r}; it must be one of Image.Resampling")
    if len(size) != 2 or not all(side >= 1 for side in size):
        raise ValueError(f"size is {size!r}; it must be (width, height), each at least 1")
    if box is not None and len(box) != 4:
        raise ValueError(f"box is {box!r}; it must be (left, top, right, bottom)")
    whole = (0, 0, *image.size)
    left, top, right, bottom = whole if box is None else box
    if tuple(size) == image.size and (left, top, right, bottom) == whole:
        return image.copy()

    options: dict[str, object] = {
        "size": (size[1], size[0]),
        "axes": (0, 1),
        "filter": "nearest" if image.mode in _UNMIXABLE_MODES else _FILTERS[resample],
        # Pillow holds the box in single precision, and checks it in that.
        "box": np.array([[top, bottom], [left, right]], np.float32).tolist(),
        "convention": "pillow",
        "version": version,
    }
    pixels = None if image.mode in {"1", "F"} or image.mode[0] == "I" else _pil.bytes_of(image)
    result = None if pixels is None else _resize_in_place(image.mode, pixels, size, options)
    if result is None:
        result = _resize_copy(image, size, options)
    if image.mode in {"P", "PA"} and image.palette is not None:
        result.putpalette(image.getpalette(image.palette.mode) or [], image.palette.mode)
    result.info = image.info.copy()
    return result


def _resize_in_place(
    mode: str, pixels: NDArray[np.uint8], size: Sequence[int], options: dict[str, object]
) -> Image.Image | None:
    """Resize from Pillow's own memory into a new image's."""
    if mode in {"RGBA", "LA"}:
        options["alpha"] = bool(pixels.view("<u4").min() < _OPAQUE)
    _native.check_fits(size[0] * size[1] * pixels.shape[2])
    result = _pil.new_image(mode, (size[0], size[1]))
    out = _pil.shared_bytes(result)
    if out is None:
        return None
    _native.advise_huge_pages(out.ctypes.data, out.nbytes)
    _native.resize_by_options(pixels, options, out, None, None, None)
    return result


def _resize_copy(
    image: Image.Image, size: Sequence[int], options: dict[str, object]
) -> Image.Image:
    pixels: NDArray[Any] = np.asarray(image)
    raw_mode = image.mode
    if image.mode == "1":
        pixels, raw_mode = pixels.view(np.uint8), "1;8"
    elif image.mode in {"RGBA", "LA"}:
        options["alpha"] = bool(pixels[..., -1].min() < 255)
    if image.mode == "I":
        exact = _native.resize_by_options(
            pixels.astype(np.float64), options, None, None, None, None
        )
        limits = np.iinfo(np.int32)
        # Pillow rounds halves away from zero.
        result = np.trunc(exact + np.copysign(0.5, exact)).clip(limits.min, limits.max)
    else:
        result = _native.resize_by_options(pixels, options, None, None, None, None)
    data = result.astype(pixels.dtype, copy=False).tobytes()
    return Image.frombytes(image.mode, (size[0], size[1]), data, "raw", raw_mode)
