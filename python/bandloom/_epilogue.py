"""What `matmul` and `conv2d` do to their sums before they store them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Activation:
    """An activation with its parameters. One that needs none may be given as its name.

    The names are "relu", "leaky_relu", "prelu", "clamp", "tanh", "sigmoid", "silu", "gelu" and
    "gelu_tanh". `slope`, a number or one per output channel, belongs to "prelu" and to
    "leaky_relu", where it is 0.01 by default. `min` and `max` belong to "clamp".
    """

    name: str
    slope: Any = None
    _: KW_ONLY
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True, kw_only=True)
class Quantization:
    """A stored integer q stands for `(q - zero_point) * scale`.

    `a` is the left operand or the input. `b` is the right operand or the weight, and may have a
    scale and a zero point per output channel. With `out_scale`, the result has the type of `a`.
    """

    a_scale: float | None = None
    a_zero_point: int = 0
    b_scale: Any = None
    b_zero_point: Any = 0
    out_scale: float | None = None
    out_zero_point: int = 0
