"""The networks M1 and M2, with seeded random weights."""

import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Upscaler(nn.Module):
    """Convolutions and their activations, a shuffle by 4, and then a tanh or a skip."""

    def __init__(self, widths: list[int], first_kernel: int, has_skip: bool) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.has_skip = has_skip
        self.body = nn.Sequential()
        for i, outputs in enumerate(widths[1:]):
            kernel = 3 if i else first_kernel
            conv = nn.Conv2d(widths[i], outputs, kernel, padding=kernel // 2)
            nn.init.kaiming_normal_(conv.weight, a=0.25)
            self.body.extend([conv, nn.PReLU(outputs) if has_skip else nn.ReLU()])
        del self.body[-1]
        self.eval().requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        y = F.pixel_shuffle(self.body(x), 4)
        return y + F.interpolate(x, scale_factor=4.0) if self.has_skip else y.tanh()

    def convs(self) -> list[nn.Conv2d]:
        return [layer for layer in self.body if isinstance(layer, nn.Conv2d)]

    def export(self, path: Path) -> Path:
        x = torch.zeros(1, self.convs()[0].in_channels, 8, 8)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sides = {"x": {2: "height", 3: "width"}}
            torch.onnx.export(self, (x,), path, input_names=["x"], dynamic_axes=sides, dynamo=False)
        return path


def espcn() -> Upscaler:
    return Upscaler([1, 64, 32, 16], 5, has_skip=False)


def anime_video() -> Upscaler:
    return Upscaler([3, *[64] * 17, 48], 3, has_skip=True)
