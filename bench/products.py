"""The suites of matmul and convolution. Every product has a bias, and ends in LeakyReLU."""

import resource
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F

import bandloom as bl
from bench import draws, limits
from bench.cases import CONVS, MATMULS, Conv, Matmul, random_tensor
from bench.operands import as_numpy, checked, copies_beyond_cache, is_close, operands, out_dtype_of
from bench.peers import Way
from bench.product_peers import KINDS, conv_ways, copies_of, matmul_ways
from bench.report import Dropped, Row
from bench.settings import Settings, require
from bench.timing import QUICK, THOROUGH, Call, Pace, race


def _memory(a: Any, b: Any, out: torch.Tensor) -> str:
    """Beyond the operands and the result. A separate pass adds an array, unless it is in place."""
    plan = bl.explain_matmul(a, b, out_dtype=out.dtype)
    workspace = int(plan.split("workspace: ")[1].split()[0])
    return f"KiB {workspace >> 10} fused, {(workspace + out.nbytes) >> 10} separate"


def bias_for(outputs: int) -> torch.Tensor:
    """The same each time, and exact in every type."""
    return torch.arange(outputs) % 5 / 4 - 0.5


def matmul_operands(case: Matmul) -> tuple[torch.Tensor, list[torch.Tensor], torch.Tensor]:
    """A, the copies of B, and the output."""
    a, b = operands((case.m, case.k), (case.k, case.n), case.dtype)
    if case.a_is_transposed:
        a = a.view(case.k, case.m).T
    weights = copies_of(b, copies_beyond_cache(b.nbytes) if case.leaves_cache else 1)
    return a, weights, random_tensor((case.m, case.n), out_dtype_of(case.dtype))


def _matmul_row(case: Matmul, threads: int, pace: Pace) -> Row:
    a, weights, out = matmul_operands(case)
    b, dtype = weights[0], case.dtype
    packed, plain = cycle([bl.PackedMatrix(w) for w in weights]), cycle(weights)
    # torch's arrays take longer to inspect than a tiny product takes.
    left, result = as_numpy(a), as_numpy(out)

    bias = bias_for(case.n)
    fused = partial(bl.matmul, bias=bias.numpy(), activation="leaky_relu", out=result)

    def separate() -> torch.Tensor:
        bl.matmul(left, next(packed), bias=bias.numpy(), out_dtype=out.dtype, out=result)
        return F.leaky_relu_(out)

    ways = [
        Way(
            "bandloom",
            lambda: fused(left, next(packed)),
            lambda _: out,
        ),
        Way(
            "unpacked",
            lambda: fused(left, next(plain)),
            lambda _: out,
        ),
        Way("separate", separate),
    ]
    ways = [*ways[: 1 if pace is QUICK else None], *matmul_ways(a, weights, out, threads, bias)]
    if dtype == torch.float16 and pace is QUICK:
        # The only peer, and far too slow for the listed cases.
        half = bias.half()
        ways.append(Way("torch", lambda: F.leaky_relu_(torch.addmm(half, a, next(plain), out=out))))
    dropped: Dropped = {}
    calls = checked(ways, out, F.leaky_relu(a[-16:].double() @ b.double() + bias), dtype, dropped)
    calls["peak"] = partial(limits.peak, KINDS.index(dtype), case.m * case.n * case.k, threads)
    if case.m == 1:
        calls["floor"] = lambda: limits.read(next(plain), threads)
    note = "" if pace is QUICK else _memory(left, next(packed), out)
    return Row(case.name, case.describe(), race(calls, pace), note=note, dropped=dropped)


def matmuls(dtype: torch.dtype, settings: Settings) -> Iterator[Row]:
    for case in MATMULS:
        if settings.wants(case.name):
            yield _matmul_row(replace(case, dtype=dtype), settings.threads, THOROUGH)


def conv_operands(case: Conv) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The input, the weight and the output."""
    shape = (case.outputs, case.inputs // case.groups, case.kernel, case.kernel)
    planes = (1, case.inputs, case.side, case.side)
    x, weight = operands(planes, shape, case.dtype, case.channels_last)
    side = (case.side - 1) // case.stride + 1
    out_dtype = out_dtype_of(case.dtype)
    return x, weight, random_tensor((1, case.outputs, side, side), out_dtype, case.channels_last)


def our_conv(case: Conv, x: Any, weight: torch.Tensor, out: Any, **options: Any) -> Way:
    arguments = (
        as_numpy(x),
        bl.PackedConv(weight),
        bias_for(case.outputs).numpy(),
        case.stride,
        case.kernel // 2,
        1,
    )
    keywords = {"activation": "leaky_relu", "out": as_numpy(out), **options}
    return Way("bandloom", partial(bl.conv2d, *arguments, case.groups, **keywords), lambda _: out)


def _conv_row(case: Conv, threads: int, pace: Pace) -> Row:
    x, weight, out = conv_operands(case)
    bias = bias_for(case.outputs)
    options = (bias, case.stride, case.kernel // 2, 1, case.groups)
    golden = F.leaky_relu(F.conv2d(x.float(), weight.float(), *options))
    ways = [our_conv(case, x, weight, out), *conv_ways(case, x, weight, bias, out, threads)]
    if pace is not QUICK:
        planar_x, planar_out = copies_of(x, 1)[0], random_tensor(golden.shape, out.dtype)
        ways += [
            replace(our_conv(case, planar_x, weight, planar_out), name="planar"),
            replace(our_conv(case, x, weight, out, winograd=False), name="direct"),
        ]
    dropped: Dropped = {}
    calls = checked(ways, out, golden.double(), case.dtype, dropped)
    products = out.numel() * weight[0].numel()
    calls["peak"] = partial(limits.peak, KINDS.index(case.dtype), products, threads)
    return Row(case.name, case.describe(), race(calls, pace), dropped=dropped)


def convs(dtype: torch.dtype, settings: Settings) -> Iterator[Row]:
    for case in CONVS:
        if settings.wants(case.name):
            yield _conv_row(replace(case, dtype=dtype), settings.threads, THOROUGH)


def random_matmuls(settings: Settings) -> Iterator[Row]:
    for case in draws.drawn(draws.matmul, settings):
        yield _matmul_row(case, settings.threads, QUICK)


def random_convs(settings: Settings) -> Iterator[Row]:
    for case in draws.drawn(draws.conv, settings):
        yield _conv_row(case, settings.threads, QUICK)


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
    times = race(calls, Pace(rounds=1))
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    rows, columns = torch.randint(side, (2, 64))
    golden = F.leaky_relu(a[rows].double() @ b[:, columns].double())
    require(is_close(out[rows][:, columns], golden, torch.float16), "G8")
    yield Row("G8", f"{side} cubed f16", times, note=f"{grown:.0f} MiB beyond the operands")
