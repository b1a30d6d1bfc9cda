"""The network: a plain stack of convolutions that predicts what bicubic misses."""

import torch
from torch import nn
from torch.nn import functional

CHANNELS = 32
HIDDEN_LAYERS = 7
FIRST_KERNEL = 5
SLOPE = 0.1
# Differences between neighbours are about this many times smaller than 1. The gain brings the
# features near 1, so that one learning rate suits every layer.
GAIN = 8.0

Layer = tuple[torch.Tensor, torch.Tensor]


class Upscaler(nn.Module):
    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.first = nn.Conv2d(3, CHANNELS, FIRST_KERNEL)
        self.hidden = nn.ModuleList(nn.Conv2d(CHANNELS, CHANNELS, 3) for _ in range(HIDDEN_LAYERS))
        self.last = nn.Conv2d(CHANNELS, 3 * scale**2, 3)
        nn.init.zeros_(self.last.weight)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)

    def layers(self) -> list[Layer]:
        """Weights and biases, with the skips and the gain folded in."""
        pairs = zip(*[iter(self.parameters())] * 2, strict=True)
        (first, first_bias), *hidden, (last, last_bias) = pairs
        skip = nn.init.dirac_(torch.empty(CHANNELS, CHANNELS, 3, 3))
        return [
            # Kernels that sum to zero cannot see flat colour, so they cannot shift or pattern it.
            (GAIN * (first - first.mean((2, 3), keepdim=True)), first_bias),
            *((weight + skip, bias) for weight, bias in hidden),
            (last / GAIN**2, last_bias / GAIN**2),
        ]

    def forward(self, x: torch.Tensor, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """The difference from bicubic, before the pixel shuffle."""
        first, *others = self.layers()
        # In f32: bf16 holds neither the pixels nor the kernels' zero sum.
        x = functional.pad(x, [FIRST_KERNEL // 2] * 4, "replicate")
        x = functional.conv2d(x.contiguous(memory_format=torch.channels_last), *first).to(dtype)
        for weight, bias in others:
            x = functional.leaky_relu_(x, SLOPE)
            x = functional.conv2d(x, weight.to(dtype), bias.to(dtype), padding=1)
        return x
