"""Finds the linear layers of a model, and makes those that are pruned sparse."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

import bandloom as bl
from bandloom.torch._sparse_linear import DTYPES, SharedMatrix, SparseLinear


def is_transposed(layer: nn.Module) -> bool:
    """GPT-2's `Conv1D` is a linear layer whose weight is (inputs, outputs)."""
    kind = type(layer)
    return kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")


@dataclass(frozen=True)
class LinearWeight:
    """A parameter that is the weight of linear layers of one kind, and nothing else."""

    layers: dict[str, nn.Module]
    transposed: bool

    def parameter(self) -> nn.Parameter:
        weight = next(iter(self.layers.values()))._parameters["weight"]
        assert weight is not None
        return weight

    def matrix(self) -> Tensor:
        """As (outputs, inputs)."""
        weight = self.parameter().detach()
        return weight.T if self.transposed else weight

    def replace(self, matrix: bl.SparseMatrix) -> None:
        """Change the layers in place, so that their hooks and all references to them stay."""
        shared = SharedMatrix(matrix)
        for layer in self.layers.values():
            del layer._parameters["weight"]
            layer.__class__ = SparseLinear
            outputs, inputs = matrix.shape
            vars(layer).update(
                _shared=shared,
                _transposed=self.transposed,
                in_features=inputs,
                out_features=outputs,
            )


def linear_weights(model: nn.Module) -> list[LinearWeight]:
    """One that is tied to an embedding is left out: the embedding would keep it anyway.

    So are subclasses and layers that something has wrapped, which may compute anything.
    """
    owners: defaultdict[int, list[tuple[str, nn.Module, str]]] = defaultdict(list)
    for name, layer in model.named_modules():
        for key, tensor in (*layer._parameters.items(), *layer._buffers.items()):
            if tensor is not None:
                owners[id(tensor)].append((name, layer, key))
    return [
        LinearWeight({name: layer for name, layer, _ in uses}, is_transposed(uses[0][1]))
        for uses in owners.values()
        if all(key == "weight" and _is_plain(layer, type(uses[0][1])) for _, layer, key in uses)
    ]


def _is_plain(layer: nn.Module, kind: type[nn.Module]) -> bool:
    return (
        type(layer) is kind
        and (kind is nn.Linear or is_transposed(layer))
        and "forward" not in vars(layer)
        and type(layer._parameters.get("weight")) is nn.Parameter
        and "bias" in layer._parameters
    )


def _is_pruned(weight: Tensor, min_sparsity: float) -> bool:
    if not weight.is_cpu or weight.dtype not in DTYPES or weight.layout != torch.strided:
        return False
    zeros = weight.numel() - int(weight.count_nonzero())
    # A layer of nothing but zeros is one that training has yet to fill, such as LoRA's second.
    return zeros < weight.numel() and zeros + 0.5 >= min_sparsity * weight.numel()


def make_sparse(model: nn.Module, min_sparsity: float) -> Iterator[tuple[str, str]]:
    """Yield the name and the former type of each layer that became a `SparseLinear`."""
    for weight in linear_weights(model):
        if _is_pruned(weight.parameter().detach(), min_sparsity):
            kinds = [(name, type(layer).__name__) for name, layer in weight.layers.items()]
            weight.replace(bl.SparseMatrix(weight.matrix()))
            yield from kinds
    keep_dense_batches(model)


def keep_dense_batches(model: nn.Module) -> None:
    """An encoder looks only at its first layer before it nests a padded batch."""
    for encoder in model.modules():
        if isinstance(encoder, nn.TransformerEncoder) and any(
            isinstance(layer, SparseLinear) for layer in encoder.modules()
        ):
            encoder.use_nested_tensor = False


def left_dense(model: nn.Module, min_sparsity: float) -> Iterator[tuple[str, str]]:
    """Yield the name of each pruned linear layer that is not sparse, and the reason."""
    for name, layer in model.named_modules():
        weight = layer._parameters.get("weight", vars(layer).get("weight"))
        is_linear = isinstance(layer, nn.Linear) or is_transposed(layer)
        if (
            is_linear
            and type(weight) in {Tensor, nn.Parameter}
            and weight is not None
            and _is_pruned(weight.detach(), min_sparsity)
        ):
            if hasattr(layer, "weight_mask"):
                yield name, "call torch.nn.utils.prune.remove on it first"
            elif _is_plain(layer, type(layer)):
                yield name, "its weight is tied to another kind of layer"
            else:
                yield name, "it is a subclass, or is wrapped"
