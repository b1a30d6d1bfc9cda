"""Calls so small that their cost is in checking, planning and allocating."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F

import bandloom as bl
from bench.cases import random_tensor
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import THOROUGH, Call, race


def _cases(as_tensors: bool) -> Iterator[tuple[str, Call, str, Call]]:
    """A description, our call, and the peer's name and call. Each makes a new array."""

    def operands(*shapes: tuple[int, ...]) -> tuple[list[Any], list[Any]]:
        tensors = [random_tensor(shape, torch.float32) for shape in shapes]
        return tensors, tensors if as_tensors else [tensor.numpy() for tensor in tensors]

    _, (a, b, c) = operands((8, 16), (16, 16), (16,))
    matrix = bl.PackedMatrix(b)
    yield (
        "packed matmul 8 x 16 x 16 with a bias",
        lambda: bl.matmul(a, matrix, bias=c),
        "torch" if as_tensors else "numpy",
        (lambda: torch.addmm(c, a, b)) if as_tensors else (lambda: a @ b + c),
    )
    layer, (x, weight, bias) = operands((1, 8, 8, 8), (8, 8, 3, 3), (8,))
    packed = bl.PackedConv(weight)
    yield (
        "packed convolution 8 > 8 at 8, 3x3",
        lambda: bl.conv2d(x, packed, bias, padding=1),
        "torch",
        lambda: F.conv2d(layer[0], layer[1], layer[2], padding=1),
    )
    (tensor,), (deep,) = operands((1, 12, 4, 4))
    yield (
        "shuffle 1x12x4x4 by 2",
        lambda: bl.pixel_shuffle(deep, 2),
        "torch",
        lambda: F.pixel_shuffle(tensor, 2),
    )


def rows(settings: Settings) -> Iterator[Row]:
    for first, kind in ((1, "NumPy arrays"), (4, "torch tensors")):
        for number, (description, own, name, peer) in enumerate(_cases(first > 1), first):
            if not settings.wants(f"T{number}"):
                continue
            results = [torch.as_tensor(call()) for call in (own, peer)]
            require(torch.allclose(results[0], results[1], atol=1e-4), description)
            times = race({"bandloom": own, name: peer}, THOROUGH)
            yield Row(f"T{number}", f"{description}, {kind}", times)
