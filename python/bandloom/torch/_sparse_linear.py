"""A linear layer whose weight is a `SparseMatrix`."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from bandloom import _native
from bandloom._sparse_matrix import SparseMatrix
from bandloom.torch._functional import is_being_saved

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_CPU = torch.device("cpu")
_transposes: weakref.WeakKeyDictionary[SparseMatrix, SparseMatrix] = weakref.WeakKeyDictionary()


@dataclass
class SharedMatrix:
    """Layers whose weights are tied have one of these, so a new matrix reaches them all."""

    matrix: SparseMatrix

    @property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = getattr(torch, self.matrix.dtype)
        return dtype

    def dense(self) -> Tensor:
        out = torch.empty(self.matrix.shape, dtype=self.dtype, device="cpu")
        self.matrix.to_dense(out=out)
        return out

    def constant(self) -> Tensor:
        """`dense`, where torch is tracing. Its tracers see only their own thread."""
        with ThreadPoolExecutor(1) as untraced:
            return untraced.submit(self.dense).result()


class _LazyWeight(Tensor):
    """Stands for the dense weight. Models mostly read only its type and shape."""

    expand_all: Callable[[], Tensor]

    @staticmethod
    def __new__(
        cls: Any, shape: Sequence[int], dtype: torch.dtype, device: torch.device
    ) -> "_LazyWeight":
        weight: _LazyWeight = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)
        return weight

    # Having this also keeps torch's fused transformer layers from going around our `forward`.
    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in {"__set__", "__setitem__"} and isinstance(args[0], cls):
            _refuse_write()
        if name in {"numpy", "tolist", "__array__", "__dlpack__", "__repr__", "__reduce_ex__"}:
            args = (args[0].expand_all(), *args[1:])
        with torch._C.DisableTorchFunctionSubclass():  # type: ignore[no-untyped-call]
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func is torch.ops.aten.detach.default:
            return lazy_weight(args[0].shape, args[0].dtype, args[0].expand_all, args[0].device)
        if func._schema.is_mutable and isinstance((kwargs or {}).get("out", args[0]), cls):
            _refuse_write()
        args, kwargs = tree_map_only(cls, lambda weight: weight.expand_all(), (args, kwargs or {}))
        result = func(*args, **kwargs)
        # A write through a view would be lost, so views are read-only too.
        return tree_map_only(Tensor, _read_only, result) if func.is_view else result


def _read_only(view: Tensor) -> Tensor:
    return lazy_weight(view.shape, view.dtype, view.contiguous, view.device)


def _refuse_write() -> None:
    raise RuntimeError("the weight of a SparseLinear is packed; load a state dict to change it")


def lazy_weight(
    shape: Sequence[int],
    dtype: torch.dtype,
    expand: Callable[[], Tensor],
    device: torch.device = _CPU,
) -> Tensor:
    weight = _LazyWeight(shape, dtype, device)
    weight.expand_all = expand
    return weight


def _multiply(x: Tensor, bias: Tensor | None, matrix: SparseMatrix) -> Tensor:
    y: Tensor = _native.sparse_linear(matrix._packed, x, bias, None, None, "auto", None)
    return y


def _gradient(grad: Tensor, matrix: SparseMatrix) -> Tensor:
    """The CPU expands the weight, one layer at a time. A GPU keeps its sparse transpose."""
    if not grad.is_cuda:
        return grad @ SharedMatrix(matrix).dense().to(grad.dtype)
    if matrix not in _transposes:
        _transposes[matrix] = SparseMatrix(SharedMatrix(matrix).dense().T)
    return _linear(grad, None, _transposes[matrix])


class _Product(torch.autograd.Function):
    """The weight is frozen."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor | None, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return _multiply(x, bias, matrix)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        of_x, of_bias, _ = ctx.needs_input_grad
        return (
            _gradient(grad, ctx.matrix) if of_x else None,
            grad.sum_to_size(grad.shape[-1]) if of_bias else None,
            None,
        )


def _linear(x: Tensor, bias: Tensor | None, matrix: SparseMatrix) -> Tensor:
    if x.is_nested:
        raise RuntimeError("SparseLinear takes no nested tensor")
    if torch.autograd.forward_ad._current_level >= 0:
        raise RuntimeError("SparseLinear has no forward-mode derivative")
    device = "cuda" if x.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        x = x.to(torch.get_autocast_dtype(device))
    if torch.is_grad_enabled() and (x.requires_grad or (bias is not None and bias.requires_grad)):
        y: Tensor = _Product.apply(x, bias, matrix)  # type: ignore[no-untyped-call]
        return y
    return _multiply(x, bias, matrix)


