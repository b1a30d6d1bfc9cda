"""Label maps, which go through `preprocess` as pixels whose channels are their bytes."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandloom import _native
from bandloom._image_files import image_file, is_encoded, stored_values


def read_label(label: Any, index: int, size: tuple[int, int], **reading: Any) -> NDArray[Any]:
    """Return it as (H, W). A palette gives its indices."""
    if is_encoded(label):
        label = stored_values(image_file(label, keeps_indices=True, **reading))
    array = np.asarray(label)
    if array.shape not in {size, (*size, 1), (1, *size)}:
        raise ValueError(f"label {index} has shape {array.shape}, but its image has size {size}")
    return array.reshape(size)


def place_labels(
    labels: Sequence[NDArray[Any]], boxes: list[Any], options: Mapping[str, Any], fill: float
) -> NDArray[Any]:
    dtype = np.result_type(*labels)
    filler = np.array([fill]).astype(dtype)
    if dtype.kind != "f" and filler[0] != fill:
        raise ValueError(f"label_fill is {fill}, which labels of type {dtype} cannot hold")
    pixels = [np.ascontiguousarray(label, dtype)[..., None].view(np.uint8) for label in labels]
    own = {"filter": "nearest", "mean": None, "std": None, "is_chw": False}
    own["fill"] = filler.view(np.uint8).tolist()
    batch = _native.preprocess(pixels, boxes, {**options, **own}, True, None, "uint8")[0]
    return np.asarray(batch.view(dtype)[..., 0])


def of_kind(model: Any, array: NDArray[Any]) -> Any:
    torch = sys.modules.get("torch")
    return torch.from_numpy(array) if torch and isinstance(model, torch.Tensor) else array
