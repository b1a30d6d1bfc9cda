"""The restoring network: one body for all scales, and a small head for each.

Half of its work is done at half the size, where a layer is twice as wide for the same time, and
sees across whole blocks of a JPEG.
"""

import functools
from collections.abc import Callable, Iterable

import torch
from torch import nn
from torch.nn import functional

from .network import CHANNELS, FIRST_KERNEL, GAIN, SLOPE, Layer, blind_to_flat, with_skip
from .winograd import ActivatedConv

SCALES = (1, 2, 3, 4)
WIDE = 2 * CHANNELS
EARLY_LAYERS, COARSE_LAYERS, LATE_LAYERS = 2, 5, 5

Step = Callable[[torch.Tensor, Layer], torch.Tensor]


def stack(channels: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(channels, channels, 3) for _ in range(count))


def layer_of(conv: nn.Conv2d) -> Layer:
    assert conv.bias is not None
    return conv.weight, conv.bias


def skipping(convs: Iterable[nn.Module]) -> list[Layer]:
    return [with_skip(layer_of(conv)) for conv in convs if isinstance(conv, nn.Conv2d)]


def on_picture(x: torch.Tensor, layer: Layer) -> torch.Tensor:
    weight, bias = (tensor.to(x.dtype) for tensor in layer)
    side = weight.shape[-1]
    if side == 3 and x.dtype == torch.float32:
        y: torch.Tensor = ActivatedConv.apply(x, weight, bias)  # type: ignore[no-untyped-call]
        return y
    y = functional.conv2d(x, weight, bias, stride=2 - side % 2, padding=(side - 1) // 2)
    return functional.leaky_relu_(y, SLOPE)


def on_flat(x: torch.Tensor, layer: Layer) -> torch.Tensor:
    """Of a picture whose pixels are all alike, given as one pixel."""
    return functional.leaky_relu_(functional.linear(x, layer[0].sum((2, 3)), layer[1]), SLOPE)


def through(x: torch.Tensor, layers: Iterable[Layer], step: Step) -> torch.Tensor:
    return functools.reduce(step, layers, x)


class Restorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, CHANNELS, FIRST_KERNEL)
        # The strength only moves the first bias, so it costs nothing when the model runs.
        self.per_strength = nn.Parameter(torch.randn(CHANNELS) * 0.7)
        self.early = stack(CHANNELS, EARLY_LAYERS)
        self.down = nn.Conv2d(CHANNELS, WIDE, 2)
        self.coarse = stack(WIDE, COARSE_LAYERS)
        self.up = nn.Conv2d(WIDE, 4 * CHANNELS, 1, bias=False)
        self.late = stack(CHANNELS, LATE_LAYERS)
        self.necks = stack(CHANNELS, len(SCALES))
        self.lasts = nn.ModuleList(nn.Conv2d(CHANNELS, 3 * s**2, 3, bias=False) for s in SCALES)
        for name, parameter in self.named_parameters():
            if name.endswith("bias") or name.startswith("lasts"):
                nn.init.zeros_(parameter)

    def first_weight(self) -> torch.Tensor:
        return blind_to_flat(self.first.weight)

    def first_bias(self, strength: torch.Tensor) -> torch.Tensor:
        return layer_of(self.first)[1] + (strength[:, None] - 0.5) * self.per_strength

    def coarse_layers(self) -> list[Layer]:
        return [layer_of(self.down), *skipping(self.coarse)]

    def head(self, scale: int) -> tuple[Layer, torch.Tensor]:
        last = self.lasts[scale - 1].get_parameter("weight")
        return skipping([self.necks[scale - 1]])[0], last / GAIN**2

    def forward(
        self,
        x: torch.Tensor,
        strength: torch.Tensor,
        scale: int,
        dtype: torch.dtype = torch.float32,
    ) -> torch.Tensor:
        """The difference from bicubic, before the pixel shuffle. Sides must be even.

        Both shuffles get what their layer gives less what it gives for a flat colour, which would
        else become a grid.
        """
        neck, last = self.head(scale)
        early, coarse = skipping(self.early), self.coarse_layers()
        late = [*skipping(self.late), neck]

        bias = self.first_bias(strength)
        flat = through(functional.leaky_relu(bias, SLOPE), early, on_flat)
        flat_up = functional.linear(through(flat, coarse, on_flat), self.up.weight.flatten(1))
        flat_last = functional.linear(through(flat, late, on_flat), last.sum((2, 3)))

        # In f32: bf16 holds neither the pixels nor the kernels' zero sum.
        x = functional.pad(x, [FIRST_KERNEL // 2] * 4, "replicate")
        x = functional.conv2d(x.contiguous(memory_format=torch.channels_last), self.first_weight())
        x = functional.leaky_relu_(x.add_(bias[..., None, None]).to(dtype), SLOPE)
        x = through(x, early, on_picture)
        wide = through(x, coarse, on_picture).permute(0, 2, 3, 1)
        up = wide @ self.up.weight.flatten(1).T.to(dtype) - flat_up.to(dtype)[:, None, None]
        # ONNX's DCR order, on channels that are last in memory.
        up = torch.unflatten(up, 3, (2, 2 * CHANNELS)).transpose(2, 3)
        x = x + up.reshape(len(x), *x.shape[2:], CHANNELS).permute(0, 3, 1, 2)
        x = functional.conv2d(through(x, late, on_picture), last.to(dtype), padding=1)
        return x - flat_last.to(dtype)[..., None, None]
