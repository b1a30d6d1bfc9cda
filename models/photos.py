"""The training photos, from three of Debian's wallpaper packages."""

import subprocess
from pathlib import Path

from PIL import Image

PACKAGES = ("lomiri-wallpapers-16.04", "mate-backgrounds", "ukui-wallpapers")
# Never trained on: they show whether a run is getting better.
HELD_OUT = ("Picture_1A_by_freespace", "LadyBird", "sunset_by_Aitzol_Berasategi")
# Copies at other sizes, and pictures with nothing in them to learn.
UNUSED = ("Elephants", "Elephants_5640x3172", "umang_by_Abhishek_Mudgal", "GreenTraditional")
# Shrinking removes the photos' own JPEG noise, and shows each at several levels of detail.
WIDTHS = (500, 700, 1000, 1400, 2000)
LEAST_SHRINK = 1.75


def fetch(folder: Path) -> None:
    """Unpacks the packages into `folder`, unless they are there. Installs nothing."""
    if (folder / "usr").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["apt-get", "download", *PACKAGES], cwd=folder, check=True)
    for package in sorted(folder.glob("*.deb")):
        subprocess.run(["dpkg", "--extract", package, folder], check=True)


def load(folder: Path, *, held_out: bool) -> list[Image.Image]:
    pictures = []
    for path in sorted(folder.rglob("*.jpg")):
        if path.stem in UNUSED or (path.stem in HELD_OUT) != held_out:
            continue
        photo = Image.open(path).convert("RGB")
        for width in WIDTHS:
            if width * LEAST_SHRINK <= photo.width:
                size = (width, round(photo.height * width / photo.width))
                pictures.append(photo.resize(size, Image.Resampling.LANCZOS))
    return pictures
