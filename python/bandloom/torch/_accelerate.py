"""Puts our operators into an existing model."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import CodeType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._jit_internal import is_scripting
from torch.overrides import TorchFunctionMode
from torch.overrides import _get_current_function_mode as _current_mode

from bandloom._native import default_min_sparsity
from bandloom.torch._functional import (
    interpolate,
    pixel_shuffle,
    pixel_unshuffle,
    torch_interpolate,
)
from bandloom.torch._pruned_layers import left_dense, make_sparse
from bandloom.torch._sparse_linear import SparseLinear


# TorchScript compiles only the first branch of each `forward`, and so gets torch's operators.
class Upsample(nn.Upsample):
    """`torch.nn.Upsample`."""

    def forward(self, input: Tensor) -> Tensor:
        """Resize `input`."""
        options = (self.size, self.scale_factor, self.mode, self.align_corners)
        if is_scripting():
            resized: Tensor = F.interpolate(input, *options, self.recompute_scale_factor)
        else:
            resized = interpolate(input, *options, self.recompute_scale_factor)
        return resized


class PixelShuffle(nn.PixelShuffle):
    """`torch.nn.PixelShuffle`."""

    def forward(self, input: Tensor) -> Tensor:
        """Shuffle `input`."""
        if is_scripting():
            return torch.pixel_shuffle(input, self.upscale_factor)
        return pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(nn.PixelUnshuffle):
    """`torch.nn.PixelUnshuffle`."""

    def forward(self, input: Tensor) -> Tensor:
        """Unshuffle `input`."""
        if is_scripting():
            return torch.pixel_unshuffle(input, self.downscale_factor)
        return pixel_unshuffle(input, self.downscale_factor)


# By exact type: a subclass may have a forward of its own, whose calls are redirected instead.
_LAYERS: dict[type[nn.Module], type[nn.Module]] = {
    nn.Upsample: Upsample,
    nn.UpsamplingNearest2d: Upsample,
    nn.UpsamplingBilinear2d: Upsample,
    nn.PixelShuffle: PixelShuffle,
    nn.PixelUnshuffle: PixelUnshuffle,
}
_OURS = {SparseLinear, *_LAYERS.values()}
_TORCHS: dict[type[nn.Module], type[nn.Module]] = {
    Upsample: nn.Upsample,
    PixelShuffle: nn.PixelShuffle,
    PixelUnshuffle: nn.PixelUnshuffle,
}
_MARK = "_redirects_to_bandloom"
# An attribute of a swapped layer that had a subclass of the type in `_TORCHS`.
_FORMER_TYPE = "_type_before_bandloom"
_INTERPOLATE_KEYWORDS = frozenset(inspect.signature(interpolate).parameters)
_FUNCTION_NAMES = ("interpolate", "pixel_shuffle", "pixel_unshuffle")


class _Redirect(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        # A later torch may have more arguments.
        if func is torch_interpolate and all(key in _INTERPOLATE_KEYWORDS for key in kwargs or ()):
            func = interpolate
        elif func is torch.pixel_shuffle:
            func = pixel_shuffle
        elif func is torch.pixel_unshuffle:
            func = pixel_unshuffle
        return func(*args, **(kwargs or {}))


@cache
def _redirecting(kind: type[nn.Module]) -> type[nn.Module]:
    """A subclass of the same name. It leaves `forward` alone, which many tools inspect."""

    def call(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling() and isinstance(_current_mode(), _Redirect):  # type: ignore[no-untyped-call]
            return kind.__call__(self, *args, **kwargs)
        with _Redirect():
            return kind.__call__(self, *args, **kwargs)

    def reduce(self: nn.Module, _protocol: int) -> tuple[Any, ...]:
        return _new_redirecting, (kind,), self.__getstate__()  # type: ignore[no-untyped-call]

    members = {
        "__call__": call,
        "__reduce_ex__": reduce,
        "__module__": kind.__module__,
        "__qualname__": kind.__qualname__,
        _MARK: True,
    }
    return type(kind.__name__, (kind,), members)


def _new_redirecting(kind: type[nn.Module]) -> nn.Module:
    """Pickles name this function."""
    return kind.__new__(_redirecting(kind))  # type: ignore[arg-type]


@dataclass(frozen=True)
class AccelerateReport:
    """What `accelerate` replaced, by each module's name in the model."""

    layers: dict[str, str] = field(default_factory=dict)
    """The type that each swapped layer had."""
    functions: dict[str, list[str]] = field(default_factory=dict)
    """The functions that a module's methods name. Calls from helpers are redirected too."""
    left_dense: dict[str, str] = field(default_factory=dict)
    """Why each of these pruned layers was not swapped."""

    def __str__(self) -> str:
        """One line for each replacement."""
        lines = [f"{name or '(model)'}: swapped {kind}" for name, kind in self.layers.items()]
        lines += [
            f"{name or '(model)'}: redirected {', '.join(functions)}"
            for name, functions in self.functions.items()
        ]
        lines += [
            f"{name or '(model)'}: left dense; {why}" for name, why in self.left_dense.items()
        ]
        return (
            "\n".join(lines) or "no layer or method that resizes, shuffles or is pruned was found"
        )


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*inner)


