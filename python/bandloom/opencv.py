"""`cv2.resize`, without OpenCV."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandloom import _native
from bandloom._peers import Version

__all__ = [
    "INTER_AREA",
    "INTER_CUBIC",
    "INTER_LANCZOS4",
    "INTER_LINEAR",
    "INTER_LINEAR_EXACT",
    "INTER_NEAREST",
    "INTER_NEAREST_EXACT",
    "resize",
]

INTER_NEAREST = 0
INTER_LINEAR = 1
INTER_CUBIC = 2
INTER_AREA = 3
INTER_LANCZOS4 = 4
INTER_LINEAR_EXACT = 5
INTER_NEAREST_EXACT = 6

_FILTERS = {
    INTER_NEAREST: "nearest",
    INTER_LINEAR: "linear",
    INTER_CUBIC: "cubic",
    INTER_AREA: "area",
    INTER_LANCZOS4: "lanczos4",
    INTER_LINEAR_EXACT: "linear",
    INTER_NEAREST_EXACT: "nearest-exact",
}


def resize(
    src: NDArray[Any],
    dsize: Sequence[int] | None,
    dst: NDArray[Any] | None = None,
    fx: float = 0,
    fy: float = 0,
    interpolation: int = INTER_LINEAR,
    *,
    version: Version | None = None,
) -> NDArray[Any]:
    """Resize (H, W) or (H, W, C) to `dsize`, which is (width, height), as `cv2.resize`.

    With a `dsize` of None or (0, 0), `fx` and `fy` give the size. As in OpenCV, one channel gives
    a 2-D result, and `dst` is used only if it has the result's shape and type. `version`, such as
    4 or 5, gives the pixels of another release than the installed one, or than the newest.
    """
    if interpolation not in _FILTERS:
        raise ValueError(f"interpolation is {interpolation!r}; it must be one of {list(_FILTERS)}")
    if not isinstance(src, np.ndarray):
        raise TypeError(f"src is a {type(src).__name__}; it must be a NumPy array")
    if src.ndim not in {1, 2, 3}:
        raise ValueError(f"src has shape {src.shape}; it must be (H, W) or (H, W, C)")
    if dsize is not None and len(dsize) != 2:
        raise ValueError(f"dsize is {dsize!r}; it must be (width, height)")
    if src.ndim == 1 or src.shape[2:] == (1,):
        src = src.reshape(src.shape[0], -1)

    options: dict[str, object] = {
        "axes": (0, 1),
        "filter": _FILTERS[interpolation],
        "convention": "opencv",
        "version": version,
    }
    if dsize is not None and tuple(dsize) != (0, 0):
        options["size"] = (dsize[1], dsize[0])
    elif fx > 0 and fy > 0:
        options["scale"] = (fy, fx)
    else:
        raise ValueError(f"without dsize, fx and fy must be above 0, but are {fx} and {fy}")

    if not isinstance(dst, np.ndarray):
        dst = None  # OpenCV ignores a flag in this place too.
    if interpolation in {INTER_NEAREST, INTER_NEAREST_EXACT}:
        src = _as_opencv_holds(src)
    if src.dtype.kind == "i" and interpolation not in {INTER_NEAREST, INTER_NEAREST_EXACT}:
        result = _resize_signed(src, options)
    elif dst is not None and _receives(dst, src, dsize):
        result = _native.resize_by_options(src, options, dst, None, None, None)
    else:
        result = _native.resize_by_options(src, options, None, None, "contiguous", None)
    if dst is None or dst is result or (dst.shape, dst.dtype) != (result.shape, result.dtype):
        return result
    dst[...] = result
    return dst


def _as_opencv_holds(labels: NDArray[Any]) -> NDArray[Any]:
    """OpenCV makes int32 of int64. We follow it unless that would change a value."""
    if labels.dtype != np.int64:
        return labels
    narrow = labels.astype(np.int32)
    return narrow if np.array_equal(narrow, labels) else labels


def _receives(dst: NDArray[Any], src: NDArray[Any], dsize: Sequence[int] | None) -> bool:
    return (
        dsize is not None
        and dst.shape == (dsize[1], dsize[0], *src.shape[2:])
        and dst.dtype == src.dtype
        and not np.may_share_memory(dst, src)
    )


def _resize_signed(src: NDArray[Any], options: dict[str, object]) -> NDArray[Any]:
    if src.itemsize == 8:
        src = src.astype(np.int32)  # as OpenCV does
    exact = src.astype(np.float64 if src.itemsize == 4 else np.float32)
    result: NDArray[Any] = _native.resize_by_options(exact, options, None, None, "contiguous", None)
    limits = np.iinfo(src.dtype)
    return np.rint(result, out=result).clip(limits.min, limits.max).astype(src.dtype)
