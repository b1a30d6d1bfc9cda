"""Pictures that are given as a path, or as the bytes of a file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandloom import _native, _pil
from bandloom._native import MAX_PIXELS

_CHANNELS = {None: 0, "L": 1, "RGB": 3, "RGBA": 4}


def is_encoded(image: object) -> bool:
    """Whether it is a path or a file's bytes, which may be an array of one axis."""
    kinds = (str, os.PathLike, bytes, bytearray, _native.ImageFile)
    return isinstance(image, kinds) or getattr(image, "ndim", None) == 1


def image_file(
    source: Any, upright: bool = False, max_pixels: int = MAX_PIXELS, keeps_indices: bool = False
) -> _native.ImageFile:
    if isinstance(source, str | os.PathLike):
        data: Any = os.fsencode(source)
    elif is_encoded(source):
        is_buffer = isinstance(source, bytes | bytearray)
        data = np.frombuffer(source, np.uint8) if is_buffer else np.ascontiguousarray(source)
        if data.dtype != np.uint8:
            raise TypeError(f"an array of one axis must hold a file's bytes, not {data.dtype}")
    else:
        raise TypeError(f"source must be a path or a file's bytes, not {type(source).__name__}")
    return _native.ImageFile(data, bool(upright), int(max_pixels), keeps_indices)


def opened(
    images: Sequence[Any], upright: bool = False, max_pixels: int = MAX_PIXELS
) -> tuple[list[Any], dict[int, Exception]]:
    """Read the headers of those that are encoded. Also return the errors, by index."""
    items = list(images)
    new = [i for i, x in enumerate(items) if is_encoded(x) and not isinstance(x, _native.ImageFile)]
    for i in new:
        items[i] = image_file(items[i], upright, max_pixels)
    errors = _native.measure_images([items[i] for i in new]) if new else []
    return items, {i: error for i, error in zip(new, errors, strict=True) if error}


def raise_first(errors: Mapping[int, Exception]) -> None:
    if errors:
        raise with_index(min(errors), errors[min(errors)])


def with_index(index: int, error: Exception) -> Exception:
    """`error` becomes its cause."""
    named: Exception = type(error)(f"image {index}: {error}")
    if isinstance(error, OSError):
        named = OSError(error.errno, f"image {index}: {error.strerror}")
    named.__cause__ = error
    return named


def size_of(image: Any, is_chw: bool = False) -> tuple[int, int]:
    """Return the height and the width of an array, a PIL image or an opened file."""
    if isinstance(image, _native.ImageFile):
        return image.size
    if _pil.is_pil(image):
        return image.height, image.width
    shape = _native.shape_of(image, "an image")
    height, width = shape[-2:] if is_chw else shape[:2]
    return height, width


def read_image(
    source: Any, mode: str | None = "RGB", *, upright: bool = False, max_pixels: int = MAX_PIXELS
) -> NDArray[Any]:
    """Decode a JPEG, PNG, WebP or TIFF to an (H, W, C) array, with the levels that Pillow gives.

    Args:
        source: A path, or the bytes of a file.
        mode: "RGB", "RGBA" or "L" converts to uint8 as Pillow does, except that 16 bits keep
            their upper 8 and floats run from 0 to 1. None keeps the file's depth and its grey or
            alpha channel.
        upright: Turns the picture as its EXIF or XMP orientation says.
        max_pixels: A file that claims more is refused.
    """
    if mode not in _CHANNELS:
        raise ValueError(f"mode is {mode!r}; it must be 'RGB', 'RGBA', 'L' or None")
    file = image_file(source, upright, max_pixels)
    return stored_values(file) if mode is None else np.asarray(file.read(_CHANNELS[mode])[0])


def stored_values(file: _native.ImageFile) -> NDArray[Any]:
    """The decoder shifts a TIFF's short signed integers, and makes floats of those of 32 bits."""
    values, stored = file.read(0)
    if stored and values.dtype.kind == "u":
        values = values ^ values.dtype.type(1 << 8 * values.itemsize - 1)
    elif stored and np.abs(values).max() >= 2**24:
        raise ValueError(f"the file has {stored} values of 2**24 or more, which are not read")
    return np.asarray(values.astype(stored) if stored else values)
