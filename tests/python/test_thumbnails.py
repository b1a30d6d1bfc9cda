"""What `bandloom resize` has for thumbnails."""

import io
from pathlib import Path

import numpy as np
import pytest
from encoded import PHOTO
from PIL import Image, ImageCms, ImageOps
from support import run, succeed

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def resized(source, *arguments, target="out.png"):
    succeed("resize", "-f", source, target, *arguments)
    return Image.open(io.BytesIO(Path(target).read_bytes()))


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((np.asarray(a, float) - np.asarray(b)) ** 2))


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("width", [300, 150, 70])
def test_the_decoder_shrinks_without_moving_the_picture(orientation, width):
    exif = Image.Exif()
    exif[0x112] = orientation
    PHOTO.resize((1601, 1203)).save("in.jpg", quality=92, exif=exif)
    full = resized("in.jpg", "--size", f"{width}x", "--decode", "exact")
    upright = ImageOps.exif_transpose(Image.open("in.jpg"))
    assert psnr(full, upright.resize(full.size, Image.Resampling.LANCZOS)) > 50
    assert 44 < psnr(resized("in.jpg", "--size", f"{width}x"), full) < 70


@pytest.mark.parametrize("size", [(100, 100), (300, 40), (30, 200)])
def test_fill_keeps_the_centre_and_the_aspect(size):
    PHOTO.save("in.png", dpi=(300, 300))
    found = resized("in.png", "--fill", "{}x{}".format(*size))
    assert psnr(found, ImageOps.fit(PHOTO, size, Image.Resampling.LANCZOS)) > 50
    assert found.info["dpi"][0] == pytest.approx(found.info["dpi"][1], rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        (["--fit", "800x800"], (600, 400)),
        (["--fit", "300x800"], (300, 200)),
        (["--scale", "2"], (600, 400)),
        (["--size", "x900"], (600, 400)),
        (["--fill", "1000x1000"], (400, 400)),
    ],
)
def test_no_enlarge(arguments, size):
    PHOTO.save("in.png")
    assert resized("in.png", "--no-enlarge", *arguments).size == size


def camera_file():
    """It is marked as Adobe RGB, without a profile, and has a place and a name in it."""
    exif = Image.Exif()
    exif[0x13B] = "a secret name"
    exif.get_ifd(0x8825)[0x12] = "a secret place"
    exif.get_ifd(0x8769)[0xA005] = {1: "R03"}
    Image.new("RGB", (64, 48), (40, 160, 80)).save(
        "in.jpg", quality=100, exif=exif, comment="a secret comment", xmp=b"<x>a secret</x>"
    )
    return "in.jpg"


def shown(picture):
    profile = io.BytesIO(picture.info["icc_profile"])
    return ImageCms.profileToProfile(picture, profile, ImageCms.createProfile("sRGB"), 1)


def test_private_metadata_goes_and_the_colours_stay():
    found = resized(camera_file(), "--scale", 0.5, "--strip-private", target="out.jpg")
    assert b"secret" not in Path("out.jpg").read_bytes()
    # That green of Adobe RGB lies outside sRGB, on the side of no red.
    np.testing.assert_allclose(shown(found).getpixel((9, 9)), (0, 161, 74), atol=3)


def test_srgb_follows_a_cameras_mark_and_replaces_it():
    found = resized(camera_file(), "--scale", 0.5, "--srgb", target="out.jpg")
    np.testing.assert_allclose(found.getpixel((9, 9)), (0, 161, 74), atol=3)
    assert found.getexif().get_ifd(0xA005)[1] == "R98"


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_srgb_follows_a_profile(mode):
    profile = resized(camera_file(), "--scale", 1, "--strip-private").info["icc_profile"]
    picture = PHOTO.convert(mode)
    if mode == "RGBA":
        picture.putalpha(200)
    picture.save("in.png", icc_profile=profile)
    found = resized("in.png", "--scale", 1, "--srgb")
    assert "icc_profile" not in found.info
    np.testing.assert_allclose(
        np.asarray(found, int), np.asarray(shown(Image.open("in.png"))), atol=1
    )


def test_a_profile_that_cannot_be_used_is_a_warning():
    PHOTO.save("in.jpg", icc_profile=b"damaged" * 40)
    assert "not converted" in run("resize", "in.jpg", "out.jpg", "--scale", 0.5, "--srgb").stderr
