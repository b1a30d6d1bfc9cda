"""Stages for Ray Data, on a column of pictures. They need the extra `ray`.

Each function returns a new dataset, in which other columns are as they were. All take:

    column: That of the pictures, as arrays of shape (H, W) or (H, W, C), as paths or as the bytes
        of files; "image" by default. For `resize` and `upscale`, a file is turned upright, and
        keeps its channels and its depth.
    out_column: That of the results; by default they replace the pictures.
    num_cpus: Of each worker, which runs that many threads; 1 by default.
    workers: How many; by default the pool grows with the cluster.
    batch_size: The pictures that a worker takes at once; 16 by default.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import bandloom as bl
from bandloom import _native
from bandloom._image_files import is_encoded

try:
    import ray
    import ray.data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "bandloom.ray needs Ray Data: pip install 'ray[data]'", name=error.name
    ) from error

__all__ = ["preprocess", "resize", "upscale"]

_Transform = Callable[[Sequence[Any]], Any]


class _Worker:
    """Made once in each worker's process, so a model in `transform` is loaded once there."""

    def __init__(self, transform: _Transform, column: str, out_column: str) -> None:
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        bl.set_num_threads(max(1, int(cpus)))
        self._transform, self._column, self._out_column = transform, column, out_column

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        if self._column not in batch:
            raise ValueError(f"column is {self._column!r}, but the dataset has {list(batch)}")
        return {**batch, self._out_column: self._transform(list(batch[self._column]))}


def _each(function: Callable[..., Any], images: Sequence[Any], **options: Any) -> list[Any]:
    decoded = (bl.read_image(x, None, upright=True) if is_encoded(x) else x for x in images)
    return [function(image, **options) for image in decoded]


def _stage(
    dataset: Any,
    function: Callable[..., Any],
    *,
    column: str = "image",
    out_column: str | None = None,
    num_cpus: float = 1,
    workers: int | None = None,
    batch_size: int = 16,
    **options: Any,
) -> Any:
    return dataset.map_batches(
        _Worker,
        fn_constructor_args=(partial(function, **options), column, out_column or column),
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=num_cpus,
        batch_size=batch_size,
        batch_format="numpy",
        zero_copy_batch=True,
    )


def resize(dataset: Any, size: Sequence[int], **options: Any) -> Any:
    """Apply `bandloom.resize_image`, with its options."""
    return _stage(dataset, partial(_each, bl.resize_image), size=size, **options)


def preprocess(dataset: Any, size: int | Sequence[int], **options: Any) -> Any:
    """Apply `bandloom.preprocess`, with its options."""
    if options.get("on_error") or options.get("labels") is not None:
        raise ValueError("a stage gives one result for each row, so it takes no on_error or labels")
    return _stage(dataset, bl.preprocess, size=size, **options)


def upscale(dataset: Any, scale: float | None = None, *, model: Any = None, **options: Any) -> Any:
    """Apply `bandloom.upscale`, with its options. A model's file is read here, and sent along."""
    is_name = isinstance(model, str) and _native.Upscaler.is_built_in(model)
    if isinstance(model, str | os.PathLike) and not is_name:
        model = bl.Model(model, options.pop("precision", None) or "f32")
    return _stage(dataset, partial(_each, bl.upscale), scale=scale, model=model, **options)