def _functions_named_by(kind: type[nn.Module]) -> list[str]:
    names: set[str] = set()
    for base in kind.__mro__:
        for method in vars(base).values():
            if inspect.isfunction(method) and hasattr(inspect.unwrap(method), "__code__"):
                names |= _names_in(inspect.unwrap(method).__code__)
    return [name for name in _FUNCTION_NAMES if name in names]


def _check_module(module: object) -> None:
    if not isinstance(module, nn.Module):
        raise TypeError(f"module is a {type(module).__name__}; it must be a torch.nn.Module")


def accelerate(
    module: nn.Module, *, min_sparsity: float = default_min_sparsity, tokens: int | None = None
) -> AccelerateReport:
    """Put Bandloom's operators into `module`, in place, and report what was replaced.

    Upsample, PixelShuffle and PixelUnshuffle layers are swapped. `F.interpolate`,
    `F.pixel_shuffle` and `F.pixel_unshuffle` are redirected during a call of `module`, or of a
    submodule that names one of them; in a model with sparse layers, only of the latter.

    Each `Linear`, and `Conv1D` of GPT-2, whose weight has a share of at least `min_sparsity` zeros
    becomes a `SparseLinear`, and its dense weight is freed. A weight that is tied to an embedding
    stays dense. Hooks and the state dict stay as they are. With `tokens`, every sparse layer takes
    the layout that suits so many at a time, as `SparseMatrix.for_tokens` does.
    """
    _check_module(module)
    if isinstance(module, torch.jit.ScriptModule):
        raise TypeError("module is TorchScript, which runs no Python; pass the original module")
    if not 0 <= min_sparsity <= 1:
        raise ValueError(f"min_sparsity is {min_sparsity}; it must be from 0 to 1")
    if tokens is not None and tokens < 1:
        raise ValueError(f"tokens is {tokens}; it must be at least 1")
    report = AccelerateReport(dict(make_sparse(module, min_sparsity)))
    sparse = [own._shared for own in module.modules() if isinstance(own, SparseLinear)]
    if tokens is not None:
        for shared in sparse:
            shared.matrix = shared.matrix.for_tokens(tokens)
    report.left_dense.update(left_dense(module, min_sparsity))
    # Redirecting costs microseconds per torch call, which halves a small language model's speed.
    redirects_all = not sparse
    for name, layer in module.named_modules():
        kind = type(layer)
        if kind in _LAYERS:
            layer.__class__ = _LAYERS[kind]
            if kind is not _TORCHS[_LAYERS[kind]]:
                setattr(layer, _FORMER_TYPE, kind.__name__)
            report.layers[name] = kind.__name__
        elif kind not in _OURS and not isinstance(layer, torch.jit.ScriptModule):
            if functions := _functions_named_by(kind):
                report.functions[name] = functions
            if (functions or (redirects_all and layer is module)) and not hasattr(kind, _MARK):
                layer.__class__ = _redirecting(kind)  # type: ignore[arg-type]
    return report


def restore(module: nn.Module) -> None:
    """Give `module` torch's own resizes and shuffles back, in place, as before `accelerate`.

    Its pickles then need no Bandloom, unless it has sparse layers, which stay as they are.
    """
    _check_module(module)
    for layer in module.modules():
        kind = type(layer)
        if kind in _TORCHS:
            layer.__class__ = getattr(nn, vars(layer).pop(_FORMER_TYPE, _TORCHS[kind].__name__))
        elif _MARK in vars(kind):
            layer.__class__ = kind.__bases__[0]
