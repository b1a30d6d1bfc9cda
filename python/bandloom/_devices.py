"""What the bindings need to know of each library's arrays on a GPU."""

import importlib.util
import math
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandloom import _native

_LIBRARY = "libbandloom_cuda.so"
# Streams, as DLPack numbers them.
_UNORDERED = -1
_LEGACY = 1
# Its types of device: CUDA's own memory, and managed memory.
_ON_GPU = (2, 13)


def library_path() -> bytes:
    """The kernels of the package bandloom-cuda, or else a name for the system's loader."""
    spec = importlib.util.find_spec("bandloom_cuda")
    folders = spec.submodule_search_locations if spec else None
    return os.fsencode(os.path.join(next(iter(folders or ()), ""), _LIBRARY))


def cuda_index(device: object) -> int | None:
    """The number of the GPU that a name such as "cuda:1" means, and None for "cpu"."""
    named = re.fullmatch(r"cpu|cuda(?::([0-9]{1,4}))?", str(device))
    if named is None:
        raise ValueError(f"device is {device!r}; it must be cpu, cuda, or such as cuda:1")
    return None if named[0] == "cpu" else int(named[1] or 0)


def export(array: Any) -> tuple[object, bool] | None:
    """For an array on a GPU, its DLPack capsule and whether it is CuPy's."""
    if not hasattr(array, "__dlpack_device__") or array.__dlpack_device__()[0] not in _ON_GPU:
        return None
    cupy = sys.modules.get("cupy")
    is_cupy = cupy is not None and isinstance(array, cupy.ndarray)
    # CuPy's current stream is the one that we launch on.
    stream = _UNORDERED if is_cupy else _LEGACY
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0)), is_cupy
    except TypeError:  # DLPack's protocol for a producer from before its versions
        return array.__dlpack__(stream=stream), is_cupy


def torch_stream(device: int) -> int:
    stream: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(device)
    return stream


def cupy_stream(device: int) -> int:
    stream: int = sys.modules["cupy"].cuda.get_current_stream(device).ptr
    return stream


def new_cupy(device: int, shape: Sequence[int], byte_strides: Sequence[int], dtype: str) -> Any:
    cupy = sys.modules["cupy"]
    element = np.dtype(
        importlib.import_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    )
    with cupy.cuda.Device(device):
        memory = cupy.cuda.alloc(math.prod(shape) * element.itemsize)
        return cupy.ndarray(tuple(shape), element, memory, tuple(byte_strides))


class DeviceArray:
    """A result on a GPU, for an input of neither torch nor CuPy. Any `from_dlpack` takes it."""

    def __init__(self, exporter: Any, shape: Sequence[int]) -> None:
        self._exporter = exporter
        self.shape = tuple(shape)

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = self._exporter.__dlpack_device__()
        return device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this array is exported only as it is, on its own device")
        if stream is not None and stream not in (_UNORDERED, _LEGACY):
            _native.order_after_our_work(self.__dlpack_device__()[1], stream)
        return self._exporter.__dlpack__(max_version=max_version)
