"""Operators of the user's own, for models."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bandloom import _native


def register_op(
    domain: str,
    name: str,
    function: Callable[..., Any],
    *,
    shape: Callable[..., Any] | None = None,
    dtype: Any = None,
    reach: int | None = None,
) -> None:
    """Add an operator for the models that are loaded afterwards, or replace one.

    `function(*arrays, **attributes)` takes NumPy arrays and returns one, or a tuple.
    `shape(*shapes, **attributes)` returns the shape of the result, or a list of shapes; by default
    it is that of the first input. So is the type, unless `dtype` gives one, or a list.

    `reach` promises that an output pixel depends only on the input pixels within that distance, and
    not on its place. An operator on (N, C, H, W) that keeps N, H and W then joins the streaming: it
    gets tiles as if they were whole pictures, from several threads, and their rims are dropped.
    """
    for argument, value in (("function", function), ("shape", shape or function)):
        if not callable(value):
            raise TypeError(f"{argument} is a {type(value).__name__}; it must be callable")

    def compute(arrays: list[Any], attributes: dict[str, Any], types: list[str]) -> list[Any]:
        returned = function(*arrays, **attributes)
        results = returned if isinstance(returned, tuple | list) else [returned]
        if returned is None or len(results) != len(types):
            raise ValueError(f"operator {name} must return {len(types)} arrays")
        return [np.asarray(result, kind) for result, kind in zip(results, types, strict=True)]

    def infer(inputs: list[tuple[str, list[int]]], attributes: dict[str, Any]) -> list[Any]:
        if not inputs and shape is None:
            raise ValueError(f"operator {name} has no input, so it needs a shape rule")
        given = [tuple(sizes) for _, sizes in inputs]
        shapes = given[0] if shape is None else shape(*given, **attributes)
        if not isinstance(shapes, Sequence):
            raise TypeError(f"the shape rule of {name} returned {shapes!r}; it must be a shape")
        if not (shapes and isinstance(shapes[0], Sequence)):
            shapes = [shapes]
        kind = dtype if dtype is not None else inputs[0][0] if inputs else np.float32
        kinds = kind if isinstance(kind, tuple | list) else [kind] * len(shapes)
        return [(np.empty(0, kind), sizes) for kind, sizes in zip(kinds, shapes, strict=True)]

    _native.register_op(domain, name, compute, infer, reach)