class SparseLinear(nn.Module):
    """`torch.nn.Linear` with a pruned, frozen weight, on the CPU or a CUDA device.

    `weight` is a `SparseMatrix` or a tensor, of shape (out_features, in_features). The state dict
    has the dense weight under its usual key, so it is that of the layer that this one replaces.
    With `transposed` the weight there is (in_features, out_features), as in GPT-2's `Conv1D`.
    """

    bias: nn.Parameter | None
    _device = _CPU

    def __init__(
        self, weight: SparseMatrix | Tensor, bias: Tensor | None = None, *, transposed: bool = False
    ) -> None:
        super().__init__()
        if isinstance(weight, nn.Module):
            raise TypeError("weight is a module; use SparseLinear.from_linear")
        if isinstance(weight, Tensor) and weight.is_cuda:
            self._device, weight = weight.device, weight.cpu()
        matrix = weight if isinstance(weight, SparseMatrix) else SparseMatrix(weight)
        self.out_features, self.in_features = matrix.shape
        if bias is not None and bias.shape != (self.out_features,):
            raise ValueError(f"bias has shape {tuple(bias.shape)}; it must be ({matrix.shape[0]},)")
        self._shared = SharedMatrix(matrix)
        self._transposed = transposed
        is_plain = bias is not None and not isinstance(bias, nn.Parameter)
        self.register_parameter("bias", nn.Parameter(bias) if is_plain else bias)  # type: ignore[arg-type]

    @classmethod
    def from_linear(cls, layer: nn.Linear) -> "SparseLinear":
        """Pack the weight of `layer`, and share its bias."""
        return cls(layer.weight, layer.bias).train(layer.training)

    @property
    def matrix(self) -> SparseMatrix:
        """The packed weight."""
        return self._shared.matrix

    @property
    def weight(self) -> Tensor:
        """A read-only tensor, which is expanded for each operation that needs its values."""
        shape = self.matrix.shape[:: -1 if self._transposed else 1]
        return lazy_weight(
            shape, self._shared.dtype, lambda: self._dense_weight().to(self._device), self._device
        )

    def _dense_weight(self) -> Tensor:
        dense = self._shared.dense()
        return dense.T.contiguous() if self._transposed else dense

    def forward(self, input: Tensor) -> Tensor:
        """Multiply an `input` of shape (..., in_features). The result has its type."""
        if is_being_saved():
            # The graph gets the dense weight as a constant.
            return nn.functional.linear(input, self._shared.constant().to(self._device), self.bias)
        linear = torch.compiler.disable(_linear) if torch.compiler.is_compiling() else _linear  # type: ignore[no-untyped-call]
        y: Tensor = linear(input, self._parameters["bias"], self._shared.matrix)
        return y

    def extra_repr(self) -> str:
        """The sizes and the layout."""
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, sparsity={self.matrix.sparsity:.2f}, "
            f"layout={self.matrix.layout}"
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Serves `to`, `half` and the like."""
        probe = fn(torch.empty(0, dtype=self._shared.dtype, device=self._device))
        if not (probe.is_cpu or probe.is_cuda) or probe.dtype not in DTYPES:
            raise TypeError(
                f"a SparseLinear cannot become {probe.dtype} on {probe.device}; it runs on the "
                "CPU or a CUDA device, in float32, float16 or bfloat16"
            )
        if probe.dtype != self._shared.dtype:
            old = self.matrix
            self._shared.matrix = SparseMatrix.from_csr(*old.to_csr(), old.shape, dtype=probe.dtype)
        if probe.device != self._device:
            # The matrix stays on the host, and its first product on a device copies it there.
            self._device = probe.device
            self.matrix._packed.on_gpus = None
            _transposes.pop(self.matrix, None)
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call]

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self._dense_weight()
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Any],
        prefix: str,
        local_metadata: Mapping[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        key = prefix + "weight"
        rest = {name: value for name, value in state_dict.items() if name != key}
        super()._load_from_state_dict(
            rest, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        if key not in state_dict:
            missing_keys.append(key)
        elif (weight := state_dict[key]).shape != self.weight.shape:
            error_msgs.append(f"size mismatch for {key}: {weight.shape}, not {self.weight.shape}")
        else:
            weight = (weight.expand_all() if isinstance(weight, _LazyWeight) else weight).cpu()
            dtype = None if local_metadata.get("assign_to_params_buffers") else self.matrix.dtype
            self._shared.matrix = SparseMatrix(
                weight.T if self._transposed else weight, dtype=dtype
            )
