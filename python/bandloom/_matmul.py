"""Matrix products with the activation fused in."""

from typing import Any, TypeVar

from bandloom import _native
from bandloom._epilogue import Activation, Quantization

Array = TypeVar("Array")


def matmul(
    a: Array,
    b: Any,
    *,
    bias: Any = None,
    activation: str | Activation | None = None,
    residual: Any = None,
    out_dtype: object = None,
    quant: Quantization | None = None,
    out: Array | None = None,
) -> Array:
    """Return `activation(a @ b + bias) + residual`, with NumPy's rules for batches and vectors.

    `b` may be a `PackedMatrix`, and `bias` has a value per column. The operands are both float32,
    float16 or bfloat16, and are summed in float32. Or they are uint8 or int8 by int8: then the
    result is the exact int32 sums, or float32 once anything needs real numbers.
    """
    result: Array = _native.matmul(a, b, bias, activation, residual, out_dtype, quant, out)
    return result


def explain_matmul(
    a: Any, b: Any, *, out_dtype: object = None, quant: Quantization | None = None
) -> str:
    """Describe how `matmul` would multiply these."""
    return _native.explain_matmul(a, b, out_dtype, quant)
