"""A resize that is planned once."""

import copy
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from bandloom import _native

Array = TypeVar("Array")

_PICKLE_VERSION = 1


class ResizePlan:
    """`resize` with these arguments, for arrays of the type, shape and memory format of `x`.

    It is checked when it is made, and may be shared between threads. A pickle holds the arguments,
    and is planned anew for the CPU that loads it.
    """

    def __init__(
        self,
        x: object,
        size: int | Sequence[int] | None = None,
        *,
        out_dtype: object = None,
        memory_format: str | None = None,
        **options: Any,
    ) -> None:
        self._arguments = copy.deepcopy(({"size": size, **options}, out_dtype, memory_format))
        self._plan = _native.plan_resize(x, None, *self._arguments)

    def __call__(self, x: Array, *, out: Array | None = None) -> Array:
        """Return the resized array, which is `out` if that is given."""
        result: Array = self._plan.run(x, out)
        return result

    def explain(self) -> str:
        """Describe its kernels, tiles and threads."""
        return self._plan.explain()

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, self._plan.input(), self._arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _PICKLE_VERSION:
            raise ValueError("the pickle is from a later release of Bandloom")
        _, (dtype, shape, strides), self._arguments = state
        stand_in = np.broadcast_to(np.zeros((), np.uint8), shape)
        self._plan = _native.plan_resize(stand_in, (dtype, strides), *self._arguments)
