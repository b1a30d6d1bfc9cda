"""Products with a `SparseMatrix`, and pruning."""

from typing import Any, TypeVar

from bandloom import _native
from bandloom._epilogue import Activation
from bandloom._sparse_matrix import SparseMatrix

Array = TypeVar("Array")


def _packed(w: SparseMatrix) -> _native.PackedSparse:
    if not isinstance(w, SparseMatrix):
        raise TypeError(f"w is a {type(w).__name__}; it must be a SparseMatrix")
    return w._packed


def spmm(
    w: SparseMatrix,
    x: Array,
    *,
    bias: Any = None,
    activation: str | Activation | None = None,
    out_dtype: object = None,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Return `activation(w @ x + bias)` for an (M, K) `w` and an `x` that is (K, N) or (K,).

    `bias` has M values. `x` is float32, float16 or bfloat16, and the result has its type and its
    order in memory. Sums are float32. A NaN or an infinity in `x` does not pass a zero of `w`.
    `strategy` may force "registers", "indices" or "dense_tiles".
    """
    result: Array = _native.spmm(_packed(w), x, bias, activation, out_dtype, strategy, out)
    return result


def sparse_linear(
    x: Array,
    w: SparseMatrix,
    bias: Any = None,
    *,
    activation: str | Activation | None = None,
    out_dtype: object = None,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """`spmm` in the order of a linear layer: `x` is (..., K) and the result is (..., M)."""
    result: Array = _native.sparse_linear(_packed(w), x, bias, activation, out_dtype, strategy, out)
    return result


def explain_spmm(w: SparseMatrix, x: Any, *, strategy: str = "auto") -> str:
    """Describe how `spmm` would multiply these."""
    return _native.explain_spmm(_packed(w), x, strategy)


def prune(a: Array, sparsity: float | str, *, out: Array | None = None) -> Array:
    """Return a dense copy of `a` in which the values of least magnitude are zero.

    `sparsity` is their share of the whole array. "2:4" instead keeps the two largest of every four
    along the last axis. `out` may be `a`. Pruning a model without retraining it costs quality.
    """
    result: Array = _native.prune(a, sparsity, out)
    return result
