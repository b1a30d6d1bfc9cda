"""The products and the upscalers on a GPU."""

import os
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

import bandloom as bl
from bench.gpu.cases import BF16, F16, F32, GpuCase, NewTensor, Work, short, smaller
from bench.gpu.networks import network


def _matmul(name: str, sides: tuple[int, int, int], dtype: torch.dtype) -> GpuCase:
    def make(new: NewTensor, divisor: int) -> Work:
        m, n, k = smaller(sides, divisor**2)
        return Work(
            [new((m, k), dtype), new((k, n), dtype), new((n,), dtype)],
            lambda a, b, bias: bl.matmul(a, b, bias=bias, activation="leaky_relu"),
            lambda a, b, bias: F.leaky_relu_(torch.addmm(bias, a, b)),
            {F32: 1e-4, F16: 4e-3, BF16: 0.03}[dtype],
            flops=2.0 * m * n * k,
            peer_name="cuBLAS and a pass",
        )

    description = f"matmul {'x'.join(map(str, sides))} {short(dtype)} leaky_relu"
    return GpuCase(name, description, make, {"peer": 1.3 if sides[2] <= 256 else 0.95})


def _sparse(name: str, tokens: int, zeros: float | str, target: float) -> GpuCase:
    """The weight is several times an L2 cache, as a model's weights are together."""
    sides = (16384, 12288)

    def make(new: NewTensor, divisor: int) -> Work:
        rows, depth = smaller(sides, divisor**2)
        weight, keys = new((rows, depth), F16), new((rows, depth), F32)
        if isinstance(zeros, str):
            dropped = keys.view(-1, 4).topk(2).indices
            weight.view(-1, 4).scatter_(1, dropped, 0)
        else:
            weight[keys < 2 * zeros - 1] = 0
        matrix = bl.SparseMatrix(weight.cpu())
        return Work(
            [new((tokens, depth), F16)],
            lambda x: bl.spmm(matrix, x.T).T,
            lambda x: F.linear(x, weight),
            4e-3,
            read_bytes=matrix.nbytes,
            peer_name="dense cuBLAS",
        )

    pattern = zeros if isinstance(zeros, str) else f"{zeros:.0%} zeros"
    description = f"spmm {sides[0]}x{sides[1]} f16, {pattern}, N = {tokens}"
    return GpuCase(name, description, make, {"peer": target}, is_compiled=False)


def _convolution(name: str, channels: int) -> GpuCase:
    def make(new: NewTensor, divisor: int) -> Work:
        height, width = smaller((1080, 1920), divisor * min(divisor, 4))
        x, weight = new((1, height, width, channels), F16), new((channels, 3, 3, channels), F16)
        return Work(
            [x.movedim(-1, 1), weight.movedim(-1, 1), new((channels,), F16)],
            lambda x, weight, bias: bl.conv2d(x, weight, bias, padding=1, activation="leaky_relu"),
            lambda x, weight, bias: F.leaky_relu_(F.conv2d(x, weight, bias, padding=1)),
            4e-3,
            flops=2.0 * height * width * weight.numel(),
            peer_name="cuDNN and a pass",
        )

    return GpuCase(name, f"conv 3x3, {channels} channels, 1080x1920 f16 nhwc leaky_relu", make)


def _upscaler(name: str, kind: str, sides: tuple[int, int]) -> GpuCase:
    """The peer is spared the conversions from and to f32 that the model's file asks for."""

    def make(new: NewTensor, divisor: int) -> Work:
        x = new((1, 3, *smaller(sides, divisor * min(divisor, 4))), F32)
        model = bl.Model(Path(os.environ["GPU_KIT"], f"{kind}.onnx"), device="cuda")
        module = network(kind).to(x.device, F16).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        halves: Tensor = x.half().contiguous(memory_format=torch.channels_last)
        weights = sum(weight.numel() for weight in module.parameters())
        return Work(
            [x, halves],
            lambda x, _: model(x),
            lambda _, halves: module(halves),
            0.02,
            read_bytes=x.nbytes,
            flops=2.0 * weights * x[0, 0].numel(),
            peer_name="torch with cuDNN",
        )

    return GpuCase(name, f"{kind} on {sides[0]}x{sides[1]} f16", make, {"peer": 2.0})


MATMULS = [
    _matmul("M1", (262144, 256, 64), F16),
    _matmul("M2", (65536, 1024, 256), BF16),
    _matmul("M3", (4096, 4096, 4096), BF16),
    _matmul("M4", (10240, 10240, 10240), F16),
    _matmul("M5", (65536, 512, 128), F32),
]
CONVOLUTIONS = [_convolution("C1", 32), _convolution("C2", 64)]
SPARSE = [
    _sparse("W1", 8, 0.5, 1.3),
    _sparse("W2", 8, 0.7, 1.6),
    _sparse("W3", 1, 0.7, 1.6),
    _sparse("W4", 16, 0.9, 2.0),
    _sparse("W5", 1, 0.98, 2.0),
    _sparse("W6", 8, "2:4", 1.3),
]
UPSCALERS = [
    _upscaler("U1", "espcn_x3", (720, 1280)),
    _upscaler("U2", "compact_x4", (540, 960)),
    _upscaler("U3", "residual_x2", (1080, 1920)),
]
