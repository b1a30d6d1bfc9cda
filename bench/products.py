"""The suites of matmul and convolution. Every product ends in LeakyReLU."""

import random
import resource
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F

import bandloom as bl
from bench import limits
from bench.cases import random_tensor
from bench.operands import as_numpy, checked, copies_beyond_cache, is_close, operands, out_dtype_of
from bench.peers import Way
from bench.product_peers import KINDS, conv_ways, copies_of, matmul_ways
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import Call, race


@dataclass(frozen=True)
class Matmul:
    name: str
    m: int
    n: int
    k: int


@dataclass(frozen=True)
class Conv:
    name: str
    inputs: int
    outputs: int
    side: int
    kernel: int = 3
    stride: int = 1
    groups: int = 1


MATMULS = [
    Matmul("G1", 1024, 1024, 1024),
    Matmul("G2", 8192, 1024, 64),
    Matmul("G3", 16, 4096, 4096),
    Matmul("G4", 1, 11008, 4096),
    Matmul("G5", 197, 3072, 768),
    Matmul("G6", 64, 64, 64),
    Matmul("G7", 4096, 4096, 4096),
]
CONVS = [
    Conv("C1", 64, 64, 256),
    Conv("C2", 3, 64, 256),
    Conv("C3", 1, 64, 256, kernel=5),
    Conv("C4", 64, 3, 256),
    Conv("C5", 32, 32, 256),
    Conv("C6", 256, 256, 28),
    Conv("C7", 64, 128, 112, stride=2),
    Conv("C8", 256, 64, 56, kernel=1),
    Conv("C9", 96, 96, 112, groups=96),
]


def _memory(a: Any, b: Any, out: torch.Tensor) -> str:
    """Beyond the operands and the result. A separate pass adds an array, unless it is in place."""
    plan = bl.explain_matmul(a, b, out_dtype=out.dtype)
    workspace = int(plan.split("workspace: ")[1].split()[0])
    return f"KiB {workspace >> 10} fused, {(workspace + out.nbytes) >> 10} separate"


def _matmul_row(case: Matmul, dtype: torch.dtype, threads: int) -> Row:
    a, b = operands((case.m, case.k), (case.k, case.n), dtype)
    out = random_tensor((case.m, case.n), out_dtype_of(dtype))
    weights = copies_of(b, copies_beyond_cache(b.nbytes))
    packed, plain = cycle([bl.PackedMatrix(w) for w in weights]), cycle(weights)
    # torch's arrays take longer to inspect than a tiny product takes.
    left, result = as_numpy(a), as_numpy(out)

    def separate() -> torch.Tensor:
        bl.matmul(left, next(packed), out_dtype=out.dtype, out=result)
        return F.leaky_relu_(out)

    ways = [
        Way(
            "bandloom",
            lambda: bl.matmul(left, next(packed), activation="leaky_relu", out=result),
            lambda _: out,
        ),
        Way(
            "unpacked",
            lambda: bl.matmul(left, next(plain), activation="leaky_relu", out=result),
            lambda _: out,
        ),
        Way("separate", separate),
        *matmul_ways(a, weights, out, threads),
    ]
    calls = checked(ways, out, F.leaky_relu(a[-16:].double() @ b.double()), dtype)
    calls["peak"] = partial(limits.peak, KINDS.index(dtype), case.m * case.n * case.k, threads)
    if case.m == 1:
        calls["floor"] = lambda: limits.read(next(plain), threads)
    description = f"{case.m} x {case.n} x {case.k}, {_memory(left, next(packed), out)}"
    return Row(case.name, description, race(calls))


def matmuls(dtype: torch.dtype, settings: Settings) -> Iterator[Row]:
    for case in MATMULS:
        if settings.wants(case.name):
            yield _matmul_row(case, dtype, settings.threads)


def _conv_row(case: Conv, dtype: torch.dtype, threads: int) -> Row:
    shape = (case.outputs, case.inputs // case.groups, case.kernel, case.kernel)
    x, weight = operands((1, case.inputs, case.side, case.side), shape, dtype, channels_last=True)
    options = (None, case.stride, case.kernel // 2, 1, case.groups)
    golden = F.leaky_relu(F.conv2d(x.float(), weight.float(), *options))
    out = random_tensor(golden.shape, out_dtype_of(dtype), channels_last=True)
    planar_x, planar_out = copies_of(x, 1)[0], random_tensor(golden.shape, out.dtype)
    ours = partial(bl.conv2d, activation="leaky_relu")
    packed = bl.PackedConv(weight)
    ways = [
        Way("bandloom", partial(ours, x, packed, *options, out=out)),
        Way("planar", partial(ours, planar_x, packed, *options, out=planar_out)),
        Way("direct", partial(ours, x, packed, *options, out=out, winograd=False)),
        *conv_ways(x, weight, case.stride, out),
    ]
    calls = checked(ways, out, golden.double(), dtype)
    calls["peak"] = partial(
        limits.peak, KINDS.index(dtype), out.numel() * weight[0].numel(), threads
    )
    description = f"{case.inputs} > {case.outputs} at {case.side}, {case.kernel}x{case.kernel}"
    description += f" stride {case.stride}" * (case.stride > 1) + " depthwise" * (case.groups > 1)
    return Row(case.name, description, race(calls))


def convs(dtype: torch.dtype, settings: Settings) -> Iterator[Row]:
    for case in CONVS:
        if settings.wants(case.name):
            yield _conv_row(case, dtype, settings.threads)


def random_products(settings: Settings) -> Iterator[Row]:
    """In f32, of 10 million to 4 billion multiply-adds."""
    draw = random.Random(settings.seed)

    def size(least: float, most: float) -> int:
        return round(2 ** draw.uniform(least, most))

    count = 0
    while count < settings.random_count:
        matmul = Matmul(f"X{count + 1}", size(0, 12), size(3, 12), size(4, 12))
        conv = Conv(matmul.name, size(0, 9), size(0, 9), size(3, 8.5), draw.choice([1, 3, 3, 5]))
        conv = replace(conv, stride=draw.choice([1, 1, 1, 2]))
        work = matmul.m * matmul.n * matmul.k
        if count % 2:
            work = conv.inputs * conv.outputs * (conv.side * conv.kernel // conv.stride) ** 2
        if 1e7 < work < 4e9:
            if settings.wants(matmul.name) and count % 2:
                yield _conv_row(conv, torch.float32, settings.threads)
            elif settings.wants(matmul.name):
                yield _matmul_row(matmul, torch.float32, settings.threads)
            count += 1


def largest(settings: Settings) -> Iterator[Row]:
    """10240 cubed in f16, checked on sampled entries, and the memory that it takes besides."""
    side = 10240
    a, b = operands((side, side), (side, side), torch.float16)
    out = random_tensor((side, side), torch.float16)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    calls: dict[str, Call] = {
        "bandloom": partial(bl.matmul, a, b, activation="leaky_relu", out=out),
        "peak": partial(limits.peak, 0, side**3, settings.threads),
    }
    times = race(calls, rounds=1)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    rows, columns = torch.randint(side, (2, 64))
    golden = F.leaky_relu(a[rows].double() @ b[:, columns].double())
    require(is_close(out[rows][:, columns], golden, torch.float16), "G8")
    yield Row("G8", f"{side} cubed, {grown:.0f} MiB beyond the operands", times)
