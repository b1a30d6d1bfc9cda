"""The plans among which the tuner would choose."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bandloom import _native


def candidates(call: Callable[[], Any], knob: str | None = None) -> dict[str, Callable[[], Any]]:
    """Return `call` once for each way to plan it, by names such as "method: gather".

    The first is "untuned". Each other one changes one decision, or with `knob` one of that name.
    """
    untuned = _native.Trial({})
    ways: dict[str, Callable[[], Any]] = {"untuned": partial(untuned.run, call)}
    for problem, name, others in untuned.knobs_of(call):
        for value in others if knob in (None, name) else ():
            trial = _native.Trial({problem: {name: value}})
            ways.setdefault(f"{name}: {value}", partial(trial.run, call))
    return ways
