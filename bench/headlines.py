"""The README's figures. Each is the mean of a suite, with every contender in the same precision."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.report import Row
from bench.results import Results, mean
from bench.tables import markdown


@dataclass(frozen=True)
class Headline:
    title: str
    suite: str
    counts: Callable[[Row], bool] = lambda _: True


def _is_f32(row: Row) -> bool:
    return "f32" in row.description.split() or row.name.endswith("-f32")


HEADLINES = [
    Headline("resize in f32, 10 cases", "resize", _is_f32),
    Headline("the same, into a new array", "allocate", _is_f32),
    Headline("resize of uint8 pictures, 3 cases", "bytes"),
    Headline("resize, random problems", "random-resize"),
    Headline("matmul in f32, 7 cases", "matmul-f32"),
    Headline("convolution in f32, 9 cases", "conv-f32"),
    Headline("convolution, random problems", "random-conv"),
    Headline("sparse matmul against dense, random problems", "random-sparse"),
    Headline("17 published ONNX upscalers", "model-files"),
]


def with_column(table: str, column: int, results: Results) -> str:
    """The other columns are another machine's, and stay. So does a cell that was not measured."""
    head, _, *lines = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
    )
    cells = {line[0]: line for line in lines}
    for each in HEADLINES:
        line = cells.setdefault(each.title, [each.title, *[""] * (len(head) - 1)])
        means = [mean()(filter(each.counts, rows)) for rows in results.runs(each.suite)]
        line[column] = " / ".join(filter(None, means)) or line[column]
    return markdown(head, (cells[each.title] for each in HEADLINES))
