"""The image processors of Hugging Face's transformers, as calls of `preprocess`."""

import importlib
import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandloom import _pil
from bandloom._image_files import is_encoded, opened, raise_first, size_of
from bandloom._preprocess import preprocess
from bandloom._runtime import get_num_threads

Size = tuple[int, int]

# Each with the settings that only it has. DINOv2 uses BiT's.
_KINDS = {
    "ViT": set[str](),
    "CLIP": {"use_square_size"},
    "Siglip": set(),
    "Bit": {"use_square_size"},
    "Detr": {"format", "do_convert_annotations", "max_size"},
    "Qwen2VL": {"patch_size", "temporal_patch_size", "merge_size", "min_pixels", "max_pixels"},
}
_SETTINGS = {
    *("do_resize", "size", "resample", "do_center_crop", "crop_size", "do_pad", "pad_size"),
    *("do_rescale", "rescale_factor", "do_normalize", "image_mean", "image_std"),
    *("do_convert_rgb", "default_to_square", "input_data_format", "data_format", "return_tensors"),
    # These change no value.
    *("image_processor_type", "processor_class", "feature_extractor_type", "disable_grouping"),
}


class Preprocessor:
    """Gives what an image processor gives, from arrays, PIL images, paths or encoded bytes."""

    def __init__(self, kind: str, settings: Mapping[str, Any], resizes_tensors: bool, /) -> None:
        """Private: `from_transformers` makes one."""
        self._kind, self._settings = kind, dict(settings)
        self._like = "torchvision-tensor" if resizes_tensors else "torchvision"
        known = _SETTINGS | _KINDS[kind]
        for name, value in settings.items():
            is_odd = name == "data_format" and value not in {None, "channels_first"}
            if is_odd or (name not in known and value is not None):
                raise ValueError(f"the processor's setting {name}={value!r} is not known")
        resample = settings.get("resample")
        if not isinstance(resample, int) or resample not in (
            (2, 3) if resizes_tensors else range(6)
        ):
            raise ValueError(f"the processor's setting resample={resample!r} is not supported")
        if settings.get("do_resize"):
            self._resized((64, 64))

    @classmethod
    def from_transformers(cls, processor: Any) -> "Preprocessor":
        """Take over the settings of a ViT, CLIP, SigLIP, DINOv2, DETR or Qwen2-VL processor.

        Args:
            processor: An image processor, a processor that has one, or its folder. Its levels are
                matched, whether it resizes with Pillow or with torchvision.

        Raises:
            ValueError: For another kind of processor, or a setting that is not known.
        """
        if isinstance(processor, str | os.PathLike):
            library: Any = importlib.import_module("transformers")
            processor = library.AutoImageProcessor.from_pretrained(
                os.fspath(processor), trust_remote_code=False, local_files_only=True
            )
        processor = getattr(processor, "image_processor", processor)
        name = type(processor).__name__
        kind, _, suffix = name.partition("ImageProcessor")
        if kind not in _KINDS or not type(processor).__module__.startswith("transformers."):
            raise ValueError(f"processor is a {name}; the known kinds are {', '.join(_KINDS)}")
        backend = getattr(processor, "backend", "torchvision" if suffix == "Fast" else "pil")
        return cls(kind, processor.to_dict(), backend == "torchvision")

    def __call__(
        self, images: Any, *, return_tensors: str | None = None, decode: str = "exact"
    ) -> dict[str, Any]:
        """Return "pixel_values", with DETR's "pixel_mask" or Qwen2-VL's "image_grid_thw".

        Args:
            images: One image or several. Files are turned upright, as transformers loads them.
            return_tensors: "pt" for torch tensors; "np" or None for NumPy arrays.
            decode: As for `preprocess`.
        """
        if return_tensors not in {None, "np", "pt"}:
            raise ValueError(f"return_tensors is {return_tensors!r}; it must be 'pt' or 'np'")
        is_one = _pil.is_pil(images) or is_encoded(images) or getattr(images, "ndim", 4) < 4
        items, errors = opened([images] if is_one else list(images), upright=True)
        raise_first(errors)
        items = [self._as_hwc(x) for x in items]
        if not items:
            raise ValueError("images is empty; there must be at least one")
        sizes = [size_of(item) for item in items]
        if self._settings.get("do_resize"):
            sizes = [self._resized(size) for size in sizes]
        make = self._patches if self._kind == "Qwen2VL" else self._batch
        result = make(items, sizes, self._options() | {"decode": decode})
        if return_tensors != "pt":
            return result
        torch = importlib.import_module("torch")
        return {name: torch.from_numpy(values) for name, values in result.items()}

    def _as_hwc(self, image: Any) -> Any:
        if _pil.is_pil(image) or is_encoded(image):
            return image
        image = np.asarray(image)
        stated = self._settings.get("input_data_format")
        is_chw = stated == "channels_first" if stated else image.shape[0] in {1, 3}
        return image.transpose(1, 2, 0) if is_chw and image.ndim == 3 else image

    def _options(self) -> dict[str, Any]:
        own = self._settings
        # The value of level 255 before it is normalised.
        white = 255 * (own["rescale_factor"] if own.get("do_rescale") else 1)
        mean, std = (own["image_mean"], own["image_std"]) if own.get("do_normalize") else (0, 1)
        return {
            "mean": np.divide(mean, white).tolist(),
            "std": np.divide(std, white).tolist(),
            "filter": _pil.FILTERS[own["resample"]],
            "like": self._like,
            "mode": "RGB",
        }

    def _resized(self, size: Size) -> Size:
        wanted = {name: side for name, side in dict(self._settings["size"]).items() if side}
        if self._kind == "Qwen2VL":
            unit = self._settings["patch_size"] * self._settings["merge_size"]
            return _in_whole_units(size, unit, wanted["shortest_edge"], wanted["longest_edge"])
        if wanted.keys() == {"height", "width"}:
            return wanted["height"], wanted["width"]
        if wanted.keys() == {"max_height", "max_width"}:
            scale = min(wanted["max_height"] / size[0], wanted["max_width"] / size[1])
            return int(size[0] * scale), int(size[1] * scale)
        if wanted.keys() - {"longest_edge"} == {"shortest_edge"}:
            return _by_edges(size, wanted["shortest_edge"], wanted.get("longest_edge", math.inf))
        raise ValueError(f"the processor's setting size={wanted} is not known")

    def _batch(self, items: list[Any], sizes: list[Size], options: Any) -> dict[str, Any]:
        own = self._settings
        if own.get("do_center_crop") and self._kind != "Detr":
            crop = own["crop_size"]["height"], own["crop_size"]["width"]
            corners = [tuple(map(self._centred, size, crop)) for size in sizes]
            batch = preprocess(items, sizes, crop=crop, corners=corners, **options)
            if own.get("do_pad") and (canvas := self._padded([crop])) != crop:
                margins = [(0, 0), (0, 0), (0, canvas[0] - crop[0]), (0, canvas[1] - crop[1])]
                batch = np.pad(batch, margins)
            return {"pixel_values": batch}
        if not own.get("do_pad"):
            return {"pixel_values": preprocess(items, sizes, **options)}
        canvas = self._padded(sizes)
        batch = preprocess(items, sizes, crop=canvas, corners=[(0, 0)] * len(items), **options)
        mask = np.zeros((len(items), *canvas), np.int64)
        for pixels, covered, (height, width) in zip(batch, mask, sizes, strict=True):
            pixels[:, height:] = pixels[:, :height, width:] = 0
            covered[:height, :width] = 1
        return {"pixel_values": batch} | ({"pixel_mask": mask} if self._kind == "Detr" else {})

    def _centred(self, side: int, crop: int) -> int:
        # Around a smaller picture, the two back ends put the odd pixel on different sides.
        return (side - crop) // 2 if self._like == "torchvision" else int((side - crop) / 2)

    def _padded(self, sizes: Sequence[Size]) -> Size:
        height, width = map(max, zip(*sizes, strict=True))
        stated = self._settings.get("pad_size") or {"height": height, "width": width}
        if stated["height"] < height or stated["width"] < width:
            raise ValueError(f"pad_size is {stated}, but the images need {(height, width)}")
        return stated["height"], stated["width"]

    def _patches(self, items: list[Any], sizes: list[Size], options: Any) -> dict[str, Any]:
        """A row is a patch, with its frame repeated. Patches that get merged are neighbours."""
        names = ("patch_size", "merge_size", "temporal_patch_size")
        side, merged, frames = (self._settings[name] for name in names)
        grids = np.array([(1, height // side, width // side) for height, width in sizes], np.int64)
        ends = np.cumsum(grids.prod(axis=1))
        rows = np.empty((ends[-1], 3 * frames * side * side), np.float32)

        def cut(item: Any, size: Size, own: NDArray[Any]) -> None:
            blocks = (size[0] // (side * merged), size[1] // (side * merged))
            pixels = preprocess([item], size, **options)
            patches = pixels.reshape(3, blocks[0], merged, side, blocks[1], merged, side)
            target = own.reshape(*blocks, merged, merged, 3, frames, side, side)
            target[...] = patches.transpose(1, 4, 2, 5, 0, 3, 6)[..., None, :, :]

        with ThreadPoolExecutor(get_num_threads()) as pool:
            list(pool.map(cut, items, sizes, np.split(rows, ends[:-1])))
        return {"pixel_values": rows, "image_grid_thw": grids}


def _by_edges(size: Size, shortest: int, longest: float) -> Size:
    short, long = sorted(size)
    exact = longest * short / long if long / short * shortest > longest else shortest
    sides = (short, long) if round(exact) == short else (round(exact), int(exact * long / short))
    return sides if size[0] <= size[1] else sides[::-1]


def _in_whole_units(size: Size, unit: int, least_pixels: int, most_pixels: int) -> Size:
    if max(size) / min(size) > 200:
        raise ValueError(f"an image has size {size}; one side may be 200 times the other at most")
    units = [round(side / unit) for side in size]
    pixels = units[0] * units[1] * unit**2
    if pixels > most_pixels:
        divisor = math.sqrt(size[0] * size[1] / most_pixels)
        units = [max(math.floor(side / divisor / unit), 1) for side in size]
    elif pixels < least_pixels:
        factor = math.sqrt(least_pixels / (size[0] * size[1]))
        units = [math.ceil(side * factor / unit) for side in size]
    return units[0] * unit, units[1] * unit
