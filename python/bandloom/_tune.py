"""Measures what the planners would otherwise estimate."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bandloom import _native
from bandloom._model import Model, Path, _in_order, _stand_in


@dataclass(frozen=True)
class TuneChoice:
    """A decision of a planner."""

    problem: str
    name: str
    untuned: str
    tuned: str


@dataclass(frozen=True)
class TuneReport:
    """What `tune` found for one input."""

    untuned_seconds: float
    tuned_seconds: float
    candidates: int
    """How many other plans were timed."""
    is_complete: bool
    """False if the time ran out before the last candidate."""
    changes: tuple[TuneChoice, ...]
    """Those in which a measurement overruled the cost model."""

    def __str__(self) -> str:
        head = (
            f"{self.untuned_seconds * 1e3:.4g} ms untuned, {self.tuned_seconds * 1e3:.4g} ms "
            f"tuned; {self.candidates} candidates"
        ) + ("" if self.is_complete else ", until max_seconds ran out")
        lines = [f"  {c.problem}: {c.name} {c.untuned} to {c.tuned}" for c in self.changes]
        return "\n".join([head, *lines])


def cache_path() -> str | None:
    path = _native.default_tuning_path()
    return None if path is None else os.fsdecode(path)


def load_tuning(path: Path | None = None) -> None:
    """Follow this tuning cache from now on, and nothing else. Importing loads the default one.

    A file that is damaged, or from another CPU or a later release, is ignored with a warning.
    """
    path = cache_path() if path is None else path
    if path is None:
        clear_tuning()
    elif warning := _native.load_tuning(os.fsencode(path)):
        warnings.warn(warning, RuntimeWarning, stacklevel=2)


def clear_tuning() -> None:
    """Follow the cost models alone from now on. No file changes."""
    _native.clear_tuning()


def _is_shape(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(n, int | np.integer) for n in value)


def _arguments(case: Any) -> tuple[Any, ...]:
    return (case,) if not isinstance(case, tuple) or (case and _is_shape(case)) else case


def _model_call(model: Model, case: Any) -> Callable[[], object]:
    given = _in_order(case, model.inputs) if isinstance(case, Mapping) else _arguments(case)
    given = given or [None] * len(model.inputs)
    if len(given) != len(model.inputs):
        raise ValueError(f"the model has {len(model.inputs)} inputs, but {len(given)} were given")
    arrays = [
        _stand_in(port, x, True) if x is None or _is_shape(x) else x
        for port, x in zip(model.inputs, given, strict=True)
    ]
    return partial(model, *arrays, out=model(*arrays))


def _function_call(function: Callable[..., object], case: Any) -> Callable[[], object]:
    draw, torch = np.random.default_rng(0), sys.modules.get("torch")
    as_input = torch.from_numpy if torch and isinstance(function, torch.nn.Module) else np.asarray
    arrays = [as_input(draw.random(x, np.float32)) if _is_shape(x) else x for x in _arguments(case)]
    return partial(function, *arrays)


def tune(
    work: Model | Path | Callable[..., object],
    inputs: Iterable[Any] | None = None,
    *,
    path: Path | None = None,
    save: bool = True,
    max_seconds: float = 60.0,
) -> list[TuneReport]:
    """Time each candidate plan of `work`, and keep the fastest for later calls and processes.

    A result holds for the same shapes, types and strides. It may change the last bits of a sum.

    Args:
        work: A `Model` or an ONNX file; or any function that calls Bandloom on this thread, such
            as `matmul` or a torch module. It is called many times.
        inputs: A list of cases, each a shape, an array, or a tuple of those with one per argument.
            A shape stands for a random array, or tensor for a torch module: float32, or of a
            model's own type. By default a function gets no argument, and a model a picture of
            256 pixels on each free side.
        path: The cache to add the results to; by default `info()["tuning_cache"]`.
        save: If False, only this process follows the results.
        max_seconds: For each case; no candidate is begun after that.

    Returns:
        A report for each case.
    """
    if isinstance(work, str | os.PathLike):
        work = Model(work)
    if not callable(work):
        raise TypeError(f"work is a {type(work).__name__}; it must be a model or a function")
    target = cache_path() if path is None else os.fsdecode(path)
    if save and target is None:
        raise ValueError("there is no tuning cache; give a path, or save=False")
    cache = os.fsencode(target) if save and target is not None else None
    if inputs is None:
        inputs = [()]
    elif hasattr(inputs, "shape") or isinstance(inputs, Mapping) or (inputs and _is_shape(inputs)):
        inputs = [inputs]
    reports = []
    for case in inputs:
        call = _model_call(work, case) if isinstance(work, Model) else _function_call(work, case)
        untuned, tuned, candidates, complete, changes, warning = _native.tune(
            call, max_seconds, cache
        )
        choices = tuple(TuneChoice(*change) for change in changes)
        reports.append(TuneReport(untuned, tuned, candidates, complete, choices))
        if warning:
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return reports
