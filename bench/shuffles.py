"""The suites of pixel shuffle."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import bandloom as bl
from bench import draws, limits
from bench.cases import SHUFFLES, Shuffle, empty_tensor, random_tensor
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import QUICK, THOROUGH, Call, Pace, race


def ours(case: Shuffle, x: Any) -> tuple[Call, Any]:
    """The call, and its result."""
    function = partial(bl.pixel_unshuffle if case.inverse else bl.pixel_shuffle, x, case.factor)
    out = function()
    return partial(function, out=out), out


def _row(case: Shuffle, threads: int, pace: Pace) -> Row:
    x = random_tensor(case.shape, case.dtype, case.channels_last)
    peer = partial(F.pixel_unshuffle if case.inverse else F.pixel_shuffle, x, case.factor)
    own, out = ours(case, x)
    require(torch.equal(out, peer()), case.name)
    if pace is QUICK:
        # torch's arrays take longer to inspect than a tiny shuffle takes.
        own = ours(case, x.numpy())[0]
    source, target = x.as_strided([x.numel()], [1]), empty_tensor((x.numel(),), x.dtype)
    calls: dict[str, Call] = {
        "bandloom": own,
        "torch": peer,
        "copy/numpy": partial(np.copyto, target.numpy(), source.numpy()),
        "copy/torch": partial(target.copy_, source),
        **limits.floors(x, target, threads),
    }
    return Row(case.name, case.describe(), race(calls, pace))


def listed(settings: Settings) -> Iterator[Row]:
    for case in SHUFFLES:
        if settings.wants(case.name):
            yield _row(case, settings.threads, THOROUGH)


def random_shapes(settings: Settings) -> Iterator[Row]:
    for case in draws.drawn(draws.shuffle, settings):
        yield _row(case, settings.threads, QUICK)
