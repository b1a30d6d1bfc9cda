"""The choice of a back end for arrays on the host."""

from collections.abc import Iterator
from contextlib import contextmanager

_NAMES = ("cpu", "cuda", "cuda-emulator", "ascend", "ascend-simulator")


def available_backends() -> tuple[str, ...]:
    """Return the names that `backend` takes in this build."""
    return ("cpu",)


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run host arrays through this back end's planner and kernels, inside the block.

    It never falls back to the CPU: a back end that this build lacks raises a RuntimeError.
    """
    if name not in _NAMES:
        raise ValueError(f"name is {name!r}; it must be one of {_NAMES}")
    if name not in available_backends():
        raise RuntimeError(f"this build has no {name!r} back end, only {available_backends()}")
    yield
