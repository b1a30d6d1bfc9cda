"""The native helper: the memory floor, the peak, and the lower rungs of the ladder."""

import ctypes
import sys
from functools import partial
from pathlib import Path

import torch

from bench.timing import Call

_library = ctypes.CDLL(str(Path(sys.prefix) / "lib" / "libbandloom_bench.so"))
_library.bench_floor.argtypes = [ctypes.c_int64] * 7
_library.bench_floor.restype = None
_library.bench_ladder.argtypes = [ctypes.c_int64] * 5
_library.bench_ladder.restype = None
_library.bench_peak.argtypes = [ctypes.c_int64] * 3
_library.bench_peak.restype = None


def floors(x: torch.Tensor, out: torch.Tensor, threads: int) -> dict[str, Call]:
    """Ways to read all of `x` and write all of `out` with no arithmetic."""
    buffers = (x.data_ptr(), x.nbytes, out.data_ptr(), out.nbytes)
    return {
        f"floor/{piece} {stream} {workers}": partial(
            _library.bench_floor, *buffers, piece, stream, workers
        )
        for piece in (1024, 16384)
        for stream in (0, 1)
        for workers in ({1, threads} if x.nbytes + out.nbytes < 1 << 20 else {threads})
    }


def read(tensor: torch.Tensor, threads: int) -> None:
    """Read all of a dense tensor."""
    _library.bench_floor(tensor.data_ptr(), tensor.nbytes, 0, 0, 16384, 0, threads)


def peak(kind: int, count: int, threads: int) -> None:
    """Do `count` multiply-adds on registers alone."""
    _library.bench_peak(kind, count, threads)


def rung(index: int, x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    """Double the square planes of `x` by a method of native/ladder.cc."""
    _library.bench_ladder(index, x.data_ptr(), out.data_ptr(), x.shape[1], x.shape[2])
    return out
