"""Super-resolution of pictures in arrays."""

import functools
import os
from collections.abc import Sequence
from typing import Any, TypeVar

from bandloom import _native
from bandloom._devices import cuda_index
from bandloom._model import Model, Path

Array = TypeVar("Array")


@functools.lru_cache(maxsize=4)
def _of_model(model: Model, bgr: bool, max_value: float) -> _native.Upscaler:
    return _native.make_upscaler(model._model, bgr, max_value)


@functools.lru_cache(maxsize=4)
def _loaded(path: str, precision: str, _version: tuple[int, ...]) -> Model:
    return Model(path, precision)


def _of_file(path: Path, precision: str) -> Model:
    try:
        status = os.stat(path)
    except FileNotFoundError as error:
        error.strerror = "No such model file, and the built-in models are x2, x3, x4 and fast"
        raise
    version = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    return _loaded(os.fspath(path), precision, version)


def upscale(
    image: Array,
    scale: float | None = None,
    *,
    size: Sequence[int] | None = None,
    restore: float | str | None = None,
    model: Model | Path | None = None,
    precision: str | None = None,
    denoise: float = 0.0,
    edge: str = "none",
    bgr: bool = False,
    max_value: float = 1.0,
    device: object = None,
    out: Array | None = None,
) -> Array:
    """Enlarge a picture of shape (H, W) or (H, W, C) with a neural network.

    Args:
        image: Grey, grey and alpha, RGB or RGBA. Integers run from 0 to their type's maximum.
            Floats run from 0 to 1, and the result may overshoot that a little.
        scale: Any factor. By default it is the model's own, and 2 without a model.
        size: The result's (height, width), in place of `scale`.
        restore: How much compression, noise and blur to remove, from 0 to 1. "auto" takes
            `restore_strength(image)`, and None is 0. With a scale of 1, that is all that is done.
        model: "x2", "x3", "x4" or "fast", which are built in; the path of an ONNX file; or a
            `Model`. By default it is the smallest of the first three that reaches `scale`.
        precision: "f32", "f16", "bf16" or "int8". By default, a built-in model runs uint8 pictures
            in int8 where the CPU is fast at that, a file runs as it is, and a GPU runs f16.
        denoise: The sigma, in input pixels, of a Gaussian blur before the model.
        edge: "reflect" or "replicate" pads the borders, which some models need.
        bgr: Your model takes blue first. `image` is still RGB.
        max_value: Your model's value of white, such as 255.
        device: "cpu" or "cuda", for a picture on the host. By default it is that of a `Model`, or
            else the CPU. A picture that is on a GPU is enlarged there.
        out: An array of the result's shape and type to write to.
    """
    chosen: Any = model
    index = getattr(model, "_cuda_index", None) if device is None else cuda_index(device)
    if model is None or (isinstance(model, str) and _native.Upscaler.is_built_in(model)):
        if bgr or max_value != 1:
            raise ValueError("bgr and max_value describe a model of your own, and none was given")
    elif isinstance(model, Model):
        if precision not in (None, model.precision):
            raise ValueError(f"precision is {precision!r}, but the model's is {model.precision!r}")
        chosen = _of_model(model, bgr, max_value)
    elif isinstance(model, str | os.PathLike):
        usual = "f16" if index is not None or _native.goes_to_gpu(image) else "f32"
        chosen = _of_model(_of_file(model, precision or usual), bgr, max_value)
    else:
        raise TypeError(f"model is a {type(model).__name__}; it must be a name, a path or a Model")
    result: Array = _native.upscale(
        image, scale, chosen, precision, denoise, edge, size, restore, index, out
    )
    return result


def restore_strength(image: Any) -> float:
    """Return the `restore` that suits a picture, which is 0 for a clean one.

    It goes by the grid that JPEG has left in the pixels, and by their noise.
    """
    return _native.restore_strength(image)
