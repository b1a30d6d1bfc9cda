"""The formats that the program reads and writes, against independent decoders."""

import itertools
from pathlib import Path

import cv2
import numpy as np
import png
import pytest
import samples
import tifffile
from PIL import Image, ImageOps
from support import converted, largest_difference, random_array, resized, scene, succeed

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def rgba_of_png(path):
    """From 0 to 1, by a decoder that shares no code with libpng."""
    reader = png.Reader(bytes=Path(path).read_bytes())
    reader.preamble()
    reader.sbit = None  # It would drop the bits that the file calls insignificant.
    width, height, rows, info = reader.asRGBA()
    return np.array(list(rows)).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)


def assert_copied(path):
    resized(path, "out.png", "--scale", 1)
    assert largest_difference(rgba_of_png("out.png"), rgba_of_png(path)) < 1e-9, path


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize(
    ("bits", "channels"), [(1, 1), (2, 1), (4, 1), *((b, c) for b in (8, 16) for c in (1, 2, 3, 4))]
)
def test_kinds_of_png(rng, bits, channels, interlace):
    kind = {"greyscale": channels < 3, "alpha": channels % 2 == 0, "interlace": interlace}
    with open("in.png", "wb") as file:
        rows = rng.integers(0, 2**bits, (11, 13 * channels)).tolist()
        png.Writer(13, 11, bitdepth=bits, **kind).write(file, rows)
    assert_copied("in.png")


def test_palettes_and_transparent_colours(rng):
    for bits, interlace in itertools.product([1, 2, 4, 8], [False, True]):
        rows = rng.integers(0, 2**bits, (11, 13)).tolist()
        kinds = [{"palette": rng.integers(0, 256, (2**bits, count)).tolist()} for count in (3, 4)]
        for kind in (*kinds, {"greyscale": True, "transparent": 1}):
            with open("in.png", "wb") as file:
                png.Writer(13, 11, bitdepth=bits, interlace=interlace, **kind).write(file, rows)
            assert_copied("in.png")
    for path in samples.others("pngsuite/*.png"):
        assert_copied(path)


def test_sample_jpegs_and_photos(picture):
    picture.convert("CMYK").save("inks.jpg")
    picture.save("progressive.jpg", progressive=True, subsampling=1)
    photos = [
        samples.PHOTOS / name for name in ("rocket.jpg", "retina.jpg", "coffee.png", "text.png")
    ]
    for path in ["inks.jpg", "progressive.jpg", *photos, *samples.others("jpeg/*.jpg")]:
        result = resized(path, "out.png", "--scale", 1)
        expected = ImageOps.exif_transpose(Image.open(path))
        tolerance = 1 if expected.mode == "CMYK" else 0
        assert largest_difference(result, expected.convert(result.mode)) <= tolerance, path


def test_jpeg_out_and_in_under_any_name(picture):
    name = "a b;$(c) %s é.JPG"
    assert largest_difference(resized("in.png", name, "--scale", 1), picture) < 12
    Path(name).rename("misnamed.png")
    with Image.open("misnamed.png") as expected:
        assert np.array_equal(resized("misnamed.png", "misnamed.png", "--scale", 1), expected)


@pytest.mark.parametrize("command", ["resize", "upscale"])
@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_16_bits_stay_16_bits(command, name):
    cv2.imwrite("in.png", np.full((9, 9, 3), 200, np.uint16))
    succeed(command, "in.png", name, "--scale", 2)
    result = cv2.imread(name, cv2.IMREAD_UNCHANGED)
    assert result.dtype == np.uint16
    assert np.all(result == 200)
    assert "16 bits is lost" in succeed(command, "in.png", "out.jpg", "--scale", 2).stderr


@pytest.mark.parametrize("command", ["resize", "upscale"])
def test_a_palette_with_transparency_becomes_rgba_or_lies_on_white(command):
    image = Image.new("P", (8, 8), 1)
    image.putpalette([0, 0, 0, 255, 0, 0])
    image.save("in.png", transparency=bytes([255, 128]))
    result = converted(command, "in.png", "out.png", "--scale", 2)
    assert result.getpixel((3, 3)) == pytest.approx((255, 0, 0, 128), abs=1)
    assert "alpha channel is lost" in succeed(command, "in.png", "out.jpg", "--scale", 2).stderr
    assert Image.open("out.jpg").getpixel((3, 3)) == pytest.approx((255, 127, 127), abs=2)


@pytest.mark.parametrize("command", ["resize", "upscale"])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_an_opaque_alpha_channel_is_no_loss(command, mode):
    Image.fromarray(scene(20, 30)).convert(mode).save("in.png")
    assert "alpha" not in succeed(command, "in.png", "out.jpg", "--scale", 2).stderr


