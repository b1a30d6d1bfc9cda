"""The operands of a product, and the check of its result."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import torch

import bandloom as bl
from bench.cases import random_tensor
from bench.peers import Way
from bench.product_peers import KINDS
from bench.report import DISAGREES, Dropped, is_ours
from bench.settings import require
from bench.timing import Call

_TOLERANCES = dict(zip(KINDS, [1e-4, 2e-3, 2e-2, 1e-6], strict=True))


def operands(
    a: tuple[int, ...], b: tuple[int, ...], dtype: torch.dtype, channels_last: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    left, right = random_tensor(a, dtype, channels_last), random_tensor(b, dtype)
    return (
        (left, right.view(torch.int8))
        if dtype == torch.uint8
        else (left.sub_(0.5), right.sub_(0.5))
    )


def out_dtype_of(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype == torch.uint8 else dtype


def as_numpy(tensor: torch.Tensor) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def is_close(result: torch.Tensor, golden: torch.Tensor, dtype: torch.dtype) -> bool:
    return bool((result.double() - golden).abs().max() <= _TOLERANCES[dtype] * golden.abs().max())


def checked(
    ways: Sequence[Way],
    out: torch.Tensor,
    golden: torch.Tensor,
    dtype: torch.dtype,
    dropped: Dropped | None = None,
) -> dict[str, Call]:
    """`golden` is the last rows of the result. A peer that computes something else is left out."""
    calls: dict[str, Call] = {}
    for way in ways:
        out.zero_()
        result = way.as_tensor(way.run())
        is_right = is_close(result[..., -golden.shape[-2] :, :], golden, dtype)
        require(is_right or not is_ours(way.name), way.name)
        if is_right:
            calls[way.name] = way.run
        elif dropped is not None:
            dropped[way.name] = DISAGREES
    return calls


def copies_beyond_cache(nbytes: int) -> int:
    """Enough copies of a matrix to leave the last-level cache between two uses."""
    count: int = min(2 * bl.info()["l3_bytes"] // nbytes + 1, 4096)
    return count
