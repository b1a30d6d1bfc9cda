"""Gathers the inputs of a model's linear layers, one block of the model at a time.

The model itself runs for each sample and block, so it makes its own masks and positions. In a
list of blocks that feed each other, those that are done return a kept output and compute nothing.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

import bandloom as bl
from bandloom.torch._pruned_layers import LinearWeight
from bandloom.torch._sparse_linear import DTYPES

# Of the Gram matrices that are gathered at once, unless a single one is larger.
_MOST_BYTES = 2**31


class _DoneError(Exception):
    """Ends a run of the model that has passed the layers in question."""


@dataclass
class _Chain:
    """Blocks that each run once, on the output of the one before."""

    blocks: list[nn.Module]
    done: int = 0
    outputs: list[Any] = field(default_factory=list)  # of the last done block, for each sample


class _OwnProducts(TorchFunctionMode):
    """Most of the time goes into linear layers, which torch runs slowly on many CPUs."""

    def __torch_function__(
        self, function: Any, _types: Any, given: Any = (), named: Any = None
    ) -> Any:
        if function is nn.functional.linear and not named and given[1].dtype in DTYPES:
            x, weight, bias = (*tree_map_only(Tensor, Tensor.detach, given), None)[:3]
            if (
                x.ndim > 1
                and weight.ndim == 2
                and (x.dtype, x.shape[-1]) == (weight.dtype, weight.shape[1])
            ):
                return bl.matmul(x, weight.T, bias=bias).contiguous()
        return function(*given, **named or {})


def _run(model: nn.Module, sample: Any) -> Any:
    with _OwnProducts():
        if isinstance(sample, Mapping):
            return model(**sample)
        return model(*sample) if isinstance(sample, tuple | list) else model(sample)


def _tensors(values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _copy(output: Any) -> Any:
    """The next block may work in place."""
    return tree_map_only(Tensor, Tensor.clone, output)


class Calibration:
    def __init__(
        self, model: nn.Module, weights: Sequence[LinearWeight], samples: list[Any]
    ) -> None:
        self._model, self._samples = model, samples
        calls: list[nn.Module] = []
        with contextlib.ExitStack() as hooks:
            for layer in model.modules():
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda own, _: calls.append(own))
                )
            wanted = _tensors(_run(model, samples[0]))
        self._places = {layer: place for place, layer in reversed(list(enumerate(calls)))}
        self._chains: list[_Chain] = []
        self._block_of: dict[nn.Module, nn.Module] = {}
        layers = {layer for weight in weights for layer in weight.layers.values()}
        for group in model.modules():
            is_list = (
                isinstance(group, nn.ModuleList | nn.Sequential) and group not in self._block_of
            )
            if is_list and layers & set(group.modules()) and self._is_chain(group, calls, wanted):
                self._chains.append(_Chain(list(group.children())))
                self._block_of |= {
                    own: block for block in group.children() for own in block.modules()
                }
        self.stages = self._stages_of(weights)

    def _is_chain(self, group: nn.Module, calls: list[nn.Module], wanted: list[Tensor]) -> bool:
        """Whether the model gives the same without all blocks but the last two."""
        blocks = list(group.children())
        inside = [own for own in calls if own in set(group.modules()) - {group}]
        if len(blocks) < 2 or [own for own in inside if own in blocks] != blocks:
            return False
        # No block's layer may be used by another block.
        places = [inside.index(block) for block in blocks] + [len(inside)]
        if any(
            set(inside[a:b]) - set(own.modules())
            for own, (a, b) in zip(blocks, pairwise(places), strict=True)
        ):
            return False
        chain = _Chain(blocks, len(blocks) - 1)
        with blocks[-2].register_forward_hook(lambda *given: chain.outputs.append(_copy(given[2]))):
            _run(self._model, self._samples[0])
        with contextlib.suppress(Exception), self._skipping([chain], 0):
            found = _tensors(_run(self._model, self._samples[0]))
            return bool(wanted) and torch.equal(found[0], wanted[0])
        return False

    def _place_of(self, weight: LinearWeight) -> int:
        """A block's weights count as one, also those that the first sample does not reach."""
        owners = (self._block_of.get(layer, layer) for layer in weight.layers.values())
        return min(self._places.get(owner, 2**62) for owner in owners)

    def _stages_of(self, weights: Sequence[LinearWeight]) -> list[list[LinearWeight]]:
        def block_of(weight: LinearWeight) -> nn.Module | None:
            return self._block_of.get(next(iter(weight.layers.values())))

        stages: list[list[LinearWeight]] = []
        for _, group in groupby(sorted(weights, key=self._place_of), block_of):
            room = 0
            for weight in group:
                size = 4 * weight.matrix().shape[1] ** 2
                if size > room or not stages:
                    stages.append([])
                    room = _MOST_BYTES
                stages[-1].append(weight)
                room -= size
        return stages

    @staticmethod
    @contextlib.contextmanager
    def _skipping(chains: Sequence[_Chain], sample: int) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for chain in chains:
                kept = _copy(chain.outputs[sample]) if chain.done else None
                for block in chain.blocks[: chain.done]:
                    if "forward" in vars(block):
                        undo.callback(vars(block).__setitem__, "forward", vars(block)["forward"])
                    else:
                        undo.callback(vars(block).pop, "forward")
                    vars(block)["forward"] = lambda *_, kept=kept, **__: kept
            yield

    def grams(self, stage: Sequence[LinearWeight]) -> list[Tensor]:
        """For each weight, the sum of its inputs' outer products. Stages must come in order."""
        grams = [
            torch.zeros((weight.matrix().shape[1],) * 2, dtype=torch.float32) for weight in stage
        ]
        # The projections of an attention share their input.
        last: list[Any] = [None, None, None]

        def adding_to(gram: Tensor) -> Callable[..., None]:
            def add(_layer: nn.Module, arguments: Any, keywords: Any) -> None:
                x = _tensors((arguments, keywords))[0]
                if last[0] is not x or not torch.equal(x, last[1]):
                    rows = x.reshape(-1, len(gram)).float()
                    last[:] = x, x.clone(), bl.matmul(rows.T, rows)
                gram.add_(last[2])

            return add

        def stop(*_: Any) -> None:
            raise _DoneError

        with contextlib.ExitStack() as hooks:
            for weight, gram in zip(stage, grams, strict=True):
                for layer in weight.layers.values():
                    hooks.enter_context(
                        layer.register_forward_pre_hook(adding_to(gram), with_kwargs=True)
                    )
            blocks = {self._block_of.get(own) for weight in stage for own in weight.layers.values()}
            if len(blocks) == 1 and (block := blocks.pop()) is not None:
                hooks.enter_context(block.register_forward_hook(stop))
            self._run_all(self._place_of(stage[0]))
        return grams

    def _run_all(self, place: int) -> None:
        """The blocks that come before `place` are pruned, so they are done after this."""
        reached = [sum(self._places[own] < place for own in chain.blocks) for chain in self._chains]
        for sample, given in enumerate(self._samples):
            with self._skipping(self._chains, sample), contextlib.ExitStack() as hooks:
                for chain, count in zip(self._chains, reached, strict=True):
                    if count > chain.done:

                        def keep(*call: Any, chain: _Chain = chain, sample: int = sample) -> None:
                            chain.outputs[sample : sample + 1] = [_copy(call[2])]

                        hooks.enter_context(chain.blocks[count - 1].register_forward_hook(keep))
                with contextlib.suppress(_DoneError):
                    _run(self._model, given)
        for chain, count in zip(self._chains, reached, strict=True):
            chain.done = count
