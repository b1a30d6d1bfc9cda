"""From a torch module to ONNX that is known to give torch's numbers. It imports torch and onnx."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from bandloom._model import Model

OPSET = 18
# Of the peak of torch's result: a quarter of a level of an 8-bit picture.
TOLERANCE = 1e-3
# With this in its metadata, a file runs at no other size than it declares.
KEEPS_SIZE = "bandloom.keeps_size"

Inputs = tuple[torch.Tensor, ...]

_PLAIN_POOLS: dict[Any, Callable[..., torch.Tensor]] = {
    functional.adaptive_max_pool2d: functional.max_pool2d,
    functional.adaptive_avg_pool2d: functional.avg_pool2d,
}


def _are_computed(sizes: Any) -> bool:
    return isinstance(sizes, Sequence) and len(sizes) > 0 and all(map(torch.is_tensor, sizes))


class _FollowingSizes(TorchFunctionMode):
    """Replaces two calls that a trace cannot follow. It gives computed sizes as tensors."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        # This would make constants of them.
        if func is torch.tensor and args and _are_computed(args[0]):
            return torch.stack(list(args[0])).to(kwargs.get("dtype") or args[0][0].dtype)
        # ONNX has no pool to such a size. One to a fraction of its input is a plain pool.
        if func in _PLAIN_POOLS and len(args) == 2 and not kwargs.get("return_indices"):
            x, size = args
            if _are_computed(size):
                pairs = list(zip(map(int, x.shape[-2:]), map(int, size), strict=True))
                if all(before % after == 0 for before, after in pairs):
                    return _PLAIN_POOLS[func](x, [before // after for before, after in pairs])
        return func(*args, **kwargs)


@contextlib.contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Each submodule gets its own mode back."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part, was_training in modes:
            part.training = was_training


def exported(module: torch.nn.Module, example: Inputs, free_axes: Sequence[int]) -> bytes:
    """`free_axes` are those of the inputs that are batches of pictures."""
    names = ["input" if len(example) == 1 else f"input{i}" for i in range(len(example))]
    labels = {axis: {0: "batch", 2: "height", 3: "width"}[axis] for axis in free_axes}
    axes = {name: labels for name, x in zip(names, example, strict=True) if x.ndim == 4 and labels}
    file = io.BytesIO()
    # The check that follows says more than the tracer's warnings.
    with warnings.catch_warnings(), _FollowingSizes():
        warnings.simplefilter("ignore")
        # The default exporter takes many times as long, and writes PixelUnshuffle wrongly.
        torch.onnx.export(
            module,
            example,
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=names,
            output_names=["output"],
            dynamic_axes=axes,
        )
    if free_axes:
        return file.getvalue()
    model = onnx.load_from_string(file.getvalue())
    model.metadata_props.add(key=KEEPS_SIZE, value="1")
    return bytes(model.SerializeToString())


def _listed(results: Any) -> list[np.ndarray]:
    several = results if isinstance(results, tuple | list) else [results]
    return [np.asarray(torch.as_tensor(result).double()) for result in several]


def checked(model: Callable[..., Any], module: Callable[..., Any], inputs: Inputs) -> float:
    """Return the largest difference from the module, as a share of the peak of its result."""
    where = f"for an input of shape {tuple(inputs[0].shape)}"
    # A module may write to its input.
    expected = _listed(module(*(x.clone() for x in inputs)))
    worst = 0.0
    for ours, theirs in zip(_listed(model(*inputs)), expected, strict=True):
        if ours.shape != theirs.shape:
            raise ValueError(f"{where}, the export gives shape {ours.shape}, not {theirs.shape}")
        if not np.isfinite(theirs).all():
            raise ValueError(f"{where}, torch's own result is not finite")
        peak = max(np.abs(theirs).max(initial=0), np.finfo(np.float32).tiny)
        error = float(np.abs(ours - theirs).max(initial=0) / peak)
        if not error <= TOLERANCE:
            raise ValueError(f"{where}, the export is {error:.2g} of the peak away from torch")
        worst = max(worst, error)
    return worst


def like(x: torch.Tensor, shape: Sequence[int], seed: int = 0) -> torch.Tensor:
    """Elements of `x`, drawn at random."""
    generator = torch.Generator().manual_seed(seed)
    return x.flatten()[torch.randint(x.numel(), tuple(shape), generator=generator)]


def first_line(error: Exception) -> str:
    """With the next one, if it ends in a colon."""
    text = str(error).strip().replace(":\n", ":")
    return " ".join(text.partition("\n")[0].split())[:300] or type(error).__name__


def _other_inputs(module: torch.nn.Module, example: Inputs) -> Inputs:
    """Of the least regular size that the module takes, in a larger batch if it takes that."""
    for multiple in (1, 2, 4, 8, 16, 32, 64):
        for more in (1, 0):
            growth = (more, 0, multiple, 3 * multiple)
            inputs = tuple(
                like(x, np.add(x.shape, growth).tolist()) if x.ndim == 4 else x for x in example
            )
            with contextlib.suppress(Exception):
                module(*(x.clone() for x in inputs))
                return inputs
    raise ValueError("the module itself ran at no other size")


def from_torch(module: torch.nn.Module, example: Inputs) -> tuple[bytes, str | None]:
    """Return a checked file, and why it keeps the example's size if it does."""
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module is a {type(module).__name__}; it must be a torch.nn.Module")
    if not example or not all(torch.is_tensor(x) for x in example):
        raise TypeError("example must be a tensor, or a tuple of tensors")
    reason = None
    with evaluating(module):
        if any(x.ndim == 4 for x in example):
            try:
                model = Model(data := exported(module, example, (0, 2, 3)))
                checked(model, module, example)
                checked(model, module, _other_inputs(module, example))
                return data, None
            except (RuntimeError, ValueError) as error:
                reason = first_line(error)
        data = exported(module, example, ())
        # Other values too: a trace takes the branches of its example.
        for inputs in (example, tuple(like(x, x.shape) for x in example)):
            checked(Model(data), module, inputs)
    return data, reason
