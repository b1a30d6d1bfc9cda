"""Muon for the convolutions' weights, and Adam for the biases."""

import torch

from .network import Upscaler

BIAS_RATE = 0.1  # relative to the weights'
WEIGHT_DECAY = 0.02


class Optimizer:
    """On a network this small, Muon's orthogonal steps need a fraction of Adam's time."""

    def __init__(self, network: Upscaler) -> None:
        self.weights = [p for p in network.parameters() if p.ndim == 4]
        # torch's Muon takes only matrices. These share the weights' memory.
        self.matrices = [weight.detach().view(len(weight), -1) for weight in self.weights]
        self.muon = torch.optim.Muon(self.matrices, weight_decay=WEIGHT_DECAY)
        self.adam = torch.optim.Adam([p for p in network.parameters() if p.ndim == 1], fused=True)

    def step(self, rate: float) -> None:
        for weight, matrix in zip(self.weights, self.matrices, strict=True):
            assert weight.grad is not None
            matrix.grad, weight.grad = weight.grad.reshape(matrix.shape), None
        self.muon.param_groups[0]["lr"] = rate
        self.adam.param_groups[0]["lr"] = rate * BIAS_RATE
        self.muon.step()  # type: ignore[no-untyped-call]
        self.adam.step()
        self.adam.zero_grad()
