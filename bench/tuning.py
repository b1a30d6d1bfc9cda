"""How close the cost models come to the tuner, on the random problems."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import bandloom as bl
from bench import draws, products, shuffles, sparse
from bench.cases import Case, Conv, Matmul, Shuffle, Spmm, random_tensor
from bench.operands import as_numpy
from bench.report import Row
from bench.settings import Settings
from bench.timing import Call


def _resize(case: Case) -> tuple[str, Call]:
    return case.describe(), case.call(case.new_input(), case.new_output())


def _shuffle(case: Shuffle) -> tuple[str, Call]:
    x = random_tensor(case.shape, case.dtype, case.channels_last)
    return case.describe(), shuffles.ours(case, x)[0]


def _matmul(case: Matmul) -> tuple[str, Call]:
    """Every other one has a B that is not packed."""
    a, weights, out = products.matmul_operands(case)
    packs = int(case.name[1:]) % 2 == 0
    turns = cycle(map(bl.PackedMatrix if packs else as_numpy, weights))
    for _ in weights:
        next(turns)
    left, result = as_numpy(a), as_numpy(out)
    return (
        case.describe() + " unpacked" * (not packs),
        lambda: bl.matmul(left, next(turns), activation="leaky_relu", out=result),
    )


def _conv(case: Conv) -> tuple[str, Call]:
    return case.describe(), products.our_conv(case, *products.conv_operands(case)).run


def _spmm(case: Spmm) -> tuple[str, Call]:
    matrix = sparse.pruned(case)
    x = random_tensor((case.columns, case.depth), case.dtype)
    tokens, out = as_numpy(x), as_numpy(random_tensor((case.columns, case.rows), case.dtype))
    turns = cycle(matrix.copies)
    return matrix.describe(x), lambda: bl.sparse_linear(tokens, next(turns), out=out)


OPERATORS: dict[str, tuple[Callable[..., Any], Callable[[Any], tuple[str, Call]]]] = {
    "resize": (draws.resize, _resize),
    "shuffle": (draws.shuffle, _shuffle),
    "matmul": (draws.matmul, _matmul),
    "conv": (draws.conv, _conv),
    "sparse": (draws.spmm, _spmm),
}


def rows(operator: str, settings: Settings) -> Iterator[Row]:
    draw, set_up = OPERATORS[operator]
    for case in draws.drawn(draw, settings):
        description, call = set_up(case)
        [report] = bl.tune(call, save=False)
        bl.clear_tuning()
        times = {"bandloom": report.untuned_seconds * 1e3, "tuned": report.tuned_seconds * 1e3}
        note = "; ".join(f"{c.name}: {c.untuned} > {c.tuned}" for c in report.changes)
        yield Row(case.name, description, times, note=note)
