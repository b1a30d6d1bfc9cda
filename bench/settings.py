"""What every suite is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cases import Case


@dataclass(frozen=True)
class Settings:
    threads: int
    only: Sequence[str]  # names of cases; all if empty
    seed: int
    random_count: int
    matrices: Path
    models: Path
    photos: Path
    release: Path

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only

    def chosen(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if self.wants(case.name)]


def require(is_right: bool, name: str) -> None:
    if not is_right:
        raise AssertionError(f"{name}: the result is wrong, so it is not timed")
