"""Small random torch modules that use their own height, width and batch in many ways.

Each step maps a feature map `y` of 8 channels, with sides `h` and `w`, to another. `k` is a small
number that was drawn for it.
"""

import math
import random

import torch
import torch.nn.functional as F
from torch import nn

CHANNELS = 8


def conv(inputs, outputs, side=3, **options):
    return nn.Conv2d(inputs, outputs, side, **{"padding": side // 2, **options})


def stack(*layers):
    return nn.Sequential(*layers)


def resize(y, size, mode="bilinear"):
    return F.interpolate(y, size, mode=mode)


# These never look at a size, and must run at every other in silence.
PLAIN = {
    "conv": lambda k: stack(conv(8, 8, 2 * k - 1), nn.PReLU(8)),
    "valid": lambda k: conv(8, 8, padding=0),
    "same": lambda k: conv(8, 8, k + 1, padding="same"),
    "reflect": lambda k: conv(8, 8, 2 * k - 1, padding_mode="reflect"),
    "replicate": lambda k: conv(8, 8, 2 * k + 1, padding_mode="replicate"),
    "circular": lambda k: conv(8, 8, padding_mode="circular"),
    "dilated": lambda k: conv(8, 8, padding=k, dilation=k, groups=2),
    "strided": lambda k: conv(8, 8, stride=2),
    "transposed": lambda k: nn.ConvTranspose2d(8, 8, 4, 2, 1),
    "shuffle": lambda k: stack(conv(8, 32), nn.PixelShuffle(2)),
    "nearest": lambda k: nn.Upsample(scale_factor=2),
    "bilinear": lambda k: nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=k == 1),
    "bicubic": lambda k: nn.Upsample(scale_factor=2, mode="bicubic"),
    "pool": lambda k: nn.MaxPool2d(2),
    "blur": lambda k: nn.AvgPool2d(3, 1, 1),
    "norm": lambda k: stack(nn.GroupNorm(2 ** (k - 1), 8), nn.GELU()),
    "instance": lambda k: stack(nn.InstanceNorm2d(8), nn.Hardswish()),
    "batch norm": lambda k: stack(nn.BatchNorm2d(8), nn.SiLU()),
}


def padded(y, h, w, multiple, mode):
    y = F.pad(y, (0, -w % multiple, 0, -h % multiple), mode=mode)
    y = y + F.interpolate(F.max_pool2d(y, 2), scale_factor=2)
    return F.avg_pool2d(y, 5, 1, 2)[:, :, :h, :w]


def gram(y, divisor):
    flat = y.flatten(2)
    return ((flat @ flat.transpose(1, 2) / divisor).tanh() @ flat).view(y.shape)


def attention(y, h, w):
    tokens = y.flatten(2).transpose(1, 2)
    keys = F.max_pool2d(y, 2).flatten(2)
    mixed = (tokens @ keys * CHANNELS**-0.5).softmax(-1) @ keys.transpose(1, 2)
    return mixed.transpose(1, 2).reshape(-1, CHANNELS, h, w)


def windows(y, h, w):
    tiles = y.view(-1, CHANNELS, h // 2, 2, w // 2, 2)
    return (tiles - tiles.mean((3, 5), keepdim=True)).view(-1, CHANNELS, h, w)


def total(y):
    return y.sum((2, 3), keepdim=True)


def spatial_softmax(y, h, w):
    return y.reshape(-1, CHANNELS, h * w).softmax(2).reshape(-1, CHANNELS, h, w)


SIZED = {
    "mean": lambda y, h, w, k: y - total(y) / (h * w),
    "mean less one": lambda y, h, w, k: y - total(y) / (h * w - 1),
    "mean by sides": lambda y, h, w, k: y - total(y) / h / w,
    "mean in turn": lambda y, h, w, k: y - (y.sum(2, True) / h).sum(3, True) / w,
    "mean by inverse": lambda y, h, w, k: y - total(y) * (1.0 / (h * w)),
    "mean of all": lambda y, h, w, k: y - y.sum((1, 2, 3), True) / (CHANNELS * h * w),
    "mean of rows": lambda y, h, w, k: y - y.sum(3, True) / w,
    "divided first": lambda y, h, w, k: y - total(y / (h * w)),
    "divided late": lambda y, h, w, k: y * total(y) / (h * w),
    "divided late by a part": lambda y, h, w, k: y * total(y) / ((h // 2) * (w // 2)),
    "divided late by the rim": lambda y, h, w, k: (y * total(y) / (h + w)).tanh(),
    "divided first by the rim": lambda y, h, w, k: y + total(y / (h + w)).tanh(),
    "mean times side": lambda y, h, w, k: (y * y.mean(2, True) * h).tanh(),
    "counted": lambda y, h, w, k: y + ((h * w - total(y > -9)) / 1.5).tanh(),
    "masked mean": lambda y, h, w, k: y - total(y) / total(torch.ones_like(y)),
    "less half the count": lambda y, h, w, k: y + (total(y * 0 + 0.5) - h * w / 2).tanh(),
    "split": lambda y, h, w, k: torch.cat([t - t.mean(2, True) for t in y.split(8, 2)], 2),
    "by the root": lambda y, h, w, k: y + (total(y) / math.sqrt(h * w)).tanh(),
    "by the rim": lambda y, h, w, k: y + (total(y) / (2 * (h + w))).tanh(),
    "by the inside": lambda y, h, w, k: y + total(y[:, :, 1:-1, 1:-1]) / ((h - 2) * (w - 2)),
    "sum from mean": lambda y, h, w, k: y + (y.mean((2, 3), True) * (h * w) / 999).tanh(),
    "deviation": lambda y, h, w, k: y / (y.std((2, 3), keepdim=True) + 0.1),
    "gram": lambda y, h, w, k: gram(y, h * w),
    "gram of all": lambda y, h, w, k: gram(y, CHANNELS * h * w),
    "softmax": lambda y, h, w, k: y * spatial_softmax(y, h, w) * (h * w),
    "softmax of rows": lambda y, h, w, k: y.softmax(2) * h,
    "attention": lambda y, h, w, k: attention(y, h, w),
    "last row": lambda y, h, w, k: y * y[:, :, h - k].unsqueeze(2),
    "middle row": lambda y, h, w, k: y * y[:, :, h // 2].unsqueeze(2),
    "quarter column": lambda y, h, w, k: y * y[:, :, :, w // 4].unsqueeze(3),
    "last column": lambda y, h, w, k: y + y[..., w - 1 :],
    "range": lambda y, h, w, k: y[:, :, torch.arange(h)],
    "backwards": lambda y, h, w, k: y[..., torch.arange(w - 1, -1, -1)],
    "flip": lambda y, h, w, k: y + y.flip(2),
    "ramp": lambda y, h, w, k: y + torch.linspace(0, 1, w),
    "roll": lambda y, h, w, k: y.roll((k, -1), (2, 3)),
    "roll by half": lambda y, h, w, k: y.roll(w // 2, 3),
    "margin": lambda y, h, w, k: y[:, :, 1 : h - 1, 1 : w - 1],
    "centre": lambda y, h, w, k: y[:, :, h // 4 : h - h // 4, w // 4 : w - w // 4],
    "centre of 6": lambda y, h, w, k: y[:, :, h // 2 - 3 : h // 2 + 3],
    "top half": lambda y, h, w, k: y[:, :, : h // 2],
    "right half": lambda y, h, w, k: y[..., w // 2 :],
    "halves": lambda y, h, w, k: torch.cat(y.chunk(2, 2)[::-1], 2),
    "even rows": lambda y, h, w, k: y[:, :, ::2, 1::2],
    "pad by half": lambda y, h, w, k: F.pad(y, (w // 2, w // 2, 0, 0)),
    "pad to 4": lambda y, h, w, k: padded(y, h, w, 4, "reflect"),
    "pad to 8": lambda y, h, w, k: padded(y, h, w, 8, ["constant", "replicate"][k % 2]),
    "doubled": lambda y, h, w, k: resize(y, (2 * h, 2 * w)),
    "halved": lambda y, h, w, k: resize(y, (h // 2, w // 2), "nearest"),
    "to a constant": lambda y, h, w, k: resize(y, (16 * k, 16 * k)),
    "pyramid": lambda y, h, w, k: resize(y[:, :, ::2, ::2], (h, w)),
    "skip": lambda y, h, w, k: y + resize(F.max_pool2d(y, 3, 2, 1), (h, w)),
    "through a constant": lambda y, h, w, k: y + resize(resize(y, (4, 4)), (h, w)),
    "modulated": lambda y, h, w, k: (
        y * resize(F.adaptive_max_pool2d(y, (h // 4, w // 4)), (h, w), "nearest")
    ),
    "pooled to 2": lambda y, h, w, k: y * resize(F.adaptive_avg_pool2d(y, 2), (h, w)),
    "pooled by 2": lambda y, h, w, k: F.adaptive_avg_pool2d(y, (h // 2, w // 2)),
    "whole pool": lambda y, h, w, k: y * F.avg_pool2d(y, (h, w)),
    "spread pool": lambda y, h, w, k: y + resize(F.max_pool2d(y, (h, w)), (h, w), "nearest"),
    "strips": lambda y, h, w, k: y * F.adaptive_avg_pool2d(y, (None, 1)),
    "expanded": lambda y, h, w, k: torch.cat(
        [y[:, :4], y[:, 4:].mean((2, 3), True).expand(-1, -1, h, w)], 1
    ),
    "repeated": lambda y, h, w, k: y.amax((2, 3), True).repeat(1, 1, h, w),
    "ones": lambda y, h, w, k: y.mean((2, 3), True) * torch.ones(h, w),
    "zeros": lambda y, h, w, k: torch.cat([y[:, :4], torch.zeros_like(y[:, 4:])], 1),
    "interleaved": lambda y, h, w, k: y.repeat_interleave(2, 2),
    "windows": lambda y, h, w, k: windows(y, h, w),
    "rows as batch": lambda y, h, w, k: (
        y.permute(0, 2, 3, 1).reshape(-1, w, CHANNELS).softmax(2).view(-1, h, w, CHANNELS)
    ).permute(0, 3, 1, 2),
    "channel shuffle": lambda y, h, w, k: (
        y.reshape(y.shape[0], 2, 4, h, w).transpose(1, 2).reshape(y.shape[0], -1, h, w)
    ),
    "sides swapped": lambda y, h, w, k: y.transpose(2, 3).flatten(2).view(-1, CHANNELS, w, h),
    "batch mean": lambda y, h, w, k: y - y.mean(0, True),
    "batch sum": lambda y, h, w, k: y - y.sum(0, True) / y.shape[0],
    "batch peak": lambda y, h, w, k: y / (y.abs().max() + 0.1),
    "batch views": lambda y, h, w, k: y.reshape(y.shape[0] * 2, 4, h, w).flip(1).reshape(y.shape),
}


class Sized(nn.Module):
    def __init__(self, function, k=1):
        super().__init__()
        self.function, self.k = function, k

    def forward(self, y):
        return self.function(y, int(y.shape[2]), int(y.shape[3]), self.k)


def around(*steps):
    """From three channels to three."""
    return stack(conv(3, 8), *steps, conv(8, 3)).eval().requires_grad_(False)


def drawn(seed):
    """Returns the names of the steps, the module, and the shape to export it at."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    names = draw.choices(list(PLAIN), k=draw.randint(0, 2))
    if seed % 5 != 0:
        names += draw.choices(list(SIZED), k=draw.choice([1, 1, 2]))
    draw.shuffle(names)
    numbers = [draw.randint(1, 3) for _ in names]
    steps = [
        Sized(SIZED[name], k) if name in SIZED else PLAIN[name](k)
        for name, k in zip(names, numbers, strict=True)
    ]
    sides = draw.choice([(32, 32), (32, 32), (24, 32), (48, 48), (64, 40), (30, 30)])
    return names, around(*steps), (draw.choice([1, 1, 2]), 3, *sides)
