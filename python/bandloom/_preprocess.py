"""From images of any sizes to one normalised batch."""

from collections.abc import Iterable, Sequence
from typing import Any

from bandloom import _native, _pil
from bandloom._peers import Version


def preprocess(
    images: Iterable[Any],
    size: int | Sequence[int] | Sequence[Sequence[int]],
    *,
    crop: int | Sequence[int] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    like: str | None = None,
    pillow_version: Version | None = None,
    letterbox: bool = False,
    fill: float | Sequence[float] = 0,
    filter: str | None = None,
    antialias: bool = True,
    layout: str = "nchw",
    out_dtype: object = None,
    out: Any = None,
) -> Any:
    """Resize, crop and normalise images into one batch, with no intermediate image.

    Args:
        images: uint8 arrays of shape (H, W, C) or (H, W), or PIL images, of any sizes. PIL images
            become RGB, unless all are grey and nothing asks for three channels.
        size: The length of the shorter side, a (height, width), or one (height, width) per image.
        crop: The side, or the (height, width), of the centre that is kept.
        mean: In 0..1; one for all channels or one for each.
        std: Likewise. Each level becomes `(level / 255 - mean) / std`.
        like: "torchvision" or "transformers" takes over that library's filter, rounding and crop.
        pillow_version: The release of Pillow that `like` matches, such as "12.3". By default it is
            the installed one, or else the newest.
        letterbox: Fits each image into `size` with its aspect kept, and centres it.
        fill: The level, 0 to 255, around an image that is letterboxed or smaller than `crop`.
        filter: As for `resize`; "linear" by default, but "cubic" like transformers.
        antialias: As for `resize`.
        layout: "nchw" or "nhwc".
        out_dtype: float32, float16, bfloat16 or float64; by default that of `out`, or float32.
        out: Receives the batch.

    Returns:
        A torch tensor if the first image is one, else a NumPy array.
    """
    if layout not in {"nchw", "nhwc", "NCHW", "NHWC"}:
        raise ValueError(f"layout is {layout!r}; it must be 'nchw' or 'nhwc'")
    if _pil.is_pil(images) or getattr(images, "ndim", 4) != 4:
        raise TypeError("images must be a list or an (N, H, W, C) array; put one image in a list")
    items = list(images)
    if any(map(_pil.is_pil, items)):
        wants_colour = like == "transformers" or any(map(_has_several, (mean, std, fill)))
        mode = "L" if not wants_colour and all(map(_is_grey, items)) else "RGB"
        items = [_pil.as_grey_or_rgb(item, mode) if _pil.is_pil(item) else item for item in items]
    if items and (shape := _native.shape_of(items[0], "image 0"))[2:] > [4] and shape[0] <= 4:
        raise ValueError(
            f"image 0 has shape {tuple(shape)}, which looks like (C, H, W); it must be (H, W, C), "
            "which permute(1, 2, 0) gives without a copy"
        )
    if out_dtype is None:
        out_dtype = getattr(out, "dtype", "float32")
    options = {
        "size": size,
        "crop": crop,
        "mean": mean,
        "std": std,
        "like": like,
        "pillow_version": pillow_version,
        "letterbox": letterbox,
        "fill": fill,
        "filter": filter,
        "antialias": antialias,
    }
    return _native.preprocess(items, options, layout.lower() == "nhwc", out, out_dtype)


def _has_several(values: Any) -> bool:
    return getattr(values, "ndim", 1) > 0 and hasattr(values, "__len__") and len(values) > 1


def _is_grey(image: Any) -> bool:
    if _pil.is_pil(image):
        return bool(image.mode == "L")
    return _native.shape_of(image, "an image")[2:] in ([], [1])
