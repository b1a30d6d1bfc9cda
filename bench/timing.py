"""Times contenders in turn, so that a noisy moment costs each of them at most one round."""

import time
from collections.abc import Callable, Mapping

from bench.report import is_ours

Call = Callable[[], object]

ROUNDS = 5
_SECONDS_PER_TURN = 0.03
# Shorter calls are timed in groups, so that reading the clock does not count.
_SHORTEST_SAMPLE = 1e-4
# A contender this many times behind the fastest peer decides nothing, and gets two rounds.
_HOPELESS = 4
_ALWAYS_REPORTED = ("bandloom", "torch", "mkl_csr")


def _wait_for_spinning_threads() -> None:
    for _ in range(200):
        busy_before = time.process_time()
        time.sleep(0.004)
        if time.process_time() - busy_before < 0.001:
            return


def _sample(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _best_of_turn(call: Call) -> float:
    _wait_for_spinning_threads()
    best = _sample(call, 1)
    end = time.perf_counter() + _SECONDS_PER_TURN
    while best < 10 * _SECONDS_PER_TURN:
        best = min(best, _sample(call, int(_SHORTEST_SAMPLE / best) + 1))
        if time.perf_counter() > end:
            break
    return best


def cpu_milliseconds(call: Call) -> float:
    """Of one call among many, over all threads, with their spinning."""
    _wait_for_spinning_threads()
    repeats = int(_SECONDS_PER_TURN / _sample(call, 1)) + 1
    start = time.process_time()
    _sample(call, repeats)
    return (time.process_time() - start) / repeats * 1e3


def race(contenders: Mapping[str, Call], rounds: int = ROUNDS) -> dict[str, float]:
    """Return each contender's best time in milliseconds.

    Names of the form "peer/set-up" are set-ups of one peer, which keeps the best of them.
    """
    best = dict.fromkeys(contenders, float("inf"))
    for finished in range(rounds):
        peers = [best[name] for name in best if not is_ours(name)]
        limit = _HOPELESS * min(peers, default=float("inf"))
        for name, call in contenders.items():
            if finished < 2 or best[name] <= limit or name.startswith(_ALWAYS_REPORTED):
                best[name] = min(best[name], _best_of_turn(call))
    merged: dict[str, float] = {}
    for name, seconds in best.items():
        peer = name.split("/")[0]
        merged[peer] = min(merged.get(peer, float("inf")), seconds * 1e3)
    return merged
