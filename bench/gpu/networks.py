"""Upscalers as torch modules with seeded weights, and as ONNX files for a machine without `onnx`.

python -m bench.gpu.networks FOLDER
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import bandloom as bl


def _conv(inputs: int, outputs: int, side: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, padding=side // 2)


def _espcn() -> nn.Module:
    layers = [_conv(3, 64, 5), nn.Tanh(), _conv(64, 32), nn.Tanh(), _conv(32, 27)]
    return nn.Sequential(*layers, nn.PixelShuffle(3))


class _Compact(nn.Module):
    """The shape of Real-ESRGAN's model for video."""

    def __init__(self) -> None:
        super().__init__()
        body = [layer for inputs in [3] + [64] * 16 for layer in (_conv(inputs, 64), nn.PReLU(64))]
        self.layers = nn.Sequential(*body, _conv(64, 48), nn.PixelShuffle(4))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(x) + F.interpolate(x, scale_factor=4.0)
        return y


class _Residual(nn.Module):
    """The shape of EDSR, with 8 blocks of 32 channels."""

    def __init__(self) -> None:
        super().__init__()
        self.head = _conv(3, 32)
        self.blocks = nn.ModuleList(
            nn.Sequential(_conv(32, 32), nn.ReLU(), _conv(32, 32)) for _ in range(8)
        )
        self.tail = nn.Sequential(_conv(32, 12), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.head(x)
        for block in self.blocks:
            x = x + block(x)
        y: Tensor = self.tail(x)
        return y


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "espcn_x3": _espcn,
    "compact_x4": _Compact,
    "residual_x2": _Residual,
}


def network(name: str) -> nn.Module:
    """The weights come from NumPy, which the kit brings along, so any torch gets the same."""
    module, random = NETWORKS[name]().eval().requires_grad_(False), np.random.default_rng(0)
    for weight in module.parameters():
        spread = weight[0].numel() ** -0.5 if weight.dim() > 1 else 0.1
        weight.copy_(torch.from_numpy(random.normal(0, spread, weight.shape)))
    return module


if __name__ == "__main__":
    for own in NETWORKS:
        path = Path(sys.argv[1], f"{own}.onnx")
        bl.Model.from_torch(network(own), torch.rand(1, 3, 16, 16), save_to=path)
