"""Resize beside a build of the last release, which runs in a process of its own."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path

import torch

import bandloom as bl
from bench import limits
from bench.cases import Case
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import THOROUGH, Pace, race


@lru_cache(maxsize=1)
def _operands(case: Case) -> tuple[torch.Tensor, torch.Tensor]:
    torch.manual_seed(0)
    return case.new_input(), case.new_output()


def _one_round(case: Case, threads: int) -> tuple[float, list[float]]:
    """Return the time of this process's build, and a sample of its result."""
    bl.set_num_threads(threads)
    torch.set_num_threads(threads)
    x, out = _operands(case)
    time = race({"bandloom": case.call(x, out)}, Pace(rounds=1))["bandloom"]
    return time, out[0, -1].flatten()[::997].tolist()


def _package_folder() -> Path:
    return Path(bl.__file__).parents[1]


def _row(case: Case, threads: int, release: Executor) -> Row:
    times = {"bandloom": float("inf"), "release": float("inf")}
    for _ in range(THOROUGH.rounds):
        before, trusted = release.submit(_one_round, case, threads).result()
        now, sample = _one_round(case, threads)
        times = {"bandloom": min(times["bandloom"], now), "release": min(times["release"], before)}
        tolerance = {torch.float32: 1e-5, torch.uint8: 1}.get(case.dtype, 1e-2)
        require(
            max(abs(a - b) for a, b in zip(sample, trusted, strict=True)) <= tolerance, case.name
        )
    floor = race(limits.floors(*_operands(case), threads), Pace(rounds=2, seconds_per_turn=0.01))
    return Row(case.name, case.describe(), times | floor)


def rows(cases: Sequence[Case], settings: Settings) -> Iterator[Row]:
    folder = settings.release.resolve()
    if not (folder / "bandloom").is_dir():
        raise SystemExit(f"{folder} holds no package; `make last-release` builds it")
    with ProcessPoolExecutor(1, get_context("spawn")) as release:
        # The process starts with this one's path.
        sys.path.insert(0, str(folder))
        found = release.submit(_package_folder)
        sys.path.pop(0)
        require(found.result() == folder, "the release")
        for case in settings.chosen(cases):
            yield _row(case, settings.threads, release)
