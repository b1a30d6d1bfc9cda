"""What each network is trained on, and how a run is watched."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Protocol

import torch
from PIL import Image
from torch import nn

from . import damage, photos, samples
from .network import DESIGNS, Upscaler
from .originals import Originals
from .restorer import Restorer
from .samples import Pairs, Pool

GENERATED_PICTURES = 1500
POOL = 4096
# Of the restorer's steps.
SHARES_OF_SCALES = {1: 0.1, 2: 0.58, 3: 0.14, 4: 0.18}


class Lesson(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def attempt(self, dtype: torch.dtype) -> tuple[torch.Tensor, Pairs]:
        """The network's output for a new batch, and that batch."""

    def progress(self) -> str:
        """On the photos that are held out."""


@torch.no_grad()
def gain(
    predict: Callable[[Pairs], torch.Tensor],
    pictures: Sequence[Image.Image],
    scale: int,
    quality: int | None = None,
) -> float:
    """Mean luma PSNR over bicubic's, in dB."""
    gains = []
    for picture in pictures:
        width, height = (side // (2 * scale) * 2 for side in picture.size)
        original = picture.crop((0, 0, width * scale, height * scale))
        small = original.resize((width, height), Image.Resampling.BICUBIC)
        if quality is None:
            pair = samples.make_pair(small, original)
        else:
            strength = damage.damage_of_quality(quality) / damage.FULL_DAMAGE
            pair = samples.make_pair(damage.as_jpeg(small, quality), original, strength)
        luma = torch.from_numpy(damage.LUMA) if picture.mode == "RGB" else torch.ones(1)
        before, after = (
            (luma @ error.reshape(len(luma), -1)).square().mean()
            for error in (pair.target, pair.target - predict(pair))
        )
        gains.append(10 * torch.log10(before / after))
    return float(torch.stack(gains).mean())


class Enlarging:
    def __init__(self, name: str, seed: int, impure: float, pool: int = POOL) -> None:
        self.network = Upscaler(DESIGNS[name])
        self.scale, mode = DESIGNS[name].scale, DESIGNS[name].mode
        self.held_out = [photo.convert(mode) for photo in photos.load(held_out=True)]
        random, count = Random(seed), min(GENERATED_PICTURES, pool // 2)
        originals = Originals(photos.load(held_out=False), [], (0.35, 0.65, 0), count, random)
        self.pool = Pool(samples.clean(originals, self.scale, mode, impure), pool, random)

    def attempt(self, dtype: torch.dtype) -> tuple[torch.Tensor, Pairs]:
        batch = self.pool.batch(16)
        return self.network(batch.x, dtype), batch

    def progress(self) -> str:
        clean, jpeg = (
            gain(lambda pair: self.network(pair.x), self.held_out, self.scale, quality)
            for quality in (None, 75)
        )
        return f"{clean:+.3f} dB, as JPEG 75 {jpeg:+.3f} dB"


class Restoring:
    def __init__(self, seed: int, pool: int = 2 * POOL) -> None:
        self.network = Restorer()
        self.held_out = [photo for photo in photos.load(held_out=True) if photo.width <= 1000]
        self.random, count = Random(seed), min(GENERATED_PICTURES, pool // 2)
        sources = photos.load(held_out=False), photos.fonts()
        originals = Originals(*sources, (0.45, 0.4, 0.15), count, self.random)
        self.pools = {
            scale: Pool(samples.damaged(originals, scale), round(pool * share), self.random)
            for scale, share in SHARES_OF_SCALES.items()
        }

    def attempt(self, dtype: torch.dtype) -> tuple[torch.Tensor, Pairs]:
        scale = self.random.choices(list(SHARES_OF_SCALES), list(SHARES_OF_SCALES.values()))[0]
        batch = self.pools[scale].batch(12)
        return self.network(batch.x, batch.strength, scale, dtype), batch

    def progress(self) -> str:
        def at(scale: int, quality: int) -> str:
            def predict(pair: Pairs) -> torch.Tensor:
                return self.network.forward(pair.x, pair.strength, scale)

            return f"x{scale} of JPEG {quality} {gain(predict, self.held_out, scale, quality):+.3f}"

        return ", ".join([at(2, 75), at(2, 50), at(4, 75)]) + " dB"
