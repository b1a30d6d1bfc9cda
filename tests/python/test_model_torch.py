"""Networks as torch's two exporters emit them."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import assert_matches, exported, reference
from torch import nn

import bandloom as bl


def conv(inputs, outputs, side=3, **options):
    return nn.Conv2d(inputs, outputs, side, **{"padding": side // 2, **options})


class Attention(nn.Module):
    """Blocks of RCAN, RLFN, NAFNet and waifu2x, with a global skip."""

    def __init__(self):
        super().__init__()
        self.head = nn.Sequential(
            conv(3, 16, padding_mode="reflect"), nn.BatchNorm2d(16), nn.PReLU(16)
        )
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), conv(16, 4, 1), nn.ReLU(), conv(4, 16, 1)
        )
        self.small = nn.Sequential(conv(16, 16, stride=2), nn.MaxPool2d(3, 2, 1), nn.GELU())
        self.mix = nn.Sequential(conv(16, 32, groups=16), nn.SiLU())
        self.up = nn.Sequential(
            nn.ConvTranspose2d(16, 8, 4, 2, 1), nn.Mish(), conv(8, 12), nn.PixelShuffle(2)
        )

    def forward(self, x):
        y = self.head(x - 0.5)
        y = y * self.gate(y).sigmoid()
        y = y + F.interpolate(self.small(y), y.shape[2:], mode="bilinear")
        centred = y - y.mean(1, keepdim=True)
        a, b = self.mix(centred / (centred.pow(2).mean(1, keepdim=True) + 1e-3).sqrt()).chunk(2, 1)
        return (self.up(a * b) + F.interpolate(x, scale_factor=4.0, mode="bicubic")).clamp(0, 1)


class PadsAndCrops(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(conv(12, 48), nn.Hardswish(), nn.PixelShuffle(4))

    def forward(self, x):
        h, w = x.shape[2:]
        x = F.pad(x, (0, w % 2, 0, h % 2), mode="replicate")
        # As Real-ESRGAN spells an unshuffle.
        n, c, rows, columns = x.shape
        x = x.view(n, c, rows // 2, 2, columns // 2, 2).permute(0, 1, 3, 5, 2, 4)
        return self.body(x.reshape(n, 4 * c, rows // 2, columns // 2))[:, :, : 2 * h, : 2 * w]


@pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])
@pytest.mark.parametrize("free", [False, True], ids=["fixed", "free"])
@pytest.mark.parametrize("network", [Attention, PadsAndCrops])
def test_an_export_runs_at_any_size(network, free, dynamo):
    torch.manual_seed(0)
    module = network().requires_grad_(False)
    model = bl.Model(exported(module, torch.rand(1 + free, 3, 24, 32), dynamo=dynamo, free=free))
    # A fixed export has baked in that it need not pad.
    odd = [] if network is PadsAndCrops and not free else [(2, 3, 37, 19)]
    for shape in [(1, 3, 24, 32), (3, 3, 50, 66), (1, 3, 2, 2), *odd]:
        x = torch.rand(shape)
        assert_matches(model(x), module(x))


@pytest.mark.parametrize("opset", [11, 13, 17, 20])
def test_each_opset_of_the_tracing_exporter_runs(opset):
    module, x = Attention().requires_grad_(False), torch.rand(1, 3, 21, 30)
    assert_matches(bl.Model(exported(module, x, opset=opset))(x), module(x))


class Between(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.first, self.last = function, conv(3, 8), conv(8, 3)

    def forward(self, x):
        return self.last(self.function(self.first(x)))


def shuffled(x):
    n, c, h, w = x.shape
    return x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, -1, h, w)


FOLLOWING = {
    "doubled": lambda x: F.interpolate(x, (2 * x.shape[2], 2 * x.shape[3]), mode="bilinear"),
    "third": lambda x: F.interpolate(x, scale_factor=1 / 3),
    "gate": lambda x: x * F.interpolate(F.max_pool2d(x, 7, 3), x.shape[2:]).sigmoid(),
    "mean": lambda x: x + x.sum(3, True).sum(2, True) / (x.shape[2] * x.shape[3]),
    "pool": lambda x: x * F.adaptive_max_pool2d(x, 1),
    "shuffle": shuffled,
    "unit": F.normalize,
    "groups": lambda x: F.group_norm(x, 2),
    "layer": lambda x: F.layer_norm(x.permute(0, 2, 3, 1), (8,)).permute(0, 3, 1, 2),
}
FIXED = {
    "ratio": lambda x: F.interpolate(x, (27, 36)),
    "corner": lambda x: x[:, :, 14:18],
}


@pytest.mark.parametrize("name", FOLLOWING)
def test_sizes_that_an_export_baked_in_follow_the_input(name):
    module = Between(FOLLOWING[name]).requires_grad_(False)
    model = bl.Model(exported(module, torch.rand(1, 3, 18, 24), free=False))
    for x in (torch.rand(1, 3, 18, 24), torch.rand(2, 3, 31, 41)):
        assert_matches(model(x), module(x))


@pytest.mark.parametrize("name", FIXED)
def test_a_size_that_cannot_be_freed_is_kept(name):
    module, x = Between(FIXED[name]).requires_grad_(False), torch.rand(1, 3, 18, 24)
    model = bl.Model(exported(module, x, free=False))
    assert model.inputs[0].shape == (None, 3, 18, 24)
    assert_matches(model(x), module(x))


class DenseBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(conv(64 + 32 * i, 32 if i < 4 else 64) for i in range(5))

    def forward(self, x):
        parts = [x]
        for layer in self.convs[:4]:
            parts.append(F.leaky_relu(layer(torch.cat(parts, 1)), 0.2))
        return self.convs[4](torch.cat(parts, 1)) * 0.2 + x


class Residual(nn.Sequential):
    scale = 0.2

    def forward(self, x):
        return super().forward(x) * self.scale + x


def test_a_full_esrgan_matches():
    torch.manual_seed(0)
    trunk = Residual(
        *[Residual(DenseBlock(), DenseBlock(), DenseBlock()) for _ in range(23)], conv(64, 64)
    )
    trunk.scale = 1
    tail = [
        m for _ in range(2) for m in (nn.Upsample(scale_factor=2), conv(64, 64), nn.LeakyReLU(0.2))
    ]
    network = nn.Sequential(conv(3, 64), trunk, *tail, conv(64, 64), nn.LeakyReLU(0.2), conv(64, 3))
    file = exported(network, torch.rand(1, 3, 4, 4))
    x = np.random.default_rng(0).random((1, 3, 45, 38), np.float32)
    assert_matches(bl.Model(file)(x), reference(file, optimises=True)(x)[0])
