"""What a resize loses to its surroundings: the allocator, and torch's spinning threads."""

import time
from collections.abc import Iterator
from statistics import median

import torch

from bench.cases import BYTE_CASES, FLOAT_CASES
from bench.operands import as_numpy
from bench.report import Row
from bench.settings import Settings
from bench.timing import Call, race

_LEAST_LARGE_OUTPUT = 48 << 20
_CALLS = 60


def new_outputs(settings: Settings) -> Iterator[Row]:
    for case in settings.chosen(FLOAT_CASES):
        x, out = case.new_input(), case.new_output()
        if out.nbytes < _LEAST_LARGE_OUTPUT:
            continue
        for kind, (source, target) in {
            "torch": (x, out),
            "numpy": (as_numpy(x), as_numpy(out)),
        }.items():
            times = race({"bandloom": case.call(source), "out": case.call(source, target)})
            yield Row(f"{case.name}-{kind}", case.describe(), times)


def _median_after(before: Call, call: Call) -> float:
    samples = []
    for _ in range(_CALLS):
        before()
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return median(samples) * 1e3


def beside_torch(settings: Settings) -> Iterator[Row]:
    """Right after a parallel operator of torch's, and on our own threads while torch's sleep."""
    busy = torch.zeros(1 << 17)
    for case in settings.chosen(FLOAT_CASES + BYTE_CASES):
        x, out = case.new_input(), case.new_output()
        if out.nbytes >= _LEAST_LARGE_OUTPUT:
            continue
        after = _median_after(busy.neg_, case.call(x, out))
        time.sleep(0.3)
        alone = _median_after(lambda: None, case.call(as_numpy(x), as_numpy(out)))
        yield Row(case.name, case.describe(), {"bandloom": after, "alone": alone})
