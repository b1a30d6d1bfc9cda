"""Threads and instruction sets."""

from typing import Any

from bandloom import _native, _output_pool
from bandloom._tune import cache_path


def set_num_threads(n: int) -> None:
    """Set the most threads that a call may use. Small calls use fewer."""
    _native.set_num_threads(n)


def get_num_threads() -> int:
    """Return the last `set_num_threads`, else BANDLOOM_NUM_THREADS, else the usable cores.

    In a worker of torch's DataLoader, the default is one.
    """
    return _native.get_num_threads()


def set_isa(isa: str) -> None:
    """Run later calls on one of `info()["isas"]`."""
    _native.set_isa(isa)


def info() -> dict[str, Any]:
    """Describe the version, the CPU, instruction sets, threads, output pool and tuning cache."""
    return _native.info() | _output_pool.describe() | {"tuning_cache": cache_path()}
