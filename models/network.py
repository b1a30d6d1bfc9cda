"""The network for clean pictures: a stack of convolutions that predicts what bicubic misses."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

CHANNELS = 32
FIRST_KERNEL = 5
SLOPE = 0.1
# Differences between neighbours are about this many times smaller than 1. The gain brings the
# features near 1, so that one learning rate suits every layer.
GAIN = 8.0

Layer = tuple[torch.Tensor, torch.Tensor]


@dataclass(frozen=True)
class Design:
    scale: int
    colours: int = 3
    channels: int = CHANNELS
    hidden_layers: int = 7
    first_kernel: int = FIRST_KERNEL

    @property
    def mode(self) -> str:
        """Pillow's."""
        return "RGB" if self.colours == 3 else "L"


DESIGNS = {
    **{f"x{scale}": Design(scale) for scale in (2, 3, 4)},
    "fast": Design(2, colours=1, channels=16, hidden_layers=2, first_kernel=3),
}


def blind_to_flat(weight: torch.Tensor) -> torch.Tensor:
    """Kernels that sum to zero cannot see flat colour, so they cannot shift or pattern it."""
    return GAIN * (weight - weight.mean((2, 3), keepdim=True))


def with_skip(layer: Layer) -> Layer:
    weight, bias = layer
    return weight + functional.pad(torch.eye(len(weight))[..., None, None], [1] * 4), bias


class Upscaler(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        width = design.channels
        self.first = nn.Conv2d(design.colours, width, design.first_kernel)
        self.hidden = nn.ModuleList(nn.Conv2d(width, width, 3) for _ in range(design.hidden_layers))
        self.last = nn.Conv2d(width, design.colours * design.scale**2, 3)
        nn.init.zeros_(self.last.weight)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)

    def layers(self) -> list[Layer]:
        """Weights and biases, with the skips and the gain folded in."""
        pairs = zip(*[iter(self.parameters())] * 2, strict=True)
        (first, first_bias), *hidden, (last, last_bias) = pairs
        return [
            (blind_to_flat(first), first_bias),
            *(with_skip(layer) for layer in hidden),
            (last / GAIN**2, last_bias / GAIN**2),
        ]

    def forward(self, x: torch.Tensor, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """The difference from bicubic, before the pixel shuffle."""
        first, *others = self.layers()
        # In f32: bf16 holds neither the pixels nor the kernels' zero sum.
        x = functional.pad(x, [self.design.first_kernel // 2] * 4, "replicate")
        x = functional.conv2d(x.contiguous(memory_format=torch.channels_last), *first).to(dtype)
        for weight, bias in others:
            x = functional.leaky_relu_(x, SLOPE)
            x = functional.conv2d(x, weight.to(dtype), bias.to(dtype), padding=1)
        return x
