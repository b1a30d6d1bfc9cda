"""oneDNN, MKL, OpenBLAS and ncnn on a product with a bias and LeakyReLU, each at its best."""

import ctypes
import sys
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ncnn
import numpy as np
import scipy_openblas32
import torch
import torch.nn.functional as F

import bandloom as bl
from bench.cases import Conv, empty_tensor, random_tensor
from bench.model_peers import float_ncnn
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
    name: str,
    gemm: Any,
    a: torch.Tensor,
    weights: Sequence[torch.Tensor],
    bias: torch.Tensor | None,
    out: torch.Tensor,
) -> Way:
    """It adds to a copy of the bias, and the activation is a pass of its own.

    `weights` are flat if MKL has packed them.
    """
    (m, k), n = a.shape, out.shape[1]
    sums = out if out.dtype == torch.float32 else random_tensor(out.shape)
    packed = weights[0].ndim == 1
    order, stride = (_AS_IS, k) if a.is_contiguous() else (_TRANSPOSED, m)
    head = (
        (_ROW_MAJOR, order, _PACKED, m, n, k)
        if packed
        else (_ROW_MAJOR, order, _AS_IS, m, n, k, _ONE)
    )
    keeps = _ZERO if bias is None else _ONE
    calls = cycle(
        [(b, (*head, address(a), stride, address(b), n, keeps, address(sums), n)) for b in weights]
    )

    def run() -> torch.Tensor:
        if bias is not None:
            sums.copy_(bias)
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
    a: torch.Tensor,
    weights: Sequence[torch.Tensor],
    out: torch.Tensor,
    threads: int,
    bias: torch.Tensor | None = None,
) -> Iterator[Way]:
    """Each call takes the next of `weights`, which are copies of one matrix."""
    sizes = (*out.shape, a.shape[1], len(weights), not a.is_contiguous())
    offsets = torch.zeros(out.shape[1]) if bias is None else bias
    yield from _onednn_way("onednn", _onednn.onednn_matmul, sizes, (a, weights[0], offsets, out))
    mkl.MKL_Set_Num_Threads(threads)
    _openblas.scipy_openblas_set_num_threads(threads)
    if a.dtype == torch.float32:
        yield _blas_way("openblas", _openblas.scipy_cblas_sgemm, a, weights, bias, out)
        yield _blas_way("mkl", mkl.cblas_sgemm, a, weights, bias, out)
        # MKL reserves megabytes for each packed matrix, however small.
        packed = [_packed_by_mkl(len(a), b) for b in weights[:64]]
        yield _blas_way("mkl/packed", mkl.cblas_sgemm_compute, a, packed, bias, out)
    if a.dtype == torch.bfloat16:
        yield _blas_way("mkl", mkl.cblas_gemm_bf16bf16f32, a, weights, bias, out)


def _ncnn_way(
    case: Conv, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, threads: int
) -> Way:
    """With channels last it keeps its own packed layout, and converts for free."""
    kind = "ConvolutionDepthWise" if case.groups > 1 else "Convolution"
    settings = (
        f"0={case.outputs} 1={case.kernel} 3={case.stride} 4={case.kernel // 2} 5=1 "
        f"6={weight.numel()} 7={case.groups} 9=2 -23310=1,0.01"
    )
    net, pools = float_ncnn(threads), [ncnn.PoolAllocator(), ncnn.PoolAllocator()]
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    with TemporaryDirectory() as folder:
        param, model = Path(folder, "conv.param"), Path(folder, "conv.bin")
        param.write_text(f"7767517\n2 2\nInput x 0 1 x\n{kind} conv 1 1 x y {settings}\n")
        model.write_bytes(bytes(4) + weight.numpy().tobytes() + bias.numpy().tobytes())
        net.load_param(str(param))
        net.load_model(str(model))
    planes = x[0].contiguous().numpy()
    picture = ncnn.Mat(planes).clone()
    if case.channels_last:
        widths = (16, 8, 4, 1) if "avx512" in bl.info()["isas"] else (8, 4, 1)
        picture = ncnn.convert_packing(picture, next(n for n in widths if case.inputs % n == 0))
    held = {"net": net, "picture": picture, "result": None}

    def run() -> None:
        held["result"] = None
        with held["net"].create_extractor() as extractor:
            extractor.input("x", held["picture"])
            held["result"] = extractor.extract("y", int(case.channels_last))[1]

    def as_tensor(_: None) -> torch.Tensor:
        return torch.from_numpy(np.array(ncnn.convert_packing(held["result"], 1)))[None]

    # What came from the pools must go before them.
    weakref.finalize(run, lambda kept=pools: held.clear())  # type: ignore[misc]
    return Way("ncnn", run, as_tensor)


def conv_ways(
    case: Conv,
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    out: torch.Tensor,
    threads: int,
) -> Iterator[Way]:
    """With channels last, oneDNN may also keep its own layout, and converts for free."""
    sizes = (case.inputs, case.outputs, case.side, case.kernel, case.stride, case.groups)
    layouts = {"onednn": 0, "onednn/blocked": 1} if case.channels_last else {"onednn": 2}
    for name, layout in layouts.items():
        yield from _onednn_way(name, _onednn.onednn_conv, (*sizes, layout), (x, weight, bias, out))
    if case.dtype == torch.float32:
        yield _ncnn_way(case, x, weight, bias, threads)
    if not case.channels_last:
        options = (bias.to(x.dtype), case.stride, case.kernel // 2, 1, case.groups)
        yield Way("torch", lambda: F.leaky_relu_(F.conv2d(x, weight, *options)))
