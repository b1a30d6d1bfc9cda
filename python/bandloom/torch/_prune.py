"""Prunes the linear layers of a model."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

import bandloom as bl
from bandloom.torch._calibration import Calibration
from bandloom.torch._pruned_layers import LinearWeight, linear_weights
from bandloom.torch._reconstruct import pruned
from bandloom.torch._sparse_linear import SparseLinear


def prune(
    module: nn.Module,
    sparsity: float | str,
    *,
    skip: Sequence[str] = (),
    calibration: Iterable[Any] | None = None,
    progress: bool = True,
) -> list[str]:
    """Prune the weight of each `Linear` and `Conv1D` in place, and return the layers' names.

    A weight that is tied to an embedding stays whole. Pruning without retraining costs quality,
    and far more without `calibration`.

    Args:
        module: Any model on the CPU.
        sparsity: Each weight's share of zeros, or "2:4".
        skip: The names of submodules that stay whole.
        calibration: Inputs of the model, each a tensor, a tuple of arguments or a mapping of
            keywords. With them, the weights go whose loss changes the layer's outputs least, and
            the others are corrected for it, as in SparseGPT. Without them, the smallest go.
        progress: Whether calibrated pruning shows a bar on standard error.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"module is a {type(module).__name__}; bandloom.prune takes arrays")
    bl.prune(torch.empty(0, device="cpu"), sparsity)
    skipped: set[nn.Module] = set()
    for name in [skip] if isinstance(skip, str) else skip:
        try:
            skipped.update(module.get_submodule(name).modules())
        except AttributeError:
            raise ValueError(f"skip names {name!r}, which is no submodule") from None
    if any(isinstance(layer, SparseLinear) for layer in set(module.modules()) - skipped):
        raise ValueError("the model has SparseLinear layers; prune before accelerate, or skip them")
    weights = [w for w in linear_weights(module) if skipped.isdisjoint(w.layers.values())]
    for weight in weights:
        if not weight.parameter().is_cpu:
            raise ValueError(f"{next(iter(weight.layers))} is not on the CPU")
    if calibration is not None:
        _prune_by_inputs(module, weights, sparsity, _samples_of(calibration), progress)
    else:
        for weight in weights:
            bl.prune(weight.matrix(), sparsity, out=weight.matrix())
    return [name for weight in weights for name in weight.layers]


def _samples_of(calibration: Iterable[Any]) -> list[Any]:
    if isinstance(calibration, Tensor | Mapping | str):
        raise TypeError("calibration must be an iterable of inputs; put a single input in a list")
    if not (samples := list(calibration)):
        raise ValueError("calibration is empty")
    return samples


def _show(done: int, total: int) -> None:
    bar = "#" * (30 * done // total)
    ending = "\n" * (done == total)
    print(f"\rpruning [{bar:30}] {done}/{total}", end=ending, file=sys.stderr, flush=True)


@torch.no_grad()
def _prune_by_inputs(
    module: nn.Module,
    weights: list[LinearWeight],
    sparsity: float | str,
    samples: list[Any],
    progress: bool,
) -> None:
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        calibration = Calibration(module, weights, samples)
        for done, stage in enumerate(calibration.stages, 1):
            for weight, gram in zip(stage, calibration.grams(stage), strict=True):
                _prune_one(weight, gram, sparsity)
            if progress:
                _show(done, len(calibration.stages))
    finally:
        for layer, training in modes.items():
            layer.training = training


def _prune_one(weight: LinearWeight, gram: Tensor, sparsity: float | str) -> None:
    name, matrix = next(iter(weight.layers)), weight.matrix()
    if not gram.isfinite().all():
        raise ValueError(f"the inputs of {name} are not finite; the layers before it are pruned")
    if gram.any():
        matrix.copy_(pruned(matrix, gram, sparsity))
        return
    message = f"the calibration gives {name} no input, so it is pruned by magnitude"
    warnings.warn(message, bl.BandloomWarning, stacklevel=5)
    bl.prune(matrix, sparsity, out=matrix)
