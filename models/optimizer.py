"""Muon for the convolutions' weights, and Adam for the biases."""

import math
from typing import Any

import torch
from torch import nn

BIAS_RATE = 0.1  # relative to the weights'
WEIGHT_DECAY = 0.02
MOMENTUM = 0.95
# Of Keller Jordan's Muon: an odd polynomial that, applied five times, takes 0..1 to about 1.
POLYNOMIAL = (3.4445, -4.7750, 2.0315)


def orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """With its singular values near 1. torch.optim.Muon does this in bfloat16, which takes a third
    of a step where the CPU lacks that type."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonal(matrix.T).T
    first, third, fifth = POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = first * matrix + (third * square + fifth * square @ square) @ matrix
    return matrix


class Optimizer:
    """On a network this small, Muon's orthogonal steps need a fraction of Adam's time."""

    def __init__(self, network: nn.Module) -> None:
        self.weights = [p for p in network.parameters() if p.ndim == 4]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.adam = torch.optim.Adam([p for p in network.parameters() if p.ndim == 1], fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, mean in zip(self.weights, self.means, strict=True):
            # The heads of other scales have none.
            if weight.grad is None:
                continue
            ahead = weight.grad.lerp(mean.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
            length = rate * math.sqrt(max(1, ahead.shape[0] / ahead.shape[1]))
            weight.mul_(1 - rate * WEIGHT_DECAY).sub_(
                length * orthogonal(ahead).reshape(mean.shape)
            )
            weight.grad = None
        self.adam.param_groups[0]["lr"] = rate * BIAS_RATE
        self.adam.step()
        self.adam.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"means": self.means, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.means = state["means"]
        self.adam.load_state_dict(state["adam"])
