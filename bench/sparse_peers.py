"""MKL's CSR product, with the set-ups that suit it."""

import ctypes
import warnings
import weakref
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import torch

from bench.cases import random_tensor
from bench.peers import Way
from bench.product_peers import address, copies_of, mkl

# From mkl_spblas.h.
_NON_TRANSPOSE, _GENERAL, _ROW_MAJOR = 10, 20, 101
_ONE, _ZERO = ctypes.c_float(1), ctypes.c_float(0)


class _Description(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diagonal", ctypes.c_int))


_ANY_MATRIX = _Description(_GENERAL, 0, 0)


class _Handle:
    def __init__(self, csr: torch.Tensor, columns: int, optimises: bool) -> None:
        parts = (csr.crow_indices().int(), csr.col_indices().int(), csr.values())
        self._arrays = [copies_of(part.view(torch.float32), 1)[0] for part in parts]
        offsets, indices, values = self._arrays
        self.pointer = ctypes.c_void_p()
        arrays = map(address, (offsets, offsets[1:], indices, values))
        mkl.mkl_sparse_s_create_csr(ctypes.byref(self.pointer), 0, *csr.shape, *arrays)
        weakref.finalize(self, mkl.mkl_sparse_destroy, self.pointer)
        if optimises:
            head = (self.pointer, _NON_TRANSPOSE, _ANY_MATRIX)
            if columns == 1:
                mkl.mkl_sparse_set_mv_hint(*head, 10000)
            else:
                mkl.mkl_sparse_set_mm_hint(*head, _ROW_MAJOR, columns, 10000)
            mkl.mkl_sparse_optimize(self.pointer)


def _way(name: str, handles: list[_Handle], x: torch.Tensor, out: torch.Tensor) -> Way:
    n = x.shape[1]
    operands: tuple[Any, ...] = (_ROW_MAJOR, address(x), n, n, _ZERO, address(out), n)
    function = mkl.mkl_sparse_s_mm
    if n == 1:
        function, operands = mkl.mkl_sparse_s_mv, (address(x), _ZERO, address(out))
    turns = cycle(handles)

    def run() -> tuple[torch.Tensor, torch.Tensor]:
        function(_NON_TRANSPOSE, _ONE, next(turns).pointer, _ANY_MATRIX, *operands)
        return x, out  # which must live as long as their addresses are used

    return Way(name, run, lambda _: out.T)


def csr_ways(w: torch.Tensor, x: torch.Tensor, copies: int, threads: int) -> Iterator[Way]:
    """For f32 and a contiguous `x`, plainly and after MKL's own analysis of the matrix."""
    mkl.MKL_Set_Num_Threads(threads)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that torch's CSR is in beta
        csr = w.to_sparse_csr()
    out = random_tensor((len(w), x.shape[1]))
    for optimises, name in enumerate(["mkl_csr", "mkl_csr/optimised"]):
        yield _way(name, [_Handle(csr, x.shape[1], bool(optimises)) for _ in range(copies)], x, out)
