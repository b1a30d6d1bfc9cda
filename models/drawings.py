"""Generated pictures. They supply the hard edges, corners and repeats that wallpapers lack."""

import math
import string
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 384
# Pillow draws without antialiasing, so pictures are drawn larger and shrunk.
OVERSAMPLING = 3
CANVAS = SIDE * OVERSAMPLING
GAMMA = 2.2

Colour = tuple[int, int, int]


def random_colour(random: Random, saturation: float) -> Colour:
    grey = random.uniform(0, 255)
    red, green, blue = (min(255, max(0, round(random.gauss(grey, saturation)))) for _ in range(3))
    return red, green, blue


def turned_box(
    x: float, y: float, half_length: float, half_width: float, angle: float
) -> list[tuple[float, float]]:
    cos, sin = math.cos(angle), math.sin(angle)
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return [
        (
            x + u * half_length * cos - v * half_width * sin,
            y + u * half_length * sin + v * half_width * cos,
        )
        for u, v in corners
    ]


def draw_dead_leaves(draw: ImageDraw.ImageDraw, random: Random, saturation: float) -> None:
    """Shapes that hide each other, with the power law of sizes that natural scenes have."""
    least = random.uniform(8, 40)
    for _ in range(round(0.12 * (CANVAS / least) ** 2)):
        x, y = random.uniform(0, CANVAS), random.uniform(0, CANVAS)
        radius = min(CANVAS / 3, least * random.paretovariate(1.5))
        colour = random_colour(random, saturation)
        shape = random.random()
        if shape < 0.4:
            height = radius * random.uniform(0.4, 1)
            box = (x - radius, y - height, x + radius, y + height)
            rim = random_colour(random, saturation) if random.random() < 0.3 else None
            draw.ellipse(box, colour, rim, random.randint(3, 14))
        elif shape < 0.8:
            angle = random.uniform(0, math.pi)
            width = radius * random.uniform(0.05, 0.8)
            draw.polygon(turned_box(x, y, 1.6 * radius, width, angle), colour)
        else:
            corners = [(random.gauss(x, radius), random.gauss(y, radius)) for _ in range(3)]
            draw.polygon(corners, colour)


def draw_lines(draw: ImageDraw.ImageDraw, random: Random, saturation: float) -> None:
    """Fences, grids and rings, most of them nearly upright as in pictures of buildings."""
    for _ in range(random.randint(3, 12)):
        x, y = random.uniform(0, CANVAS), random.uniform(0, CANVAS)
        colour = random_colour(random, saturation)
        width, period = random.uniform(2, 20), random.uniform(24, 130)
        count, length = random.randint(1, 14), random.uniform(80, CANVAS)
        if random.random() < 0.25:
            for ring in range(count // 3 + 1):
                radius = length / 2 + ring * period
                box = (x - radius, y - radius * 0.7, x + radius, y + radius * 0.7)
                draw.ellipse(box, None, colour, round(width))
            continue
        upright = random.choice((0, math.pi / 2)) + random.gauss(0, 0.12)
        angle = upright if random.random() < 0.6 else random.uniform(0, math.pi)
        fan = random.gauss(0, 0.01)
        for line in range(count):
            step = (line - count / 2) * period
            centre = (x - step * math.sin(angle), y + step * math.cos(angle))
            draw.polygon(turned_box(*centre, length, width / 2, angle + line * fan), colour)


def draw_text(draw: ImageDraw.ImageDraw, random: Random, saturation: float) -> None:
    letters = string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 14 + ".,-"
    top = 0
    while top < CANVAS:
        size = random.randint(60, 260)
        draw.rectangle((0, top, CANVAS, CANVAS), random_colour(random, saturation))
        draw.text(
            (-random.randint(0, size), top),
            "".join(random.choices(letters, k=3 * CANVAS // size)),
            random_colour(random, saturation),
            ImageFont.load_default(size),
            stroke_width=random.choice((0, 0, size // 40)),
        )
        top += size * 5 // 4


def random_crop(picture: Image.Image, side: int, random: Random) -> Image.Image:
    left = random.randint(0, picture.width - side)
    top = random.randint(0, picture.height - side)
    return picture.crop((left, top, left + side, top + side))


def photographed(picture: Image.Image, random: Random) -> Image.Image:
    """A lens blurs light, so that bright things grow, and the camera then sharpens the levels."""
    light = (np.asarray(picture, np.float32) / 255) ** GAMMA
    levels = cv2.GaussianBlur(light, (0, 0), random.uniform(0.4, 1.2)) ** (1 / GAMMA)
    detail = levels - cv2.GaussianBlur(levels, (0, 0), random.uniform(0.8, 2))
    sharpened = np.clip(levels + random.uniform(0, 0.9) * detail, 0, 1)
    return Image.fromarray(np.round(255 * sharpened).astype(np.uint8))


def generate(photos: Sequence[Image.Image], random: Random) -> Image.Image:
    saturation = random.uniform(2, 45)
    canvas = Image.new("RGB", (CANVAS, CANVAS), random_colour(random, saturation))
    painter = random.choices((draw_dead_leaves, draw_lines, draw_text), (5, 5, 1))[0]
    painter(ImageDraw.Draw(canvas), random, saturation)
    picture = canvas.reduce(OVERSAMPLING)
    if random.random() < 0.7:  # Real surfaces are shaded and textured.
        photo = random.choice([photo for photo in photos if min(photo.size) >= SIDE])
        picture = Image.blend(picture, random_crop(photo, SIDE, random), random.uniform(0.1, 0.5))
    # Drawings and text are upscaled too, and have seen no camera.
    return picture if random.random() < 0.1 else photographed(picture, random)
