"""What happens to a small picture before someone wants it larger, and the strength that undoes it.

Strength is the damage's root mean square in levels of luma, over `FULL_DAMAGE`. The library's
estimate, in src/pipeline/damage.cc, has the same scale.
"""

import io
import math
import subprocess
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from PIL import Image

FULL_DAMAGE = 10.0
# Of JPEG at quality 50, and how it grows with the size of the quantisation steps.
DAMAGE_AT_50, DAMAGE_POWER = 5.3, 0.45
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# People crop and turn their pictures, so the blocks may lie anywhere.
BLOCK = 16
CODECS = {"jpeg": 58, "jpeg twice": 10, "webp": 8, "h264": 9, "none": 15}

Damaged = tuple[Image.Image, float]


def as_jpeg(picture: Image.Image, quality: int, subsampling: int = 2) -> Image.Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality, subsampling=subsampling)
    return Image.open(file)


def damage_of_steps(relative_to_50: float) -> float:
    return DAMAGE_AT_50 * math.pow(relative_to_50, DAMAGE_POWER)


def damage_of_quality(quality: int) -> float:
    return damage_of_steps(50 / quality if quality < 50 else (100 - quality) / 50)


def off_the_grid(picture: Image.Image, random: Random) -> tuple[np.ndarray, tuple[int, ...]]:
    """A picture that is one block larger, and the box of this one in it."""
    top, left = random.randrange(BLOCK), random.randrange(BLOCK)
    pads = ((top, BLOCK - top), (left, BLOCK - left), (0, 0))
    box = (left, top, left + picture.width, top + picture.height)
    return np.pad(np.asarray(picture), pads, "reflect"), box


def saved(picture: Image.Image, codec: str, quality: int, random: Random) -> Image.Image:
    pixels, (left, top, right, bottom) = off_the_grid(picture, random)
    if codec == "webp":
        Image.fromarray(pixels).save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
        return Image.open(file).crop((left, top, right, bottom))
    subsampling = 0 if random.random() < 0.15 else 2
    return as_jpeg(Image.fromarray(pixels), quality, subsampling).crop((left, top, right, bottom))


def through_h264(pictures: Sequence[Image.Image], random: Random) -> list[Damaged]:
    """As one frame, since starting the encoder takes longer than using it."""
    cells, boxes = zip(*(off_the_grid(picture, random) for picture in pictures), strict=True)
    frame = np.concatenate(cells)
    qp = random.randint(20, 38)
    program = ["ffmpeg", "-v", "error", "-threads", "1"]
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24"]
    size = ["-s", f"{frame.shape[1]}x{frame.shape[0]}"]
    x264 = ["-pix_fmt", "yuv420p", "-c:v", "libx264", "-qp", str(qp), "-i_qfactor", "1"]
    exact = ["-sws_flags", "bicubic+accurate_rnd+full_chroma_int"]
    encode = [*program, *raw, *size, "-i", "-", *exact, *x264, "-f", "h264", "-"]
    stream = subprocess.check_output(encode, input=frame.tobytes())
    decoded = subprocess.check_output([*program, "-i", "-", *exact, *raw, "-"], input=stream)
    pixels = np.frombuffer(decoded, np.uint8).reshape(len(cells), *cells[0].shape)
    # An even step of 28 levels does about the harm of JPEG at quality 50.
    damage = damage_of_steps(0.625 * 2 ** (qp / 6) / 28)
    return [
        (Image.fromarray(cell[top:bottom, left:right]), damage)
        for cell, (left, top, right, bottom) in zip(pixels, boxes, strict=True)
    ]


def blurred(original: Image.Image, scale: int, random: Random) -> Image.Image:
    """By a lens, and sometimes by a shaking hand, which blurs more in one direction."""
    sigma = scale * (
        random.uniform(0.2, 0.5) if random.random() < 0.85 else random.uniform(0.5, 0.9)
    )
    stretch = random.uniform(0.6, 1.6) if random.random() < 0.2 else 1
    pixels = cv2.GaussianBlur(np.asarray(original), (0, 0), sigma * stretch, None, sigma / stretch)
    return Image.fromarray(pixels)


def with_noise(picture: Image.Image, random: Random) -> Damaged:
    pixels = np.asarray(picture, np.float32)
    noise = np.random.default_rng(random.getrandbits(32)).standard_normal(pixels.shape, np.float32)
    is_grey = bool((pixels[..., 0] == pixels[..., 1]).all())
    kind = random.random()
    if random.random() < (0.5 if is_grey else 0.1):
        noise = noise[..., :1].repeat(3, 2)
    if kind < 0.3:  # Photons are counted, so the noise of a sensor depends on the light.
        noise *= np.sqrt(random.uniform(0.05, 1) + pixels / 255)
    if 0.15 < kind < 0.4:  # Demosaicing spreads it over neighbours, and its colour most.
        luma = (noise @ LUMA)[..., None]
        colour = cv2.GaussianBlur(noise - luma, (0, 0), random.uniform(0.5, 1.5))
        noise = cv2.GaussianBlur(luma, (0, 0), random.uniform(0.3, 0.7))[..., None] + 1.5 * colour
    damage = min(random.uniform(1, 11), random.uniform(1, 11))
    noisy = pixels + noise * (damage / (noise @ LUMA).std())
    return Image.fromarray(np.clip(noisy.round(), 0, 255).astype(np.uint8)), damage


def compressed(pictures: Sequence[Image.Image], codec: str, random: Random) -> list[Damaged]:
    if codec == "h264":
        return through_h264(pictures, random)
    results = []
    for picture in pictures:
        damage = 0.0
        for _ in range({"none": 0, "jpeg twice": 2}.get(codec, 1)):
            quality = random.randint(28, 96)
            picture = saved(picture, codec, quality, random)
            damage = max(damage, damage_of_quality(quality))
        results.append((picture, damage))
    return results


def strength_for(compression: float, noise: float, random: Random) -> float:
    """As an estimate gives it, or a user: about right."""
    damage = math.hypot(compression, noise * random.uniform(0.7, 1.25))
    return min(1.0, damage / FULL_DAMAGE * random.lognormvariate(0, 0.08))
