"""From images of any sizes to one normalised batch."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from bandloom import _native, _pil
from bandloom._image_files import is_encoded, opened, raise_first, size_of, with_index
from bandloom._labels import of_kind, place_labels, read_label
from bandloom._native import MAX_PIXELS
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
    boxes: Any = None,
    corners: Any = None,
    flips: Any = None,
    labels: Iterable[Any] | None = None,
    label_fill: float = 0,
    input_layout: str = "hwc",
    decode: str = "exact",
    mode: str | None = None,
    upright: bool = False,
    max_pixels: int = MAX_PIXELS,
    on_error: Callable[[int, Exception], object] | None = None,
) -> Any:
    """Decode, resize, crop and normalise images into one batch, with no intermediate image.

    Args:
        images: Paths, the bytes of files, PIL images, or uint8 arrays of shape (H, W, C) or
            (H, W), of any sizes.
        size: The length of the shorter side, a (height, width), or one (height, width) per image.
        crop: The side, or the (height, width), of the centre that is kept.
        mean: In 0..1; one for all channels or one for each.
        std: Likewise. Each level becomes `(level / 255 - mean) / std`.
        like: "torchvision" or "transformers" takes over that library's filter, rounding and crop,
            as it has them on PIL images. "torchvision-tensor" is torchvision v2 on uint8 tensors.
            "transformers" means CLIP's and SigLIP's; for other processors, see `Preprocessor`.
        pillow_version: The release of Pillow that `like` matches, such as "12.3". By default it is
            the installed one, or else the newest.
        letterbox: Fits each image into `size` with its aspect kept, and centres it.
        fill: The level, 0 to 255, around an image that is letterboxed or smaller than `crop`.
        filter: As for `resize`; "linear" by default, but "cubic" like transformers.
        antialias: As for `resize`.
        layout: "nchw" or "nhwc".
        out_dtype: float32, float16, bfloat16 or float64, or uint8 for the levels themselves; by
            default that of `out`, or float32.
        out: Receives the batch.
        boxes: For each image, the (top, left, height, width) that is cut out before the resize.
        corners: For each image, the (top, left) of `crop` in the resized image, for the centre.
        flips: For each image, whether its result is mirrored, or (horizontal, vertical).
        labels: A map for each image, of its size and of any type, as an array, a PIL image or a
            file. It follows the image by nearest, and keeps its values.
        label_fill: The label around an image that is letterboxed or smaller than `crop`.
        input_layout: "chw" for arrays of shape (C, H, W).
        decode: "exact" gives Pillow's levels. "fast" also lets the JPEG decoder shrink.
        mode: "RGB" or "L", for files and PIL images. By default they become RGB, unless all are
            grey PIL images and nothing asks for three channels.
        upright: Turns each file as its orientation says. Boxes are in the turned picture.
        max_pixels: A file that claims more is refused.
        on_error: Gets the index and the error of each file that cannot be read, which is then left
            out of the batch. Without it, that error is raised.

    Returns:
        A torch tensor if the first image is one, else a NumPy array. With `labels`, a pair of that
        and their batch of shape (N, H, W).
    """
    _check_choice("layout", layout.lower(), "nchw", "nhwc")
    _check_choice("input_layout", input_layout.lower(), "hwc", "chw")
    _check_choice("decode", decode, "exact", "fast")
    _check_choice("mode", mode, None, "RGB", "L")
    is_chw = input_layout.lower() == "chw"
    items, errors = opened(_listed(images), upright, max_pixels)
    if on_error is None:
        raise_first(errors)
    has_files = any(isinstance(item, _native.ImageFile) for item in items)
    if mode is None and (has_files or any(map(_pil.is_pil, items))):
        wants_colour = like == "transformers" or any(map(_has_several, (mean, std, fill)))
        is_grey = not (wants_colour or has_files) and all(_is_grey(x, is_chw) for x in items)
        mode = "L" if is_grey else "RGB"
    items = [_of_pil(item, mode, is_chw) if _pil.is_pil(item) else item for item in items]
    if items and not is_chw and not isinstance(items[0], _native.ImageFile):
        _check_is_not_chw(items[0])

    count = len(items)
    each = {
        "boxes": _one_each("boxes", boxes, count) or [None] * count,
        "corners": _one_each("corners", corners, count),
        "flips": [_as_flip(flip) for flip in _one_each("flips", flips, count)],
    }
    given_labels = _one_each("labels", labels, count)
    maps: list[Any] = [None] * len(given_labels)
    for i, label in enumerate(given_labels):
        try:
            if i not in errors:
                sides = size_of(items[i], is_chw)
                maps[i] = read_label(label, i, sides, upright=upright, max_pixels=max_pixels)
        except (OSError, ValueError) as error:
            if on_error is None:
                raise with_index(i, error) from None
            errors[i] = error
    if errors:
        _stand_in_for(errors, items, each, maps, 1 if mode == "L" else 3)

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
        "is_chw": is_chw,
        "may_shrink": decode == "fast",
        "file_channels": 1 if mode == "L" else 3,
        **each,
    }
    placed = place_labels(maps, each["boxes"], options, label_fill) if maps else None
    dtype = getattr(out, "dtype", "float32") if out_dtype is None else out_dtype
    is_nhwc = layout.lower() == "nhwc"
    batch, late = _native.preprocess(items, each["boxes"], options, is_nhwc, out, dtype)
    errors = {i: error for i, error in enumerate(late) if error} | errors
    for i in sorted(errors):
        if on_error is None:
            raise with_index(i, errors[i])
        on_error(i, with_index(i, errors[i]))
    if errors:
        kept = [i for i in range(count) if i not in errors]
        batch[: len(kept)] = batch[kept]
        batch, placed = batch[: len(kept)], None if placed is None else placed[kept]
    return batch if placed is None else (batch, of_kind(given_labels[0], placed))


def _check_choice(name: str, value: str | None, *choices: str | None) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be {' or '.join(map(repr, choices))}")


def _listed(images: Any) -> list[Any]:
    holds_files = getattr(getattr(images, "dtype", None), "kind", "") in {"O", "U"}
    is_one = _pil.is_pil(images) or is_encoded(images) or getattr(images, "ndim", 4) != 4
    if is_one and not holds_files:
        raise TypeError("images must be a list or an (N, H, W, C) array; put one image in a list")
    return list(images)


def _one_each(name: str, values: Any, count: int) -> list[Any]:
    if values is None:
        return []
    listed = list(values.tolist() if hasattr(values, "tolist") and name != "labels" else values)
    if len(listed) != count:
        raise ValueError(f"{name} has {len(listed)} entries, but there are {count} images")
    return listed


def _as_flip(flip: Any) -> tuple[bool, bool]:
    pair = tuple(flip) if isinstance(flip, tuple | list) else (flip, False)
    if len(pair) != 2 or any(value not in (0, 1) for value in pair):
        raise TypeError(f"a flip is {flip!r}; it must be a bool, or (horizontal, vertical)")
    return bool(pair[0]), bool(pair[1])


def _stand_in_for(
    errors: Collection[int], items: list[Any], each: dict[str, Any], maps: list[Any], channels: int
) -> None:
    """A good image takes the place of each bad one, so that the others keep their indices."""
    good = next((i for i in range(len(items)) if i not in errors), None)
    if good is None:
        good = 0
        items[0] = np.zeros((channels,) * 3, np.uint8)
        each.update(boxes=[None] * len(items), corners=[])
        maps[:1] = [items[0][0].astype(np.int64)] * bool(maps)
    for values in filter(None, [items, maps, *each.values()]):
        for i in errors:
            values[i] = values[good]


def _of_pil(image: Any, mode: Any, is_chw: bool) -> Any:
    pixels = _pil.as_grey_or_rgb(image, mode)
    return pixels.transpose(2, 0, 1) if is_chw and pixels.ndim == 3 else pixels


def _check_is_not_chw(image: Any) -> None:
    shape = _native.shape_of(image, "image 0")
    if shape[2:] > [4] and shape[0] <= 4:
        raise ValueError(
            f"image 0 has shape {tuple(shape)}, which looks like (C, H, W); it must be (H, W, C), "
            "unless input_layout is 'chw'"
        )


def _has_several(values: Any) -> bool:
    return getattr(values, "ndim", 1) > 0 and hasattr(values, "__len__") and len(values) > 1


def _is_grey(image: Any, is_chw: bool) -> bool:
    if _pil.is_pil(image):
        return bool(image.mode == "L")
    shape = _native.shape_of(image, "an image")
    return len(shape) == 2 or shape[0 if is_chw else 2] == 1
