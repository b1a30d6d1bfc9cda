"""A pruned matrix, and the ways into it and out of it."""

import os
import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bandloom import _native

Array = TypeVar("Array")
Path = str | bytes | os.PathLike[str]


def _is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _as_numpy(value: Any) -> NDArray[Any]:
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def _indices(value: Any, name: str) -> NDArray[Any]:
    array = _as_numpy(value)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} has type {array.dtype}; it must have an integer type")
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}; it must be a vector")
    return np.require(array, np.int32 if array.dtype == np.int32 else np.int64, ["C", "A"])


def _reals(value: Any) -> Any:
    """Integers and truth values become float64. A weight is a constant, so it is detached."""
    if _is_torch(value):
        is_whole = not (value.is_floating_point() or value.is_complex())
        return value.double() if is_whole else value.detach()
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "biu":
        return array.astype(np.float64)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _torch_as_csr(tensor: Any) -> tuple[Any, Any, Any]:
    torch = sys.modules["torch"]
    if tensor.layout == torch.sparse_csr:
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    if tensor.layout == torch.sparse_coo and tensor.dense_dim():
        tensor = tensor.to_dense()
    tensor = tensor.to_sparse_coo()
    # Not `coalesce`, which would sum repeated entries in their own narrow type.
    rows, columns = tensor._indices()
    rows, order = rows.sort(stable=True)
    if len(rows) and not 0 <= rows[0] <= rows[-1] < len(tensor):
        row = int(rows[0] if rows[0] < 0 else rows[-1])
        raise ValueError(f"row {row} is out of range for {len(tensor)} rows")
    _native.check_fits(16.0 * len(tensor))
    offsets = torch.searchsorted(rows, torch.arange(len(tensor) + 1))
    return offsets, columns[order], tensor._values()[order]


def _pack(source: Any, dtype: object) -> _native.PackedSparse:
    is_scipy = hasattr(source, "tocsr")
    if not is_scipy and not (_is_torch(source) and str(source.layout) != "torch.strided"):
        return _native.sparse_from_dense(_reals(source), dtype)
    if len(source.shape) != 2:
        raise ValueError(f"the matrix has shape {tuple(source.shape)}; it must have two axes")
    if is_scipy:
        csr = source.tocsr()
        return _pack_csr(csr.indptr, csr.indices, csr.data, csr.shape, dtype)
    return _pack_csr(*_torch_as_csr(source.detach()), tuple(source.shape), dtype)


def _pack_csr(
    row_ptr: Any, col_indices: Any, values: Any, shape: Any, dtype: object
) -> _native.PackedSparse:
    offsets, columns = _indices(row_ptr, "row_ptr"), _indices(col_indices, "col_indices")
    return _native.sparse_from_csr(offsets, columns, _reals(values), shape, dtype)


class SparseMatrix:
    """A packed copy of a pruned (M, K) matrix. It cannot be changed.

    It is made from a dense array, a SciPy sparse matrix or a torch sparse tensor. Values are
    rounded to `dtype`: float32, float16 or bfloat16. By default those three stay as they are, and
    other types become float32. Zeros of either sign are dropped.
    """

    __slots__ = ("__weakref__", "_from_torch", "_packed")
    # Keeps NumPy from treating this as a scalar in `array @ matrix`.
    __array_ufunc__ = None

    def __init__(self, source: Any, *, dtype: object = None) -> None:
        self._packed = _pack(source, dtype)
        self._from_torch = _is_torch(source)

    @classmethod
    def _of(cls, packed: _native.PackedSparse, from_torch: bool = False) -> "SparseMatrix":
        matrix = cls.__new__(cls)
        matrix._packed, matrix._from_torch = packed, from_torch
        return matrix

    @classmethod
    def from_csr(
        cls, row_ptr: Any, col_indices: Any, values: Any, shape: Any, *, dtype: object = None
    ) -> "SparseMatrix":
        """The columns of a row may come in any order, and those that repeat are summed."""
        return cls._of(_pack_csr(row_ptr, col_indices, values, shape, dtype), _is_torch(values))

    @classmethod
    def from_dense(cls, a: Any, *, dtype: object = None) -> "SparseMatrix":
        """The same as `SparseMatrix(a)`."""
        return cls(a, dtype=dtype)

    from_scipy = from_torch = from_dense

    @classmethod
    def load(cls, path: Path, *, name: str | None = None, dtype: object = None) -> "SparseMatrix":
        """Read what `save` wrote, a Matrix Market file or an .smtx file.

        `name` picks a tensor of a safetensors file that has several.
        """
        return cls._of(_native.load_sparse(os.fsencode(path), name, dtype))

    def save(self, path: Path) -> None:
        """Write a safetensors file that loads on any machine. It appears whole or not at all."""
        _native.save_sparse(self._packed, os.fsencode(path))

    @property
    def shape(self) -> tuple[int, int]:
        """(M, K)."""
        return self._packed.shape

    @property
    def dtype(self) -> str:
        """The name of the values' type."""
        return self._packed.dtype

    @property
    def nnz(self) -> int:
        """The number of values that are not zero."""
        return self._packed.nnz

    @property
    def sparsity(self) -> float:
        """The share of zeros."""
        return 1 - self.nnz / max(self.shape[0] * self.shape[1], 1)

    @property
    def layout(self) -> str:
        """One of "bitmask", "2:4" and "index_tiles"."""
        return self._packed.layout

    @property
    def nbytes(self) -> int:
        """All the memory that the matrix keeps."""
        return self._packed.nbytes

    def explain(self, x: Any = None) -> str:
        """Describe the layout, and how a product with `x` would run.

        `x` may also be a number of columns, of this matrix's type. By default it is 1 and 128.
        """
        text = self._packed.explain() + "\n"
        if x is None or isinstance(x, int | np.integer):
            return text + "".join(
                map(self._packed.explain_product, [1, 128] if x is None else [int(x)])
            )
        return text + _native.explain_spmm(self._packed, x, "auto")

    def _like(self) -> Any:
        return sys.modules["torch"].empty(0, device="cpu") if self._from_torch else np.empty(0)

    def to_dense(self, *, out: Any = None) -> Any:
        """Return a torch tensor if the matrix was made from one, and else a NumPy array."""
        return self._packed.to_dense(self._like(), out)

    def to_csr(self) -> tuple[NDArray[np.int64], NDArray[np.int32], Any]:
        """Return (row_ptr, col_indices, values). The values are of the kind of `to_dense`."""
        row_ptr, columns = np.empty(self.shape[0] + 1, np.int64), np.empty(self.nnz, np.int32)
        return row_ptr, columns, self._packed.to_csr(row_ptr, columns, self._like())

    def __matmul__(self, x: Array) -> Array:
        result: Array = _native.spmm(self._packed, x, None, None, None, "auto", None)
        return result

    def for_tokens(self, tokens: int) -> "SparseMatrix":
        """Return this matrix in the layout that should be fastest for an `x` of so many columns.

        That may take more bytes. Files and pickles do not keep the choice.
        """
        return self._of(self._packed.for_tokens(tokens), self._from_torch)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_native.sparse_to_bytes(self._packed), self._from_torch)

    def __deepcopy__(self, _memo: object) -> "SparseMatrix":
        return self

    def __repr__(self) -> str:
        return f"<SparseMatrix {self._packed.explain()}>"


def _unpickle(data: bytes, from_torch: bool) -> SparseMatrix:
    """Pickles name this function, and hold the bytes of a saved file."""
    if from_torch:
        __import__("torch")
    return SparseMatrix._of(_native.sparse_from_bytes(data), from_torch)
