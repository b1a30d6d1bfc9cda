"""Generated cartoons and pages of text: flat colour and thin lines, where damage shows most."""

import math
import string
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .drawings import CANVAS, OVERSAMPLING, Colour, photographed, random_colour


def curve(random: Random, radius: float, turns: float) -> list[tuple[float, float]]:
    """A wobbling circle, or a part of one."""
    angles = random.uniform(0, 7) + np.linspace(0, 2 * math.pi * turns, 90)
    wobble = sum(
        random.gauss(0, 0.3 / k) * np.sin(k * angles + random.uniform(0, 7)) for k in range(1, 6)
    )
    x, y = random.uniform(0, CANVAS), random.uniform(0, CANVAS)
    radii = radius * np.exp(wobble)
    return list(zip(x + radii * np.cos(angles), y + radii * np.sin(angles), strict=True))


def draw_cartoon(draw: ImageDraw.ImageDraw, random: Random) -> None:
    palette = [random_colour(random, random.uniform(10, 70)) for _ in range(8)] + [(255, 255, 255)]
    ink: Colour = (random.randint(0, 50), random.randint(0, 40), random.randint(0, 40))
    pen = random.uniform(3, 18)
    for radius in sorted((25 * random.paretovariate(0.9) for _ in range(70)), reverse=True):
        is_closed = random.random() < 0.6
        points = curve(
            random, min(radius, CANVAS / 2), 1 if is_closed else random.uniform(0.1, 0.5)
        )
        if is_closed:
            draw.polygon(points, random.choice(palette))
        if not is_closed or random.random() < 0.7:
            draw.line(points, ink, round(pen * random.uniform(0.6, 1.4)), "curve")


def draw_page(draw: ImageDraw.ImageDraw, fonts: Sequence[Path], random: Random) -> None:
    letters = "etaoinshr" * 6 + string.ascii_lowercase * 2 + string.ascii_uppercase + string.digits
    letters += " " * 28 + ".,-()/=:"
    light, dark = min(255, random.randint(170, 300)), max(0, random.randint(-40, 80))
    paper, ink = (light, light, light - random.choice((0, 0, 20))), (dark, dark, dark)
    if random.random() < 0.3:
        paper, ink = random_colour(random, 50), random_colour(random, 50)
    elif random.random() < 0.2:
        paper, ink = ink, paper
    draw.rectangle((0, 0, CANVAS, CANVAS), paper)
    top = 0
    while top < CANVAS:
        size = round(math.exp(random.uniform(math.log(45), math.log(220))))
        text = "".join(random.choices(letters, k=3 * CANVAS // size))
        draw.text((-size, top), text, ink, ImageFont.truetype(random.choice(fonts), size))
        top += round(size * random.uniform(1.15, 1.9))
        if random.random() < 0.15:
            draw.line((0, top, CANVAS, top), ink, random.randint(3, 9))


def generate(fonts: Sequence[Path], random: Random) -> Image.Image:
    canvas = Image.new("RGB", (CANVAS, CANVAS), random_colour(random, 40))
    if random.random() < 0.55:
        draw_cartoon(ImageDraw.Draw(canvas), random)
    else:
        draw_page(ImageDraw.Draw(canvas), fonts, random)
    if random.random() < 0.7:
        return canvas.reduce(OVERSAMPLING)
    # A scan is never quite straight, nor quite sharp.
    turned = canvas.rotate(random.gauss(0, 4), Image.Resampling.BILINEAR)
    return photographed(turned.reduce(OVERSAMPLING), random)
