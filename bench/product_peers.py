"""oneDNN, MKL and OpenBLAS on a product with LeakyReLU, each with its best set-up."""

import ctypes
import sys
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import scipy_openblas32
import torch
import torch.nn.functional as F

from bench.cases import Conv, empty_tensor, random_tensor
from bench.peers import Way

KINDS = [torch.float32, torch.float16, torch.bfloat16, torch.uint8]

_LIBRARIES = Path(sys.prefix) / "lib"
_onednn = ctypes.CDLL(str(_LIBRARIES / "libbandloom_bench_onednn.so"))
mkl = ctypes.CDLL(str(_LIBRARIES / "libmkl_rt.so"))
_openblas = ctypes.CDLL(str(next(Path(scipy_openblas32.get_lib_dir()).glob("libscipy_openblas*"))))
_onednn.onednn_matmul.restype = _onednn.onednn_conv.restype = ctypes.c_void_p
mkl.cblas_sgemm_pack_get_size.restype = ctypes.c_size_t

# CBLAS's constants.
_ROW_MAJOR, _AS_IS, _TRANSPOSED, _PACKED, _B_MATRIX = 101, 111, 112, 151, 162
_ONE, _ZERO = ctypes.c_float(1), ctypes.c_float(0)


def library_versions() -> dict[str, str]:
    _onednn.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
    numbers = (ctypes.c_int * 64)()
    mkl.MKL_Get_Version(numbers)
    return {
        "oneDNN": ".".join(map(str, _onednn.dnnl_version()[:3])),
        "MKL": f"{numbers[0]}.{numbers[2]}",
    }


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def copies_of(tensor: torch.Tensor, count: int) -> list[torch.Tensor]:
    return [empty_tensor(tensor.shape, tensor.dtype).copy_(tensor) for _ in range(count)]


def _onednn_way(
    name: str, create: Any, sizes: Sequence[int], tensors: Sequence[torch.Tensor]
) -> Iterator[Way]:
    kind = ctypes.c_int64(KINDS.index(tensors[0].dtype))
    layer = ctypes.c_void_p(
        create(kind, (ctypes.c_int64 * len(sizes))(*sizes), *map(address, tensors))
    )

    def fetch(_: object) -> torch.Tensor:
        _onednn.onednn_fetch(layer)
        return tensors[-1]

    if layer:
        way = Way(name, partial(_onednn.onednn_run, layer), fetch)
        weakref.finalize(way.run, _onednn.onednn_free, layer)
        yield way


def _blas_way(
    name: str, gemm: Any, a: torch.Tensor, weights: Sequence[torch.Tensor], out: torch.Tensor
) -> Way:
    """The activation is a pass of its own. `weights` are flat if MKL has packed them."""
    (m, k), n = a.shape, out.shape[1]
    sums = out if out.dtype == torch.float32 else random_tensor(out.shape)
    packed = weights[0].ndim == 1
    order, stride = (_AS_IS, k) if a.is_contiguous() else (_TRANSPOSED, m)
    head = (
        (_ROW_MAJOR, order, _PACKED, m, n, k)
        if packed
        else (_ROW_MAJOR, order, _AS_IS, m, n, k, _ONE)
    )
    calls = cycle(
        [(b, (*head, address(a), stride, address(b), n, _ZERO, address(sums), n)) for b in weights]
    )

    def run() -> torch.Tensor:
        gemm(*next(calls)[1])
        F.leaky_relu_(sums)
        return sums if sums is out else out.copy_(sums)

    return Way(name, run)


def _packed_by_mkl(m: int, b: torch.Tensor) -> torch.Tensor:
    k, n = b.shape
    packed = empty_tensor((mkl.cblas_sgemm_pack_get_size(_B_MATRIX, m, n, k),), torch.uint8)
    mkl.cblas_sgemm_pack(
        _ROW_MAJOR, _B_MATRIX, _AS_IS, m, n, k, _ONE, address(b), n, address(packed)
    )
    return packed


def matmul_ways(
    a: torch.Tensor, weights: Sequence[torch.Tensor], out: torch.Tensor, threads: int
) -> Iterator[Way]:
    """Each call takes the next of `weights`, which are copies of one matrix."""
    sizes = (*out.shape, a.shape[1], len(weights), not a.is_contiguous())
    yield from _onednn_way("onednn", _onednn.onednn_matmul, sizes, (a, weights[0], out))
    mkl.MKL_Set_Num_Threads(threads)
    _openblas.scipy_openblas_set_num_threads(threads)
    if a.dtype == torch.float32:
        yield _blas_way("openblas", _openblas.scipy_cblas_sgemm, a, weights, out)
        yield _blas_way("mkl", mkl.cblas_sgemm, a, weights, out)
        # MKL reserves megabytes for each packed matrix, however small.
        packed = [_packed_by_mkl(len(a), b) for b in weights[:64]]
        yield _blas_way("mkl/packed", mkl.cblas_sgemm_compute, a, packed, out)
    if a.dtype == torch.bfloat16:
        yield _blas_way("mkl", mkl.cblas_gemm_bf16bf16f32, a, weights, out)


def conv_ways(
    case: Conv, x: torch.Tensor, weight: torch.Tensor, out: torch.Tensor
) -> Iterator[Way]:
    """With channels last, oneDNN may also keep its own layout, and converts for free."""
    sizes = (case.inputs, case.outputs, case.side, case.kernel, case.stride, case.groups)
    layouts = {"onednn": 0, "onednn/blocked": 1} if case.channels_last else {"onednn": 2}
    for name, layout in layouts.items():
        yield from _onednn_way(name, _onednn.onednn_conv, (*sizes, layout), (x, weight, out))
    if not case.channels_last:
        options = (None, case.stride, case.kernel // 2, 1, case.groups)
        yield Way("torch", lambda: F.leaky_relu_(F.conv2d(x, weight, *options)))
