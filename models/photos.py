"""The training photos, from three of Debian's wallpaper packages, and the fonts."""

import subprocess
from pathlib import Path

from PIL import Image

WORK = Path("build/models")
FOLDER = WORK / "photos"
PACKAGES = (
    *("lomiri-wallpapers-16.04", "mate-backgrounds", "ukui-wallpapers"),
    *("fonts-dejavu-core", "fonts-liberation2"),
)
# Never trained on: they show whether a run is getting better.
HELD_OUT = ("Picture_1A_by_freespace", "LadyBird", "sunset_by_Aitzol_Berasategi")
# Copies at other sizes, and pictures with nothing in them to learn.
UNUSED = ("Elephants", "Elephants_5640x3172", "umang_by_Abhishek_Mudgal", "GreenTraditional")
# Shrinking removes the photos' own JPEG noise, and shows each at several levels of detail.
WIDTHS = (500, 700, 1000, 1400, 2000)
LEAST_SHRINK = 1.75


def fetch() -> None:
    """Unpacks the packages that are not there yet. Installs nothing."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in PACKAGES:
        if not (FOLDER / "usr/share/doc" / name).exists():
            subprocess.run(["apt-get", "download", name], cwd=FOLDER, check=True)
            subprocess.run(["dpkg", "--extract", *FOLDER.glob(f"{name}_*.deb"), FOLDER], check=True)


def fonts() -> list[Path]:
    return sorted(FOLDER.rglob("*.ttf"))


def load(*, held_out: bool) -> list[Image.Image]:
    pictures = []
    for path in sorted(FOLDER.rglob("*.jpg")):
        if path.stem in UNUSED or (path.stem in HELD_OUT) != held_out:
            continue
        photo = Image.open(path).convert("RGB")
        for width in WIDTHS:
            if width * LEAST_SHRINK <= photo.width:
                size = (width, round(photo.height * width / photo.width))
                pictures.append(photo.resize(size, Image.Resampling.LANCZOS))
    return pictures
