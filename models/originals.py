"""Sharp patches of photos and of generated pictures, which the networks learn to give back."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from PIL import Image, ImageEnhance, ImageFilter, ImageStat

from . import drawings, graphics

SHARE_OF_GREY = 0.2
OTHER_FILTERS = {Image.Resampling.LANCZOS: 7, Image.Resampling.BOX: 5, Image.Resampling.HAMMING: 4}


class Originals:
    """`shares` are those of photos, drawings and graphics. `count` pictures are generated."""

    def __init__(
        self,
        photos: Sequence[Image.Image],
        fonts: Sequence[Path],
        shares: tuple[float, float, float],
        count: int,
        random: Random,
    ) -> None:
        self.random, self.shares = random, shares
        each = count / (shares[1] + shares[2])
        self.sources = (
            photos,
            [drawings.generate(photos, random) for _ in range(round(each * shares[1]))],
            [graphics.generate(fonts, random) for _ in range(round(each * shares[2]))],
        )

    def patch(self, side: int) -> Image.Image:
        random = self.random
        source = random.choices(self.sources, self.shares)[0]
        is_photo = source is self.sources[0]
        # Most of a wallpaper is sky or blur: take the busiest of a few crops.
        crops = [drawings.random_crop(random.choice(source), side, random) for _ in range(2)]
        picture = max(crops, key=lambda crop: ImageStat.Stat(crop.reduce(8)).stddev[1])
        turn = random.choice([None, *Image.Transpose])
        picture = picture if turn is None else picture.transpose(turn)
        if is_photo and random.random() < 0.3:
            picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.8)))
        if random.random() < SHARE_OF_GREY:
            return picture.convert("L").convert("RGB")
        if is_photo:  # Wallpapers are far more colourful than most photos.
            picture = ImageEnhance.Color(picture).enhance(random.uniform(0.3, 1))
        if random.random() < 0.15:
            return Image.merge("RGB", random.sample(picture.split(), 3))
        return picture


def shrunk(original: Image.Image, side: int, impure: float, random: Random) -> Image.Image:
    """`impure` is the share that is not shrunk by bicubic."""
    weights = [sum(OTHER_FILTERS.values()) * (1 / impure - 1), *OTHER_FILTERS.values()]
    resample = random.choices([Image.Resampling.BICUBIC, *OTHER_FILTERS], weights)[0]
    return original.resize((side, side), resample)
