"""The choice of a back end for arrays on the host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bandloom import _native
from bandloom._devices import cuda_index

_NAMES = ("cpu", "cuda", "cuda-emulator", "ascend", "ascend-simulator")
# A build with the tests installs this here, and `make test-ascend` the next.
EMULATOR = Path(__file__).with_name("libbandloom_cuda_emulator.so")
SIMULATOR = Path(__file__).with_name("libbandloom_ascend_simulator.so")

# Each is a GPU and an NPU, of which at most one is not None.
_chosen: list[tuple[object, object]] = [(None, None)]


def _opens(name: str) -> bool:
    try:
        if name == "cuda":
            return _native.cuda_device_count() > 0
        return _native.npu_of_library(None) is not None
    except _native.DeviceError:
        return False


def available_backends() -> tuple[str, ...]:
    """Return the names that `backend` takes in this build, on this machine."""
    present = (True, _opens("cuda"), EMULATOR.exists(), _opens("ascend"), SIMULATOR.exists())
    return tuple(name for name, is_there in zip(_NAMES, present, strict=True) if is_there)


def _choose(gpu: object, npu: object) -> None:
    _native.set_chosen_gpu(gpu)
    _native.set_chosen_npu(npu)


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Inside the block, run every thread's host arrays through this back end.

    It never falls back to the CPU: a back end that is missing raises a RuntimeError, and so does a
    call that it cannot run.
    """
    if name not in _NAMES:
        raise ValueError(f"name is {name!r}; it must be one of {_NAMES}")
    stand_in = {"cuda-emulator": EMULATOR, "ascend-simulator": SIMULATOR}.get(name)
    if stand_in and not stand_in.exists():
        raise RuntimeError(f"this build has no {name!r} back end, only {available_backends()}")
    library = os.fsencode(stand_in) if stand_in else None
    gpu = _native.gpu_of_library(library) if name.startswith("cuda") else None
    npu = _native.npu_of_library(library) if name.startswith("ascend") else None
    _chosen.append((gpu, npu))
    _choose(gpu, npu)
    try:
        yield
    finally:
        _chosen.pop()
        _choose(*_chosen[-1])


def self_test(device: object = "cuda") -> dict[str, Any]:
    """Describe a GPU. "faults" has each family of kernels, with "" where its self-test passed."""
    if (index := cuda_index(device)) is None:
        raise ValueError(
            "device is 'cpu', which has no self-test; it must be cuda, or such as cuda:1"
        )
    return _native.describe_gpu(index)
