import os
import resource
import signal
import struct
import subprocess
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from support import PROGRAM, largest_difference, random_array, run

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def resized(source, target, *arguments):
    result = run("resize", source, target, *arguments)
    assert result.returncode == 0, result.stderr
    with Image.open(target) as image:
        image.load()
    return image


@pytest.fixture
def picture():
    image = Image.fromarray(random_array(0, (6, 8, 3), np.uint8)).resize((80, 60))
    image.save("in.png")
    return image


def test_info():
    assert f"instruction set: {bl.info()['isa']}" in run("info").stdout


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        (["--size", "33x71"], (33, 71)),
        (["--size", "40x"], (40, 30)),
        (["--size", "x90"], (120, 90)),
        (["--fit", "100x30"], (40, 30)),
        (["--scale", "1.5"], (120, 90)),
        (["--scale", "0.001"], (1, 1)),
    ],
)
def test_sizes(picture, arguments, size):
    expected = bl.resize_image(np.asarray(picture), size[::-1], filter="mitchell")
    assert np.array_equal(
        resized("in.png", "out.png", *arguments, "--filter", "mitchell"), expected
    )


def test_jpeg_out_and_in_under_any_name(picture):
    name = "a b;$(c) %s é.JPG"
    assert largest_difference(resized("in.png", name, "--scale", 1), picture) < 12
    Path(name).rename("misnamed.png")
    with Image.open("misnamed.png") as expected:
        assert np.array_equal(resized("misnamed.png", "misnamed.png", "--scale", 1), expected)


@pytest.mark.parametrize("name", ["in.jpg", "in.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_and_removed(picture, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save(name, exif=exif)
    with Image.open(name) as stored:
        upright = np.asarray(ImageOps.exif_transpose(stored))
    result = resized(name, "out.png", "--scale", 0.5)
    assert (
        largest_difference(
            result, bl.resize_image(upright, np.divide(upright.shape[:2], 2).astype(int))
        )
        <= 1
    )
    assert 0x0112 not in result.getexif()


@pytest.mark.parametrize("source", ["in.jpg", "in.png"])
@pytest.mark.parametrize("target", ["out.jpg", "out.png"])
def test_an_icc_profile_is_kept(picture, source, target):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    picture.save(source, icc_profile=profile)
    assert resized(source, target, "--scale", 2).info["icc_profile"] == profile


def test_16_bits_stay_16_bits():
    cv2.imwrite("in.png", np.full((9, 9, 3), 200, np.uint16))
    resized("in.png", "out.png", "--scale", 2)
    result = cv2.imread("out.png", cv2.IMREAD_UNCHANGED)
    assert result.dtype == np.uint16
    assert np.all(result == 200)


def test_a_palette_with_transparency_becomes_rgba_or_lies_on_white():
    image = Image.new("P", (8, 8), 1)
    image.putpalette([0, 0, 0, 255, 0, 0])
    image.save("in.png", transparency=bytes([255, 128]))
    assert resized("in.png", "out.png", "--scale", 2).getpixel((3, 3)) == (255, 0, 0, 128)
    assert resized("in.png", "out.jpg", "--scale", 2).getpixel((3, 3)) == pytest.approx(
        (255, 127, 127), abs=2
    )


@pytest.mark.parametrize(
    ("mode", "options"), [("CMYK", {}), ("L", {}), ("RGB", {"progressive": True})]
)
def test_kinds_of_jpeg(picture, mode, options):
    picture.convert(mode).save("in.jpg", **options)
    result = resized("in.jpg", "out.png", "--scale", 1)
    with Image.open("in.jpg") as stored:
        assert largest_difference(result, stored.convert(result.mode)) <= 1


def test_sample_files_are_read_as_other_readers_read_them(sample_data):
    folders = [sample_data / name for name in ("photos", "pngsuite", "jpeg")]
    paths = [
        path for folder in folders for path in folder.iterdir() if path.suffix in {".png", ".jpg"}
    ]
    assert len(paths) > 170
    for path in paths:
        result = resized(path, "out.png", "--scale", 1)
        with Image.open(path) as stored:
            expected = ImageOps.exif_transpose(stored)
        if path.stem.endswith("16") or "transparency" in expected.info:
            # Pillow reduces the depth of these, or compares the transparent colour at another.
            ours, theirs = (
                cv2.imread(
                    str(p), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
                )
                for p in ("out.png", path)
            )
            assert np.array_equal(ours, theirs), path
        else:
            assert largest_difference(result.convert("RGBA"), expected.convert("RGBA")) <= 1, path


def png_that_claims(width, height):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b"")


def test_a_failed_job_names_its_cause_and_leaves_the_output_alone(picture):
    picture.save("whole.jpg")
    for name, data in {
        "empty": b"",
        "text": b"hello",
        "cut.png": Path("in.png").read_bytes()[:-100],
        "cut.jpg": Path("whole.jpg").read_bytes()[:-100],
        "huge.png": png_that_claims(10**6, 10**6),
        "wide.png": png_that_claims(2**31 - 1, 1),
        "out.jpg": b"precious",
    }.items():
        Path(name).write_bytes(data)
    before = set(Path().iterdir())
    for source, target, scale, cause in [
        ("missing.png", "out.jpg", 2, "'missing.png': No such file"),
        (".", "out.jpg", 2, "Is a directory"),
        ("empty", "out.jpg", 2, "is empty"),
        ("text", "out.jpg", 2, "neither a PNG nor a JPEG"),
        ("cut.png", "out.jpg", 2, "cut short"),
        ("cut.jpg", "out.jpg", 2, "Premature end"),
        ("huge.png", "out.jpg", 2, "too large"),
        ("wide.png", "out.jpg", 2, "1000000 pixels a side"),
        ("in.png", "out.jpg", 1000, "65500 pixels a side"),
        ("in.png", "out.png", 12000, "too large to allocate"),
        ("in.png", "nowhere/out.png", 2, "'nowhere/out.png': No such file"),
    ]:
        result = run("resize", source, target, "--scale", scale)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr
    assert set(Path().iterdir()) == before
    assert Path("out.jpg").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["out.png"], "--size"),
        (["out.png", "--size", "4x4", "--scale", "2"], "--scale"),
        (["out.png", "--size", "0x4"], "--size is '0x4'"),
        (["out.png", "--size", "40"], "WxH"),
        (["out.png", "--scale", "nan"], "--scale"),
        (["out.png", "--scale", "-2"], "--scale"),
        (["out.png", "--scale", "2", "--filter", "sharp"], "--filter is 'sharp'"),
        (["out.gif", "--scale", "2"], ".png, .jpg"),
    ],
)
def test_a_wrong_call_exits_with_2(picture, arguments, cause):
    result = run("resize", "in.png", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr
    assert [path.name for path in Path().iterdir()] == ["in.png"]


def test_a_png_that_lacks_only_its_end_is_read(picture):
    Path("open.png").write_bytes(Path("in.png").read_bytes()[:-12])
    assert resized("open.png", "out.png", "--scale", 1).tobytes() == picture.tobytes()


def test_a_process_that_is_killed_while_writing_leaves_nothing(picture):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    before = set(Path().iterdir())
    result = subprocess.run(
        [PROGRAM, "resize", "in.png", "out.png", "--scale", "4"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert result.returncode == -signal.SIGXFSZ
    assert set(Path().iterdir()) - before <= {Path("core")}
