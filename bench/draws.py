"""Seeded random problems, from tiny ones to ten times the usual. Sizes are log-uniform."""

import math
import random
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from bench.cases import Case, Conv, Matmul, Shuffle, Spmm
from bench.settings import Settings

Problem = TypeVar("Problem")

_F32, _F16, _BF16, _U8 = torch.float32, torch.float16, torch.bfloat16, torch.uint8


class Draw(random.Random):
    def size(self, least: float, most: float) -> int:
        return round(math.exp(self.uniform(math.log(least), math.log(most))))

    def chance(self, share: float) -> bool:
        return self.random() < share


def drawn(make: Callable[[Draw, str], Problem | None], settings: Settings) -> Iterator[Problem]:
    """`make` returns None for a problem that is too small or too large."""
    draw = Draw(settings.seed)
    for number in range(1, settings.random_count + 1):
        while (problem := make(draw, f"X{number}")) is None:
            pass
        if settings.wants(f"X{number}"):
            yield problem


def resize(draw: Draw, name: str) -> Case | None:
    dtype = draw.choice([_F32] * 4 + [_F16, _BF16, _U8, _U8, torch.float64])
    axes = 2 if dtype == _U8 else draw.choice([1, 3] + [2] * 8)
    channels = draw.choice([1, 3, 3, 4] if dtype == _U8 else [1, 3, 3, 4, 19, 32, 64, 256])
    typical = draw.size(4, [100000, 5000, 200][axes - 1])
    sides = [max(round(typical * draw.uniform(0.6, 1.6)), 1) for _ in range(axes)]
    if draw.chance(0.25):
        whole = draw.choice([0.5, 2, 2, 4])
        size = tuple(max(int(side * whole), 1) for side in sides)
    else:
        ratio = 2 ** draw.uniform(-3.5, 2.5)
        size = tuple(max(round(side * ratio * draw.uniform(0.8, 1.25)), 1) for side in sides)
    linear = ["linear", "bilinear", "trilinear"][axes - 1]
    mode = draw.choice(["nearest", linear, linear, "bicubic" if axes == 2 else linear])
    antialias = axes == 2 and mode != "nearest" and size[0] < sides[0] and draw.chance(0.5)
    # torch, which the results are checked against, is wrong for a width of 1.
    antialias &= size[-1] > 1
    channels_last = axes > 1 and channels > 1 and draw.chance(0.85 if dtype == _U8 else 0.35)
    corners = mode != "nearest" and not antialias and dtype != _U8 and draw.chance(0.15)
    shape = (draw.choice([1, 1, 4]), channels, *sides)
    if shape[0] * channels * (math.prod(sides) + math.prod(size)) > 4e7:
        return None
    return Case(name, shape, size, mode, dtype, channels_last, corners or None, antialias)


def shuffle(draw: Draw, name: str) -> Shuffle | None:
    factor, inverse = draw.choice([2, 2, 3, 4, 8]), draw.chance(0.3)
    channels, typical = draw.choice([1, 3, 3, 4, 16, 64]), draw.size(2, 1500)
    sides = [round(typical * draw.uniform(0.6, 1.6)) * (factor if inverse else 1) for _ in "hw"]
    shape = (draw.choice([1, 1, 4]), channels * (1 if inverse else factor**2), *sides)
    dtype = draw.choice([_F32, _F32, _F16, _U8])
    problem = Shuffle(name, shape, factor, dtype, draw.chance(0.4), inverse)
    return problem if math.prod(shape) < 4e7 else None


def matmul(draw: Draw, name: str) -> Matmul | None:
    m, n, k = draw.size(1, 16384), draw.size(2, 8192), draw.size(4, 8192)
    dtype = draw.choice([_F32, _F32, _BF16, _F16, _U8])
    problem = Matmul(name, m, n, k, dtype, draw.chance(0.15), n * k > 1e5 and draw.chance(0.5))
    return problem if m * n * k < 1e10 and m * max(n, k) < 4e7 else None


def conv(draw: Draw, name: str) -> Conv | None:
    inputs, outputs = (
        draw.size(1, 512) if draw.chance(0.6) else 2 ** draw.randint(3, 9) for _ in "io"
    )
    kernel, stride = draw.choice([1, 3, 3, 3, 5, 7]), draw.choice([1, 1, 1, 2])
    groups = draw.choice([1] * 6 + [inputs, math.gcd(inputs, outputs, 4)])
    outputs = inputs if groups == inputs > 1 else outputs
    side, dtype = draw.size(4, 800), draw.choice([_F32, _F32, _BF16, _U8])
    channels_last = dtype == _U8 or draw.chance(0.7)
    work = inputs // groups * outputs * (side * kernel // stride) ** 2
    if work > 1e10 or side**2 * (inputs + outputs) > 4e7:
        return None
    return Conv(name, inputs, outputs, side, kernel, stride, groups, dtype, channels_last)


def spmm(draw: Draw, name: str) -> Spmm | None:
    rows, depth, columns = draw.size(32, 8192), draw.size(32, 8192), draw.size(1, 1024)
    zeros: float | str = "2:4" if draw.chance(0.1) else draw.randint(50, 99) / 100
    dtype, leaves_cache = draw.choice([_F32, _F16, _BF16]), rows * depth > 1e6 and draw.chance(0.5)
    problem = Spmm(name, rows, depth, columns, zeros, dtype, leaves_cache)
    return problem if rows * depth * columns < 5e9 and rows * depth < 2e7 else None
