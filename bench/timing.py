"""Times contenders in turn, so that a noisy moment costs each of them at most one round."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

from bench.report import is_ours

Call = Callable[[], object]


@dataclass(frozen=True)
class Pace:
    rounds: int = 5
    seconds_per_turn: float = 0.03
    # For a contender that is far behind the fastest peer, and so decides nothing.
    hopeless_rounds: int = 2
    always_timed: tuple[str, ...] = ("bandloom", "torch", "mkl_csr")


THOROUGH = Pace()
# For hundreds of problems.
QUICK = Pace(4, 0.003, 1, ("bandloom",))
# Shorter calls are timed in groups, so that reading the clock does not count.
_SHORTEST_SAMPLE = 1e-4
_HOPELESS = 4
# Noise evens out within a call this long.
_LONG_CALL, _LONG_ROUNDS = 0.25, 3


def _wait_for_spinning_threads() -> None:
    for _ in range(200):
        busy_before = time.process_time()
        time.sleep(0.002)
        if time.process_time() - busy_before < 0.0005:
            return


def _sample(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _best_of_turn(call: Call, seconds: float) -> float:
    _wait_for_spinning_threads()
    best = _sample(call, 1)
    end = time.perf_counter() + seconds
    while best < 10 * seconds:
        best = min(best, _sample(call, int(_SHORTEST_SAMPLE / best) + 1))
        if time.perf_counter() > end:
            break
    return best


def cpu_milliseconds(call: Call) -> float:
    """Of one call among many, over all threads, with their spinning."""
    _wait_for_spinning_threads()
    repeats = int(THOROUGH.seconds_per_turn / _sample(call, 1)) + 1
    start = time.process_time()
    _sample(call, repeats)
    return (time.process_time() - start) / repeats * 1e3


def race(contenders: Mapping[str, Call], pace: Pace = THOROUGH) -> dict[str, float]:
    """Return each contender's best time in milliseconds.

    Names of the form "peer/set-up" are set-ups of one peer, which keeps the best of them.
    """
    best = dict.fromkeys(contenders, float("inf"))
    for finished in range(pace.rounds):
        if finished >= _LONG_ROUNDS and min(best.values()) > _LONG_CALL:
            break
        peers = [best[name] for name in best if not is_ours(name)]
        limit = _HOPELESS * min(peers, default=float("inf"))
        for name, call in contenders.items():
            is_wanted = best[name] <= limit or name.startswith(pace.always_timed)
            if finished < pace.hopeless_rounds or is_wanted:
                best[name] = min(best[name], _best_of_turn(call, pace.seconds_per_turn))
    merged: dict[str, float] = {}
    for name, seconds in best.items():
        peer = name.split("/")[0]
        merged[peer] = min(merged.get(peer, float("inf")), seconds * 1e3)
    return merged


def medians(contenders: Mapping[str, Call], calls: int) -> dict[str, float]:
    """In milliseconds, call by call in turn: for contenders that share their threads, and differ by
    less than the noise in a best time."""
    samples = [[_sample(call, 1) for call in contenders.values()] for _ in range(calls)]
    return {name: median(each[i] for each in samples) * 1e3 for i, name in enumerate(contenders)}
