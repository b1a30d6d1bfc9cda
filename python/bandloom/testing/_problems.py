"""Seeded calls of each operator, with their references and tolerances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bandloom as bl
from bandloom.testing import _references as reference
from bandloom.testing._references import Reals

_FLOAT32_STEP = 2.0**-24


@dataclass(frozen=True)
class Problem:
    """`run()` must give `expected`, to within `tolerance` at each element."""

    description: str
    run: Callable[[], NDArray[Any]]
    expected: Reals
    tolerance: Reals

    def check(self) -> None:
        """Run it, and raise an AssertionError that names the worst element if it is wrong."""
        result = np.asarray(self.run(), np.float64)
        if result.shape != self.expected.shape:
            raise AssertionError(
                f"{self.description}: shape {result.shape}, not {self.expected.shape}"
            )
        excess = np.abs(result - self.expected) - self.tolerance
        if not np.all(excess <= 0):
            worst = tuple(map(int, np.unravel_index(np.argmax(excess), excess.shape)))
            found, wanted = result[worst], self.expected[worst]
            raise AssertionError(f"{self.description}: element {worst} is {found}, not {wanted}")


class _Draw:
    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def between(self, least: int, most: int) -> int:
        return int(self.generator.integers(least, most + 1))

    def pick(self, *choices: Any) -> Any:
        return choices[self.between(0, len(choices) - 1)]

    def array(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        """With its axes in any order in memory."""
        order = self.generator.permutation(len(shape))
        values = self.generator.uniform(-2, 2, [shape[axis] for axis in order])
        return values.astype(dtype).transpose(np.argsort(order))

    def float_type(self) -> Any:
        return self.pick(np.float32, np.float32, np.float16)

    def activation(self) -> Any:
        return self.pick(None, "relu", "leaky_relu", "tanh")


def _wide(x: NDArray[Any]) -> Reals:
    return x.astype(np.float64)


def _summed(call: partial[Any], expected: Reals, magnitude: Any, terms: int, dtype: Any) -> Problem:
    """For sums in float32 of `terms` whose absolute values add up to `magnitude`."""
    rounding = np.spacing(np.abs(expected).astype(dtype)).astype(np.float64)

    def show(value: Any) -> str:
        return f"{value.dtype}{list(value.shape)}" if hasattr(value, "shape") else repr(value)

    arguments = [*map(show, call.args), *(f"{k}={show(v)}" for k, v in call.keywords.items())]
    description = f"{call.func.__name__}({', '.join(arguments)})"
    return Problem(description, call, expected, rounding + (terms + 8) * _FLOAT32_STEP * magnitude)


def _resize(draw: _Draw) -> Problem:
    x = draw.array(
        (draw.between(1, 2), draw.between(1, 5), draw.between(1, 40), draw.between(1, 70)),
        draw.float_type(),
    )
    size = (draw.between(1, 60), draw.between(1, 90))
    filter = draw.pick("linear", "cubic")
    call = partial(bl.resize, x, size, filter=filter)
    return _summed(call, reference.resize(_wide(x), size, filter), 4, sum(x.shape[2:]), x.dtype)


def _preprocess(draw: _Draw) -> Problem:
    shapes = [(draw.between(1, 60), draw.between(1, 60), 3) for _ in range(draw.between(1, 3))]
    images = [draw.generator.integers(0, 256, shape, np.uint8) for shape in shapes]
    size = (draw.between(1, 40), draw.between(1, 40))
    levels = np.stack(
        [reference.resize(_wide(image).transpose(2, 0, 1), size, "linear") for image in images]
    )
    call = partial(bl.preprocess, images, size, mean=0.5, std=0.25)
    # Bytes may be summed to within half a level.
    tolerance = np.full_like(levels, 0.501 / 255 / 0.25)
    return Problem(f"preprocess({shapes}, {size})", call, (levels / 255 - 0.5) / 0.25, tolerance)


def _shuffle(draw: _Draw) -> Problem:
    factor, order = draw.between(1, 4), draw.pick("crd", "dcr")
    shape = (
        draw.between(1, 2),
        draw.between(1, 4) * factor**2,
        draw.between(1, 9),
        draw.between(1, 40),
    )
    x = draw.array(shape, draw.float_type())
    expected = reference.pixel_shuffle(_wide(x), factor, order)
    call = partial(bl.pixel_shuffle, x, factor, order=order)
    return Problem(
        f"pixel_shuffle({x.dtype}{list(shape)}, {factor}, {order!r})", call, expected, 0 * expected
    )


def _matmul(draw: _Draw) -> Problem:
    dtype, activation = draw.float_type(), draw.activation()
    m, n, k = draw.between(1, 50), draw.between(1, 70), draw.between(1, 200)
    a = draw.array((*draw.pick((), (), (3,)), m, k), dtype)
    b, bias = draw.array((k, n), dtype), draw.array((n,), dtype)
    call = partial(bl.matmul, a, draw.pick(b, bl.PackedMatrix(b)), bias=bias, activation=activation)
    expected = reference.activate(_wide(a) @ _wide(b) + bias, activation)
    return _summed(call, expected, np.abs(_wide(a)) @ np.abs(_wide(b)) + 2, k, dtype)


def _conv(draw: _Draw) -> Problem:
    dtype, activation = draw.float_type(), draw.activation()
    groups, depth, kernel = draw.pick(1, 1, 2, 8), draw.pick(1, 3, 16), draw.pick(1, 3, 3, 5)
    stride, padding, dilation = draw.pick(1, 1, 2), draw.between(0, 2), draw.pick(1, 1, 2)
    sides = [(kernel - 1) * dilation + draw.between(1, 20) for _ in range(2)]
    x = draw.array((draw.between(1, 2), groups * depth, *sides), dtype)
    weight = draw.array((groups * draw.pick(1, 5, 16), depth, kernel, kernel), dtype)
    bias = draw.array(weight.shape[:1], dtype)
    window = (stride, padding, dilation, groups)
    given = draw.pick(weight, bl.PackedConv(weight))
    call = partial(bl.conv2d, x, given, bias, *window, activation=activation, winograd=False)
    sums = reference.conv2d(_wide(x), _wide(weight), *window) + bias[:, None, None]
    magnitude = reference.conv2d(np.abs(_wide(x)), np.abs(_wide(weight)), *window) + 2
    return _summed(call, reference.activate(sums, activation), magnitude, depth * kernel**2, dtype)


def _spmm(draw: _Draw) -> Problem:
    dtype, activation = draw.float_type(), draw.activation()
    m, n, k = draw.between(1, 90), draw.between(1, 50), draw.between(1, 200)
    w = draw.array((m, k), dtype)
    w[draw.generator.random((m, k)) < draw.pick(0.5, 0.8, 0.99)] = 0
    x, bias = draw.array((k, n), dtype), draw.array((m,), dtype)
    call = partial(bl.spmm, bl.SparseMatrix.from_dense(w), x, bias=bias, activation=activation)
    expected = reference.activate(_wide(w) @ _wide(x) + bias[:, None], activation)
    return _summed(call, expected, np.abs(_wide(w)) @ np.abs(_wide(x)) + 2, k, dtype)


_DRAWS = {
    "resize": _resize,
    "preprocess": _preprocess,
    "pixel_shuffle": _shuffle,
    "matmul": _matmul,
    "conv2d": _conv,
    "spmm": _spmm,
}
OPERATORS = tuple(_DRAWS)


def problem(operator: str, seed: int) -> Problem:
    """Return the problem that this seed gives for one of `OPERATORS`."""
    if operator not in _DRAWS:
        raise ValueError(f"operator is {operator!r}; it must be one of {OPERATORS}")
    return _DRAWS[operator](_Draw(seed))
