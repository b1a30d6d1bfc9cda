"""Gathers the inputs of a model's linear layers, one block of the model at a time.

The model itself runs for each sample and block, so it makes its own masks and positions. In a
list of blocks that feed each other, those that are done return a kept output and compute nothing.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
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
    outputs: dict[int, Any] = field(default_factory=dict)  # of the last done block, by sample

    def keep(self, sample: int, _block: nn.Module, _arguments: Any, output: Any) -> None:
        self.outputs[sample] = _copy(output)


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


def _calls_of(model: nn.Module, sample: Any) -> list[nn.Module]:
    calls: list[nn.Module] = []
    with contextlib.ExitStack() as hooks:
        for layer in model.modules():
            if not isinstance(layer, torch.jit.ScriptModule):
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda own, _: calls.append(own))
                )
        _run(model, sample)
    return calls


def _run_in_turn(blocks: list[nn.Module], calls: list[nn.Module]) -> bool:
    """Whether each runs once, in order, and uses no layer of another."""
    members = {block: set(block.modules()) for block in blocks}
    everyone = set[nn.Module]().union(*members.values())
    inside = [own for own in calls if own in everyone]
    if len(blocks) < 2 or [own for own in inside if own in members] != blocks:
        return False
    spans = pairwise([*map(inside.index, blocks), len(inside)])
    return all(set(inside[a:b]) <= members[own] for own, (a, b) in zip(blocks, spans, strict=True))


class Calibration:
    def __init__(
        self, model: nn.Module, weights: Sequence[LinearWeight], samples: list[Any]
    ) -> None:
        self._model, self._samples = model, samples
        self._layers = {layer for weight in weights for layer in weight.layers.values()}
        # A sample that the model refuses shows here, before any weight has changed.
        runs = [_calls_of(model, sample) for sample in samples]
        self._places = {layer: place for place, layer in reversed(list(enumerate(runs[0])))}
        self._chains: list[_Chain] = []
        self._block_of: dict[nn.Module, nn.Module] = {}
        for group in model.modules():
            blocks = list(group.children())
            if (
                isinstance(group, nn.ModuleList | nn.Sequential)
                and group not in self._block_of
                and self._layers & set(group.modules())
                and all(_run_in_turn(blocks, calls) for calls in runs)
                and self._only_feed_each_other(blocks)
            ):
                self._chains.append(_Chain(blocks))
                self._block_of |= {own: block for block in blocks for own in block.modules()}
        self.stages = self._stages_of(weights)

    def _inputs_of(self, layers: set[nn.Module]) -> list[tuple[nn.Module, float]]:
        """A fingerprint of each input that the first sample gives them."""
        found = []

        def note(layer: nn.Module, *given: Any) -> None:
            found.append((layer, float(_tensors(given)[0].double().cumsum(-1).square().sum())))

        with contextlib.ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(note, with_kwargs=True))
            _run(self._model, self._samples[0])
        return found

    def _only_feed_each_other(self, blocks: list[nn.Module]) -> bool:
        """Whether the other layers get the same inputs without all blocks, or all but the last."""
        for done in (len(blocks) - 1, len(blocks)):
            chain = _Chain(blocks, done)
            others = self._layers - {own for block in blocks[:done] for own in block.modules()}
            with blocks[done - 1].register_forward_hook(partial(chain.keep, 0)):
                wanted = self._inputs_of(others)
            found = None
            with contextlib.suppress(Exception), self._skipping([chain], 0):
                found = self._inputs_of(others)
            if found != wanted:
                return False
        return True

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
                        keep = partial(chain.keep, sample)
                        hooks.enter_context(chain.blocks[count - 1].register_forward_hook(keep))
                with contextlib.suppress(_DoneError):
                    _run(self._model, given)
        for chain, count in zip(self._chains, reached, strict=True):
            chain.done = count
