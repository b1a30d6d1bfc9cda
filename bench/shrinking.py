"""Whether time and memory are smooth in the ratio, down to an output of one pixel."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import torch

import bandloom as bl
from bench.cases import random_tensor, short_name
from bench.report import Row
from bench.settings import Settings
from bench.timing import Pace, race

# The name, type, shape, filter and convention. The pictures are interleaved.
_SWEEPS = [
    ("W1", torch.uint8, (1, 3, 4000, 6000), "cubic", "exact"),
    ("W2", torch.uint8, (1, 3, 4000, 6000), "lanczos3", "pillow"),
    ("W3", torch.float32, (1, 3, 2000, 3000), "linear", "exact"),
    ("W4", torch.float16, (1, 3, 2000, 3000), "lanczos3", "exact"),
    ("W5", torch.uint8, (1, 3, 3, 50000), "cubic", "exact"),
]


def _sides(most: int) -> list[int]:
    """From the largest down, without the identity and the ratios that have a short period."""
    sides = {round(most * 0.97 / 1.45**step) for step in range(40)} | {1, 2, 3, 8}
    return sorted((s for s in sides if s >= 1 and (s < 9 or 12 * most % s != 0)), reverse=True)


def _workspace_mib(plan: bl.ResizePlan) -> float:
    [size] = re.findall(r"workspace per worker: (\d+)", plan.explain())
    return int(size) / 2**20


def rows(settings: Settings) -> Iterator[Row]:
    for name, dtype, shape, filter, convention in _SWEEPS:
        if not settings.wants(name):
            continue
        x = random_tensor(shape, dtype, channels_last=dtype == torch.uint8)
        height, width = shape[2:]
        calls: dict[str, Callable[[], object]] = {}
        memory = 0.0
        for side in _sides(width):
            size = (max(round(side * height / width), 1), side)
            plan = bl.ResizePlan(x, size, filter=filter, convention=convention)
            calls[f"bandloom {side}"] = partial(plan, x, out=plan(x))
            memory = max(memory, _workspace_mib(plan))
        times = race(calls, Pace(rounds=3, seconds_per_turn=0.01))
        in_order = list(times.values())
        worst = max(range(1, len(times)), key=lambda i: in_order[i] / min(in_order[:i]))
        ratio = in_order[worst] / min(in_order[:worst])
        yield Row(
            name,
            f"{height}x{width} {filter} {short_name(dtype)} {convention}",
            {"bandloom": in_order[-1]} | times,
            note=f"at most {ratio:.2f}x a larger output, at width {_sides(width)[worst]};"
            f" at most {memory:.1f} MiB per thread",
        )
