"""Picture files as bytes."""

import io

import numpy as np
import skimage.data
from PIL import Image

PHOTO = Image.fromarray(skimage.data.coffee())
KINDS = {
    "4:4:4": ("RGB", "JPEG", {"subsampling": 0}),
    "4:2:2": ("RGB", "JPEG", {"subsampling": 1}),
    "4:2:0": ("RGB", "JPEG", {"subsampling": 2}),
    "progressive": ("RGB", "JPEG", {"progressive": True}),
    "restarts": ("RGB", "JPEG", {"restart_marker_blocks": 3}),
    "grey": ("L", "JPEG", {}),
    "cmyk": ("CMYK", "JPEG", {}),
    "palette": ("P", "PNG", {"transparency": 3}),
    "alpha": ("RGBA", "PNG", {}),
    "grey and alpha": ("LA", "PNG", {}),
    "bits": ("1", "PNG", {}),
    "webp": ("RGB", "WEBP", {}),
    "tiff": ("RGB", "TIFF", {"compression": "tiff_adobe_deflate"}),
}


def encoded(kind="4:2:0", size=(203, 317), seed=0, **more):
    """With noise in each channel, so that a wrong neighbour in the chroma shows."""
    mode, format, options = KINDS[kind]
    pixels = np.asarray(PHOTO.resize(size[::-1])) + np.random.default_rng(seed).normal(
        0, 20, (*size, 3)
    )
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert(mode)
    if "A" in mode:
        picture.putalpha(picture.getchannel(0))
    picture.save(file := io.BytesIO(), format, **options | more)
    return file.getvalue()


def by_pillow(data, mode="RGB"):
    return Image.open(io.BytesIO(data)).convert(mode)
