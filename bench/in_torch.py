"""`accelerate` inside whole torch models, whose other layers run on torch's threads."""

import copy
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import bandloom as bl
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import Call, medians

_CALLS = 40


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    """Five levels from 16 channels on, with bilinear upsampling."""

    def __init__(self) -> None:
        super().__init__()
        widths = [16, 32, 64, 128, 128]
        self.down = nn.ModuleList(map(_block, [3, *widths], widths))
        self.up = nn.ModuleList(map(_block, [256, 128, 64, 32], [64, 32, 16, 16]))
        self.enlarge = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            skips.append(x := block(F.max_pool2d(x, 2) if level else x))
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, self.enlarge(x)], 1))
        scores: Tensor = self.head(x)
        return scores


def _networks() -> Iterator[tuple[str, str, nn.Module, int]]:
    import transformers
    from torchvision.models import segmentation

    torch.manual_seed(0)
    yield "T1", "U-Net", UNet(), 256
    lraspp = segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    yield "T2", "torchvision's LR-ASPP on MobileNetV3", lraspp, 520
    config = transformers.SegformerConfig()
    config.num_labels = 19
    segformer = transformers.SegformerForSemanticSegmentation(config)  # type: ignore[no-untyped-call]
    yield "T3", "transformers' SegFormer B0", segformer, 384


def _scores(model: nn.Module, x: Tensor) -> Tensor:
    with torch.inference_mode():
        y = model(x)
    scores: Tensor = next(iter(y.values())) if isinstance(y, dict) else y
    return scores


def rows(settings: Settings) -> Iterator[Row]:
    for name, title, network, side in _networks():
        for layout, form in {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}.items():
            if not settings.wants(name):
                continue
            plain = network.eval().to(memory_format=form)  # type: ignore[call-overload]
            bl.torch.accelerate(ours := copy.deepcopy(plain))
            x = torch.rand(1, 3, side, side).contiguous(memory_format=form)
            require(torch.allclose(_scores(ours, x), _scores(plain, x), atol=1e-5), name)
            calls: dict[str, Call] = {
                "bandloom": partial(_scores, ours, x),
                "torch": partial(_scores, plain, x),
            }
            times = medians(calls, _CALLS)
            yield Row(f"{name}-{layout}", f"{title} at {side}", times)
