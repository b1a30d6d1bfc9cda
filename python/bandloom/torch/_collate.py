"""A torchvision `Compose` as one call of `preprocess` for each batch."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data import default_collate, get_worker_info

from bandloom import _pil
from bandloom._image_files import is_encoded, opened, size_of, with_index
from bandloom._preprocess import preprocess
from bandloom.torch._geometry import Geometry

_FILTERS = {"bilinear": "linear", "bicubic": "cubic", "lanczos": "lanczos3"}
_RESIZES = ("Resize", "RandomResizedCrop")
_FLIPS = ("RandomVerticalFlip", "RandomHorizontalFlip")
_MOVES = (*_RESIZES, *_FLIPS, "CenterCrop", "RandomCrop")
_TO_TENSOR = ("ToTensor", "PILToTensor", "ToImage")
_TO_FLOATS = ("ToTensor", "ToDtype", "ConvertImageDtype")


def collate(
    transform: Any,
    *,
    decode: str = "exact",
    upright: bool = False,
    on_error: Callable[[int, Exception], object] | None = None,
) -> Callable[[Sequence[Any]], Any]:
    """Return a DataLoader's `collate_fn` that does what `transform` would do to each sample.

    It draws the same random numbers in the same order, and gives the same levels. A sample is an
    image, or a tuple that begins with one. An image is a path, encoded bytes, a PIL image, or a
    uint8 array as torchvision takes it. The dataset must not apply the transform too.

    Args:
        transform: A `Compose`, of either version, of one resize, crops, flips, the conversion to
            floats and `Normalize`.
        decode: As for `preprocess`.
        upright: As for `preprocess`.
        on_error: As for `preprocess`. The rest of a bad file's sample is left out with it.

    Raises:
        ValueError: Naming a transform that it cannot take.
    """
    return _Collate(_steps_of(transform), decode, upright, on_error)


def _steps_of(transform: Any) -> list[Any]:
    if not type(transform).__module__.startswith("torchvision."):
        raise _refusal(transform, "it is not torchvision's own")
    if type(transform).__name__ != "Compose":
        return [transform]
    return [step for part in transform.transforms for step in _steps_of(part)]


def _refusal(step: Any, why: str) -> ValueError:
    return ValueError(f"collate cannot take {step!r}: {why}")


def _fill_of(step: Any) -> Any:
    if getattr(step, "padding_mode", "constant") != "constant" or isinstance(step.fill, dict):
        raise _refusal(step, "it pads only with a constant")
    return step.fill or 0


class _Collate:
    def __init__(self, steps: list[Any], decode: str, upright: bool, on_error: Any) -> None:
        self._upright, self._on_error = upright, on_error
        self._moves: list[Any] = []
        self._resize: Any = None
        self._dtype = torch.uint8
        self._is_tensor = self._resizes_tensor = False
        self._options: dict[str, Any] = {"decode": decode}
        for step in steps:
            self._add(step, type(step).__name__)

    def _add(self, step: Any, name: str) -> None:
        if name in _MOVES:
            self._add_move(step, name)
        elif name == "Normalize":
            if self._dtype == torch.uint8 or "mean" in self._options:
                raise _refusal(step, "it must come once, after the conversion to floats")
            for key in ("mean", "std"):
                self._options[key] = np.asarray(getattr(step, key), float).ravel().tolist()
        elif name == "RGB":
            self._options["mode"] = "RGB"
        elif name in _TO_FLOATS:
            dtype = getattr(step, "dtype", torch.float32)
            if dtype == self._dtype:
                return
            scales = isinstance(dtype, torch.dtype) and getattr(step, "scale", True)
            if not (scales and dtype.is_floating_point) or self._dtype != torch.uint8:
                raise _refusal(step, "it converts once, to floats that are scaled to 0..1")
            self._dtype = dtype
        elif name not in {*_TO_TENSOR, "ToPureTensor", "Identity"}:
            raise _refusal(step, "it does only resizes, crops, flips and normalisation")
        self._is_tensor |= name in _TO_TENSOR

    def _add_move(self, step: Any, name: str) -> None:
        pads = name == "RandomCrop" and (step.padding or step.pad_if_needed)
        if "mean" in self._options and name not in _FLIPS:
            raise _refusal(step, "it must come before Normalize")
        if (pads or name in _RESIZES) and self._dtype != torch.uint8:
            raise _refusal(step, "it must come before the conversion to floats")
        if pads and self._options.setdefault("fill", _fill_of(step)) != _fill_of(step):
            raise _refusal(step, "an earlier crop pads with another level")
        if name in _RESIZES:
            mode = getattr(step.interpolation, "value", step.interpolation)
            mode = _pil.FILTERS[mode] if isinstance(mode, int) else mode
            if self._resize is not None:
                raise _refusal(step, "it resizes only once")
            has_flips = any(type(move).__name__ in _FLIPS for move in self._moves)
            if has_flips and mode in {"nearest", "nearest-exact", "box"}:
                raise _refusal(step, "this filter is not symmetric, so flips must follow it")
            self._resize, self._resizes_tensor = step, self._is_tensor
            self._options["filter"] = _FILTERS.get(mode, mode)
        self._moves.append(step)

    def _like(self, images: Sequence[Any]) -> str:
        has_tensors = any(isinstance(image, torch.Tensor) for image in images)
        if self._resize is None or not (self._resizes_tensor or has_tensors):
            return "torchvision"
        is_smooth = self._options["filter"] in {"linear", "cubic"} and self._resize.antialias
        if not (is_smooth and hasattr(self._resize, "make_params")):
            raise _refusal(self._resize, "on tensors, only v2's antialiased bilinear and bicubic")
        return "torchvision-tensor"

    def __call__(self, samples: Sequence[Any]) -> Any:
        has_rest = isinstance(samples[0], tuple | list)
        images, errors = opened(
            [self._as_chw(s[0] if has_rest else s) for s in samples], self._upright
        )
        for rest in tree_leaves(samples[0][1:]) if has_rest else ():
            if _pil.is_pil(rest) or "tv_tensors" in type(rest).__module__:
                raise ValueError(
                    f"collate would not move the sample's {type(rest).__name__} with its image; "
                    "bandloom.preprocess takes label maps"
                )
        for index, error in errors.items():
            self._report(index, error)
        kept = [i for i in range(len(images)) if i not in errors]

        def skip(place: int, error: Exception) -> None:
            errors[kept[place]] = cast(Exception, error.__cause__)
            self._report(kept[place], errors[kept[place]])

        batch = (
            self._batch([images[i] for i in kept], skip)
            if kept
            else torch.empty(0, dtype=self._dtype)
        )
        if not has_rest:
            return batch
        rests = [sample[1:] for i, sample in enumerate(samples) if i not in errors]
        if rests:
            return [batch, *default_collate(rests)]
        return [
            batch,
            *tree_map_only(torch.Tensor, lambda x: x[:0], default_collate([samples[0][1:]])),
        ]

    def _as_chw(self, image: Any) -> Any:
        """torchvision takes a NumPy array for (H, W, C), and a tensor for (C, H, W)."""
        if isinstance(image, np.ndarray) and not is_encoded(image):
            image = np.atleast_3d(image).transpose(2, 0, 1)
        if "mode" not in self._options or _pil.is_pil(image) or is_encoded(image) or len(image) > 1:
            return image
        return torch.as_tensor(image).expand(3, -1, -1)

    def _channels_of(self, image: Any) -> int:
        if is_encoded(image) or (_pil.is_pil(image) and "mode" in self._options):
            return 3
        if not _pil.is_pil(image):
            return len(image)
        if image.mode not in {"L", "RGB"}:
            raise ValueError(f"an image has mode {image.mode}; convert it to RGB or L first")
        return len(image.mode)

    def _report(self, index: int, error: Exception) -> None:
        if self._on_error is None:
            raise with_index(index, error)
        self._on_error(index, with_index(index, error))

    def _batch(self, images: list[Any], skip: Callable[[int, Exception], None]) -> Any:
        geometries = [_drawn(self._moves, size_of(image, is_chw=True)) for image in images]
        shapes = {
            (self._channels_of(x), *own.size) for x, own in zip(images, geometries, strict=True)
        }
        if len(shapes) > 1:
            raise ValueError(f"the transform gives the images of one batch the shapes {shapes}")
        [shape] = shapes
        options: dict[str, Any] = {"mode": "L" if shape[0] == 1 else "RGB", **self._options}
        return preprocess(
            images,
            [geometry.resized or geometry.size for geometry in geometries],
            crop=shape[1:],
            boxes=[geometry.box for geometry in geometries],
            corners=[geometry.window[:2] or (0, 0) for geometry in geometries],
            flips=[geometry.flips[::-1] for geometry in geometries],
            like=self._like(images),
            input_layout="chw",
            out=_new_batch((len(images), *shape), self._dtype),
            on_error=skip,
            **options,
        )


def _new_batch(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    if get_worker_info() is None:
        return torch.empty(shape, dtype=dtype)
    # In shared memory from the start, it reaches the main process without a copy.
    size = torch.Size(shape).numel() * dtype.itemsize
    storage = torch.UntypedStorage._new_shared(size)  # type: ignore[no-untyped-call]
    return torch.empty(0, dtype=dtype).set_(storage).view(shape)


def _drawn(moves: Sequence[Any], size: tuple[int, int]) -> Geometry:
    geometry = Geometry([0, 0, *size])
    for step in moves:
        try:
            _move(geometry, step, type(step).__name__)
        except ValueError as error:
            raise _refusal(step, f"for an image of size {size}, {error}") from None
    return geometry


def _move(geometry: Geometry, step: Any, name: str) -> None:
    if name in _FLIPS:
        if torch.rand(1) < step.p:
            geometry.flip(_FLIPS.index(name))
    elif name == "CenterCrop":
        geometry.crop(*map(_centred, geometry.size, step.size), *step.size)
    elif name == "Resize":
        geometry.resize(_resized(geometry.size, step.size, step.max_size))
    else:
        geometry.crop(*_random_box(step, geometry.size))
        if name == "RandomResizedCrop":
            geometry.resize(tuple(step.size))


def _centred(side: int, crop: int) -> int:
    return round((side - crop) / 2) if side >= crop else -((crop - side) // 2)


def _resized(size: tuple[int, int], wanted: Any, most: int | None) -> tuple[int, int]:
    wanted = [wanted] if isinstance(wanted, int) else wanted
    if wanted and len(wanted) == 2:
        return wanted[0], wanted[1]
    short, long = sorted(size)
    if wanted:
        short, long = wanted[0], int(wanted[0] * long / short)
    if most is not None and (long > most or not wanted):
        short, long = int(most * short / long), most
    return (short, long) if size[0] < size[1] else (long, short)


def _blank(size: Sequence[int]) -> torch.Tensor:
    return torch.empty((1, *size), device="meta")


def _random_box(step: Any, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The transform itself draws it, for a tensor that has only a size."""
    if hasattr(step, "make_params"):
        drawn = step.make_params([_blank(size)])
        left, top = drawn.get("padding", (0, 0))[:2]
        return drawn["top"] - top, drawn["left"] - left, drawn["height"], drawn["width"]
    if hasattr(step, "scale"):
        top, left, height, width = step.get_params(_blank(size), step.scale, step.ratio)
        return top, left, height, width
    # It has one, two or four entries, which go round from the left.
    given = [step.padding or 0] if isinstance(step.padding or 0, int) else list(step.padding)
    left, top, right, bottom = (given * 4)[:4]
    padded = [size[0] + top + bottom, size[1] + left + right]
    more = [max(step.size[i] - padded[i], 0) * step.pad_if_needed for i in (0, 1)]
    row, column, height, width = step.get_params(
        _blank([padded[i] + 2 * more[i] for i in (0, 1)]), step.size
    )
    return row - top - more[0], column - left - more[1], height, width
