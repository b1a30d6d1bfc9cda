"""Pairs of a small picture and what bicubic misses of its original."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from . import damage
from .originals import Originals, shrunk

# The share of clean patches that are saved as JPEG, and also of those not shrunk by bicubic.
IMPURE = 0.16
# Making a pair costs a third of a step on it, so each is used several times from a pool.
NEW_PER_BATCH = 3
# So many damaged patches in a row have one codec.
RUN = 48


class Pairs(NamedTuple):
    """The target is laid out as a network's last layer gives it, before the shuffle."""

    x: torch.Tensor
    target: torch.Tensor
    strength: torch.Tensor


def to_tensor(picture: Image.Image) -> torch.Tensor:
    """1 x C x H x W in 0..1, channels last in memory."""
    return torch.from_numpy(np.atleast_3d(np.array(picture)))[None].permute(0, 3, 1, 2) / 255


def make_pair(small: Image.Image, original: Image.Image, strength: float = 0) -> Pairs:
    x, scale = to_tensor(small), original.width // small.width
    # With antialias, torch's bicubic is Pillow's.
    bicubic = torch.nn.functional.interpolate(x, None, scale, "bicubic", antialias=True)
    target = torch.pixel_unshuffle(to_tensor(original) - bicubic, scale)
    return Pairs(x, target, torch.tensor([strength]))


def clean(originals: Originals, scale: int, mode: str, impure: float) -> Iterator[Pairs]:
    random, side = originals.random, 40
    while True:
        original = originals.patch(side * scale)
        small = shrunk(original, side, impure, random)
        if random.random() < impure:
            small = damage.saved(small, "jpeg", random.randint(55, 95), random)
        yield make_pair(small.convert(mode), original.convert(mode))


def damaged(originals: Originals, scale: int) -> Iterator[Pairs]:
    random, side = originals.random, 48
    while True:
        codec = random.choices(list(damage.CODECS), list(damage.CODECS.values()))[0]
        wanted, smalls, noises = [], [], []
        for _ in range(RUN):
            # At the scale of 1 too the picture is shrunk, so that the body sees the same.
            larger = scale if scale > 1 else random.choice((1, 2, 2))
            original = originals.patch(side * larger)
            is_noisy = random.random() < (0.85 if codec == "none" else 0.3)
            is_blurred = random.random() < (0.55 if is_noisy else 0.08)
            seen = damage.blurred(original, larger, random) if is_blurred else original
            small = shrunk(seen, side, 0.2, random)
            wanted.append(original if scale > 1 else small)
            small, noise = damage.with_noise(small, random) if is_noisy else (small, 0)
            smalls.append(small)
            noises.append(noise)
        results = damage.compressed(smalls, codec, random)
        for original, (small, harm), noise in zip(wanted, results, noises, strict=True):
            yield make_pair(small, original, damage.strength_for(harm, noise, random))


class Pool:
    def __init__(self, source: Iterator[Pairs], size: int, random: Random) -> None:
        self.source, self.random = source, random
        self.pairs = [next(source) for _ in range(size)]
        self.made = 0

    def batch(self, size: int) -> Pairs:
        for _ in range(NEW_PER_BATCH):
            self.pairs[self.made % len(self.pairs)] = next(self.source)
            self.made += 1
        xs, targets, strengths = zip(*self.random.sample(self.pairs, size), strict=True)
        x, target = (
            torch.cat([tensor.permute(0, 2, 3, 1) for tensor in tensors]).permute(0, 3, 1, 2)
            for tensors in (xs, targets)
        )
        return Pairs(x, target, torch.cat(strengths))
