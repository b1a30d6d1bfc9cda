"""Prunes one matrix so that its outputs change least, by SparseGPT (Frantar and Alistarh, 2023).

Columns are taken from left to right. The error of each weight that goes is spread over the
columns to its right, through the Cholesky factor of the inputs' inverse Gram matrix.
"""

import torch
from torch import Tensor

import bandloom as bl

# The columns among which weights are chosen at once, and whose errors are passed on together.
_BLOCK = 128
# As a share of the mean diagonal.
_DAMPING = 0.01
_REFINEMENTS = 16


def pruned(weight: Tensor, gram: Tensor, sparsity: float | str) -> Tensor:
    """`weight` is (outputs, inputs), and `gram` the sum of each input's product with itself."""
    gram = gram / gram.diagonal().mean()
    gram.diagonal().add_(_DAMPING)
    # The strongest inputs go first, while many columns are left to make up for them. Groups of
    # four must stay together.
    is_grouped = isinstance(sparsity, str)
    order = torch.arange(len(gram)) if is_grouped else gram.diagonal().argsort(descending=True)
    gram, original = gram[order][:, order], weight.float()[:, order]
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram.double()))
    factor = torch.linalg.cholesky(inverse, upper=True).float()
    columns = original.T.contiguous()
    dropped = _sweep(columns, factor, sparsity)
    result = _refitted(columns.T, original, gram, dropped.T)
    return result[:, order.argsort()]


def _least(losses: Tensor, count: int, dim: int) -> Tensor:
    chosen = losses.topk(count, dim, largest=False, sorted=False).indices
    return torch.zeros_like(losses, dtype=torch.bool).scatter_(dim, chosen, True)


def _sweep(columns: Tensor, factor: Tensor, sparsity: float | str) -> Tensor:
    """Prune in place, and return which weights went. Each row of `columns` is one input's."""
    dropped = torch.zeros_like(columns, dtype=torch.bool)
    pivots = factor.diagonal()[:, None]
    for first in range(0, len(columns), _BLOCK):
        end = min(first + _BLOCK, len(columns))
        if not isinstance(sparsity, str):
            # The zeros that are still owed fall wherever they cost least, here or further on.
            owed = round(sparsity * columns.numel()) - int(dropped[:first].sum())
            losses = (columns[first:] / pivots[first:]).abs()
            dropped[first:end] = _least(losses.flatten(), owed, 0).view_as(losses)[: end - first]
        errors = torch.empty_like(columns[first:end])
        for i in range(first, end):
            if isinstance(sparsity, str) and i % 4 == 0:
                losses = (columns[i : i + 4] / pivots[i : i + 4]).abs()
                dropped[i : i + 4] = _least(losses, max(len(losses) - 2, 0), 0)
            errors[i - first] = columns[i] * dropped[i] / pivots[i]
            columns[i].masked_fill_(dropped[i], 0)
            columns[i + 1 : end].addr_(factor[i, i + 1 : end], errors[i - first], alpha=-1)
        columns[end:].addmm_(factor[first:end, end:].T, errors, alpha=-1)
    return dropped


def _refitted(weight: Tensor, original: Tensor, gram: Tensor, dropped: Tensor) -> Tensor:
    """The sweep corrects only to the right. Conjugate gradients let all that are kept help."""

    def dots(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum(1, keepdim=True).clamp_(min=1e-30)

    residual = bl.matmul(original - weight, gram).masked_fill_(dropped, 0)
    direction = residual / gram.diagonal()
    progress = dots(residual, direction)
    for _ in range(_REFINEMENTS):
        response = bl.matmul(direction, gram).masked_fill_(dropped, 0)
        step = progress / dots(direction, response)
        weight, residual = weight + step * direction, residual - step * response
        scaled = residual / gram.diagonal()
        last, progress = progress, dots(residual, scaled)
        direction = scaled + progress / last * direction
    return weight
