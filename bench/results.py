"""The results of a run, as the pages and the charts look them up."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from bench.report import Row

PEER = "fastest peer"


@dataclass(frozen=True)
class Results:
    report: dict[str, Any]

    def runs(self, suite: str) -> list[list[Row]]:
        """The rows for each number of threads, the fewest first."""
        tables = [table for table in self.report["tables"] if table["suite"] == suite]
        return [
            [Row(**{key: row[key] for key in row if key != "ratios"}) for row in table["rows"]]
            for table in sorted(tables, key=lambda table: table["threads"])
        ]

    def rows(self, suite: str) -> list[Row]:
        """On the most threads; none if the suite was skipped."""
        return [[], *self.runs(suite)][-1]

    def of_case(self, suite: str, name: str, value: Callable[[Row], str]) -> str:
        """One value for each number of threads."""
        found = [row for rows in self.runs(suite) for row in rows if row.name == name]
        values = list(filter(None, map(value, found)))
        # A name that both runs share is said once.
        is_one_name = len(set(values)) == 1 and values[0][0].isalpha()
        return " / ".join(values[:1] if is_one_name else values)

    def of_suite(self, suite: str, value: Callable[[list[Row]], str]) -> str:
        return " / ".join(filter(None, map(value, self.runs(suite))))


def ratios_of(rows: Iterable[Row], against: str = PEER) -> list[float]:
    return [ratios[against] for row in rows if against in (ratios := row.ratios())]


def show_ratio(ratio: float, against: str = PEER) -> str:
    if against in {"floor", "peak"}:
        return f"{100 * ratio:.0f}"
    return f"{ratio:.2f}" if ratio < 3 else f"{ratio:.1f}"


def show_amount(amount: float) -> str:
    return f"{amount:.3g}" if amount < 1000 else f"{amount:.0f}"


def amount(contender: str = "bandloom") -> Callable[[Row], str]:
    return lambda row: show_amount(row.times[contender]) if contender in row.times else ""


def summary(
    of: Callable[[list[float]], float], against: str = PEER
) -> Callable[[Iterable[Row]], str]:
    return lambda rows: show_ratio(of(all_), against) if (all_ := ratios_of(rows, against)) else ""


def mean(against: str = PEER) -> Callable[[Iterable[Row]], str]:
    return summary(geometric_mean, against)


def ratio(against: str = PEER) -> Callable[[Row], str]:
    return lambda row: mean(against)([row])
