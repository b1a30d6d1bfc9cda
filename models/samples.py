"""Pairs of a small picture and what bicubic misses of its original."""

import io
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageStat

from . import drawings

PATCH = 40  # side of the small picture
DRAWINGS = 1500
SHARE_OF_PHOTOS = 0.35
SHARE_OF_GREY = 0.2
# The share of patches that are saved as JPEG, and also of those not shrunk by bicubic.
IMPURE = 0.16
OTHER_FILTERS = {Image.Resampling.LANCZOS: 7, Image.Resampling.BOX: 5, Image.Resampling.HAMMING: 4}
# Making a pair costs a third of a step on it, so each is used several times from a pool.
POOL = 4096
NEW_PER_BATCH = 3


def to_tensor(picture: Image.Image) -> torch.Tensor:
    """1 x 3 x H x W in 0..1, channels last in memory."""
    return torch.from_numpy(np.array(picture))[None].permute(0, 3, 1, 2) / 255


def as_jpeg(picture: Image.Image, quality: int, subsampling: int = 2) -> Image.Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality, subsampling=subsampling)
    return Image.open(file)


def make_pair(
    small: Image.Image, original: Image.Image, scale: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The difference is laid out as the network's last layer gives it, before the shuffle."""
    x = to_tensor(small)
    # With antialias, torch's bicubic is Pillow's.
    bicubic = torch.nn.functional.interpolate(x, None, scale, "bicubic", antialias=True)
    return x, torch.pixel_unshuffle(to_tensor(original) - bicubic, scale)


class Samples:
    def __init__(
        self,
        photos: Sequence[Image.Image],
        scale: int,
        seed: int,
        impure: float = IMPURE,
        pool: int = POOL,
    ) -> None:
        self.impure = impure
        self.random = Random(seed)
        self.photos = photos
        self.drawings = [
            drawings.generate(photos, self.random) for _ in range(min(DRAWINGS, pool // 2))
        ]
        self.scale = scale
        self.inputs = torch.empty(pool, PATCH, PATCH, 3)
        self.targets = torch.empty(pool, PATCH, PATCH, 3 * scale**2, dtype=torch.float16)
        self.made = 0
        for _ in range(pool):
            self.replace_oldest()

    def original(self) -> Image.Image:
        random = self.random
        source = self.photos if random.random() < SHARE_OF_PHOTOS else self.drawings
        # Most of a wallpaper is sky or blur: take the busiest of a few crops.
        side = PATCH * self.scale
        crops = [drawings.random_crop(random.choice(source), side, random) for _ in range(2)]
        picture = max(crops, key=lambda crop: ImageStat.Stat(crop.reduce(8)).stddev[1])
        turn = random.choice([None, *Image.Transpose])
        picture = picture if turn is None else picture.transpose(turn)
        if source is self.photos and random.random() < 0.3:
            picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.8)))
        if random.random() < SHARE_OF_GREY:
            return picture.convert("L").convert("RGB")
        if source is self.photos:  # Wallpapers are far more colourful than most photos.
            picture = ImageEnhance.Color(picture).enhance(random.uniform(0.3, 1))
        if random.random() < 0.15:
            return Image.merge("RGB", random.sample(picture.split(), 3))
        return picture

    def shrink(self, original: Image.Image) -> Image.Image:
        random = self.random
        weights = [sum(OTHER_FILTERS.values()) * (1 / self.impure - 1), *OTHER_FILTERS.values()]
        resample = random.choices([Image.Resampling.BICUBIC, *OTHER_FILTERS], weights)[0]
        small = original.resize((PATCH, PATCH), resample)
        if random.random() >= self.impure:
            return small
        # People crop and turn their JPEGs, so the blocks may lie anywhere.
        top, left = random.randrange(16), random.randrange(16)
        shifted = Image.fromarray(np.pad(np.array(small), ((top, 0), (left, 0), (0, 0)), "edge"))
        damaged = as_jpeg(shifted, random.randint(55, 95), random.choice((0, 2, 2)))
        return damaged.crop((left, top, left + PATCH, top + PATCH))

    def replace_oldest(self) -> None:
        original = self.original()
        x, target = make_pair(self.shrink(original), original, self.scale)
        self.inputs[self.made % len(self.inputs)] = x[0].permute(1, 2, 0)
        self.targets[self.made % len(self.inputs)] = target[0].permute(1, 2, 0)
        self.made += 1

    def batch(self, size: int) -> tuple[torch.Tensor, torch.Tensor]:
        for _ in range(NEW_PER_BATCH):
            self.replace_oldest()
        chosen = torch.tensor(self.random.sample(range(len(self.inputs)), size))
        x, target = (pool.index_select(0, chosen) for pool in (self.inputs, self.targets))
        return x.permute(0, 3, 1, 2), target.permute(0, 3, 1, 2)
