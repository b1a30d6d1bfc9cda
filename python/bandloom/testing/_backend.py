"""The choice of a back end for arrays on the host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bandloom import _native

_NAMES = ("cpu", "cuda", "cuda-emulator", "ascend", "ascend-simulator")
# A build with the tests installs it here.
EMULATOR = Path(__file__).with_name("libbandloom_cuda_emulator.so")

_chosen: list[object] = [None]


def _has_gpu() -> bool:
    try:
        return _native.cuda_device_count() > 0
    except _native.DeviceError:
        return False


def available_backends() -> tuple[str, ...]:
    """Return the names that `backend` takes in this build, on this machine."""
    present = {"cpu": True, "cuda": _has_gpu(), "cuda-emulator": EMULATOR.exists()}
    return tuple(name for name in present if present[name])


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run host arrays through this back end's planner and kernels, on all threads, inside the block.

    It never falls back to the CPU: a back end that is missing raises a RuntimeError, and so does a
    call that it cannot run.
    """
    if name not in _NAMES:
        raise ValueError(f"name is {name!r}; it must be one of {_NAMES}")
    if name == "cpu":
        gpu = None
    elif name == "cuda":
        gpu = _native.gpu_of_library(None)
    elif name in available_backends():
        gpu = _native.gpu_of_library(os.fsencode(EMULATOR))
    else:
        raise RuntimeError(f"this build has no {name!r} back end, only {available_backends()}")
    _chosen.append(gpu)
    _native.set_chosen_gpu(gpu)
    try:
        yield
    finally:
        _chosen.pop()
        _native.set_chosen_gpu(_chosen[-1])


def self_test(device: int = 0) -> dict[str, Any]:
    """Describe a GPU. "faults" has each family of kernels, with "" where its self-test passed."""
    return _native.describe_gpu(device)