def test_transparent_pixels_lend_no_colour():
    pixels = np.array([[[255, 0, 0, 255]] * 2, [[255, 0, 0, 255], [0, 255, 0, 0]]], np.uint8)
    Image.fromarray(pixels).save("in.png")
    result = resized("in.png", "out.png", "--size", "1x1", "--filter", "box")
    assert result.getpixel((0, 0)) == (255, 0, 0, 191)
    Image.fromarray(np.ones((10, 10, 4), np.uint8)).save("in.png")
    assert np.all(np.asarray(resized("in.png", "out.png", "--size", "3x3")) == 1)


def test_a_checkerboard_becomes_grey():
    Image.fromarray(np.indices((512, 512)).sum(0) % 2 == 0).save("in.png")
    assert set(np.unique(resized("in.png", "out.png", "--size", "32x"))) <= {127, 128}
    light = resized("in.png", "out.png", "--size", "32x", "--linear-light")
    assert set(np.unique(light)) <= {187, 188}


@pytest.mark.parametrize(
    ("mode", "options"), [("CMYK", {}), ("L", {}), ("RGB", {"progressive": True})]
)
def test_kinds_of_jpeg(picture, mode, options):
    picture.convert(mode).save("in.jpg", **options)
    result = resized("in.jpg", "out.png", "--scale", 1)
    with Image.open("in.jpg") as stored:
        assert largest_difference(result, stored.convert(result.mode)) <= 1


def test_ycck(picture):
    """Pillow writes no such file, so Adobe's marker is changed to say that this is one."""
    picture.convert("CMYK").save("in.jpg")
    data = bytearray(Path("in.jpg").read_bytes())
    data[data.index(b"Adobe") + 11] = 2
    Path("in.jpg").write_bytes(data)
    result = resized("in.jpg", "out.png", "--scale", 1)
    assert largest_difference(result, Image.open("in.jpg").convert("RGB")) <= 1


def test_a_jpeg_that_lacks_only_its_end_is_read(picture):
    picture.save("in.jpg")
    Path("open.jpg").write_bytes(Path("in.jpg").read_bytes()[:-2])
    assert np.array_equal(resized("open.jpg", "out.png", "--scale", 1), Image.open("in.jpg"))


def test_lab(picture):
    picture.convert("LAB").save("in.tif")
    difference = np.subtract(resized("in.tif", "out.png", "--scale", 1), picture, dtype=float)
    assert np.abs(difference).mean() < 1


def test_a_description_of_the_old_layout_is_dropped():
    tifffile.imwrite("in.tif", scene(9, 9)[..., 0], imagej=True)
    succeed("upscale", "in.tif", "out.tif")
    assert b"ImageJ" not in Path("out.tif").read_bytes()


def test_a_png_that_lacks_only_its_end_is_read(picture):
    Path("open.png").write_bytes(Path("in.png").read_bytes()[:-12])
    assert resized("open.png", "out.png", "--scale", 1).tobytes() == picture.tobytes()


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("lossless", [False, True])
def test_webp(channels, lossless):
    Image.fromarray(scene(41, 57, channels)).save("in.webp", lossless=lossless)
    expected = Image.open("in.webp")
    assert np.array_equal(resized("in.webp", "out.png", "--scale", 1), expected)
    assert np.array_equal(resized("in.webp", "out.webp", "--scale", 1, "--quality", 100), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tile": (16, 32), "compression": "zlib"},
        {"rowsperstrip": 7, "byteorder": ">", "bigtiff": True},
        {"planarconfig": "separate"},
    ],
)
def test_kinds_of_tiff(dtype, channels, options):
    pixels = random_array(0, (37, 45, channels), dtype).squeeze()
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in options and channels > 1 else pixels
    tifffile.imwrite("in.tif", stored, photometric="rgb" if channels > 1 else None, **options)
    succeed("resize", "in.tif", "out.tif", "--scale", 1)
    result = tifffile.imread("out.tif")
    assert result.dtype == dtype
    assert np.array_equal(result, pixels)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "tiff_lzw"), ("CMYK", "packbits"), ("RGB", "jpeg"), ("LA", "raw")],
)
def test_tiffs_as_pillow_saves_them(picture, mode, compression):
    picture.convert(mode).save("in.tif", compression=compression)
    result = resized("in.tif", "out.png", "--scale", 1)
    assert largest_difference(result, Image.open("in.tif").convert(result.mode)) <= 1


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_a_file_of_many_compressed_pieces_is_exact(name):
    pixels = np.concatenate([scene(500, 1100), random_array(0, (400, 1100, 3), np.uint8)])
    Image.fromarray(pixels).save("in.tif")
    assert np.array_equal(resized("in.tif", name, "--scale", 1), pixels)


def test_format_and_quality_are_options(picture):
    assert resized("in.png", "out.png", "--scale", 1, "--format", "jpeg").format == "JPEG"
    resized("in.png", "poor.jpg", "--scale", 1, "--quality", 20)
    assert Path("poor.jpg").stat().st_size < 0.7 * Path("out.png").stat().st_size
