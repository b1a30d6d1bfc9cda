import re
import resource
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import color, metrics
from support import PROGRAM, converted, resized, run, scene, succeed

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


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


def png_that_claims(width, height):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b"")


@pytest.mark.parametrize("command", ["resize", "upscale"])
def test_a_failed_job_names_its_cause_and_leaves_the_output_alone(picture, command):
    for name in ("whole.jpg", "whole.webp", "whole.tif"):
        picture.save(name)
    for name, data in {
        "empty": b"",
        "text": b"hello",
        "cut.png": Path("in.png").read_bytes()[:-100],
        "cut.jpg": Path("whole.jpg").read_bytes()[:-100],
        "cut.webp": Path("whole.webp").read_bytes()[:-100],
        "cut.tif": Path("whole.tif").read_bytes()[:-100],
        "phone.jpg": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
        "web.png": b"\0\0\0\x1cftypavif\0\0\0\0avifmif1miaf",
        "huge.png": png_that_claims(10**6, 10**6),
        "wide.png": png_that_claims(2**31 - 1, 1),
        "out.jpg": b"precious",
    }.items():
        Path(name).write_bytes(data)
    before = set(Path().iterdir())
    for source, target, scale, cause in [
        ("missing.png", "out.jpg", 2, "'missing.png': No such file"),
        ("empty", "out.jpg", 2, "is empty"),
        ("text", "out.jpg", 2, "no PNG, JPEG, WebP, TIFF or Y4M"),
        ("cut.png", "out.jpg", 2, "cut short"),
        ("cut.jpg", "out.jpg", 2, "cut short"),
        ("cut.webp", "out.jpg", 2, "'cut.webp'"),
        ("cut.tif", "out.jpg", 2, "'cut.tif'"),
        ("phone.jpg", "out.jpg", 2, "HEIC picture, which is not read; convert it"),
        ("web.png", "out.jpg", 2, "AVIF picture, which is not read; convert it"),
        ("huge.png", "out.jpg", 2, "--max-pixels raises it"),
        ("wide.png", "out.jpg", 2, "1000000 pixels a side"),
        ("in.png", "out.jpg", 1000, "65500 pixels a side"),
        ("in.png", "out.png", 12000, "--max-pixels raises it"),
        ("in.png", "nowhere/out.png", 2, "'nowhere/out.png': No such file"),
    ]:
        result = run(command, source, target, "--scale", scale, "--force")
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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "x5"], "x2, x3, x4, fast or an ONNX file"),
        (["--precision", "f64"], "precision"),
        (["--edge", "wrap"], "edge is 'wrap'"),
        (["--denoise", "-1"], "--denoise"),
        (["--quality", "0"], "--quality"),
        (["--format", "gif"], "--format is 'gif'"),
        (["--bgr"], "a model of your own"),
    ],
)
def test_a_wrong_call_of_upscale_exits_with_2(picture, arguments, cause):
    result = run("upscale", "in.png", "out.png", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ([], {}),
        (["--model", "x3", "--precision", "f32"], {"model": "x3", "precision": "f32"}),
        (["--scale", 2.5, "--edge", "reflect"], {"scale": 2.5, "edge": "reflect"}),
        (["--scale", 4, "--denoise", 0.7], {"scale": 4, "denoise": 0.7}),
    ],
)
def test_upscale_gives_what_the_function_gives(picture, arguments, options):
    expected = bl.upscale(np.asarray(picture), **options)
    assert np.array_equal(converted("upscale", "in.png", "out.png", *arguments), expected)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("scale", [4, 3.3])
def test_the_bands_of_a_large_file_leave_no_seams(channels, scale):
    image = scene(700, 500, channels)
    Image.fromarray(image).save("in.png")
    result = converted("upscale", "in.png", "out.png", "--scale", scale)
    assert np.array_equal(result, bl.upscale(image, scale))


def test_memory_does_not_grow_with_the_height():
    def peak_kib(height):
        Image.fromarray(np.tile(scene(250, 1500), (height // 250, 1, 1))).save("in.tif")
        command = [PROGRAM, "upscale", "-qf", "in.tif", "out.jpg"]
        # A child's peak starts at its parent's, so a small process stands between.
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        return int(subprocess.check_output([sys.executable, "-c", measure, *command]))

    # The taller one's input alone has 27 MB.
    assert peak_kib(6000) < peak_kib(1500) + 12_000


def test_nothing_is_replaced_without_force(picture):
    before = Path("in.png").read_bytes()
    result = run("upscale", "in.png", "in.png")
    assert result.returncode == 1
    assert "'in.png' exists; --force replaces it" in result.stderr
    assert Path("in.png").read_bytes() == before
    assert converted("upscale", "in.png", "in.png").size == (160, 120)


def test_the_pixel_limit_is_an_option(picture):
    assert "limit is 4799 pixels" in run("upscale", "in.png", "a.png", "--max-pixels", 4799).stderr
    assert converted("upscale", "in.png", "a.png", "--max-pixels", 4800).size == (160, 120)


@pytest.mark.parametrize("target", ["out.png", "out.jpg", "out.webp", "out.tif"])
def test_a_full_disk_leaves_nothing(picture, target):
    result = subprocess.run(
        [PROGRAM, "upscale", "in.png", target, "--scale", "4"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert f"cannot write '{target}'" in result.stderr
    assert list(Path().iterdir()) == [Path("in.png")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_job_leaves_nothing(number):
    frame = b"FRAME\n" + bytes(64 * 64 * 3)
    with subprocess.Popen(
        [PROGRAM, "upscale", "-", "out.y4m"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so frames have been written when this returns.
        process.stdin.write(b"YUV4MPEG2 W64 H64 C444\n" + frame * 20)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait() == -number
    assert not list(Path().iterdir())


def test_pictures_pass_through_pipes(picture):
    command = [PROGRAM, "upscale", "-", "-", "--format", "tiff"]
    output = subprocess.run(command, input=Path("in.png").read_bytes(), capture_output=True)
    Path("out.tif").write_bytes(output.stdout)
    assert np.array_equal(Image.open("out.tif"), bl.upscale(np.asarray(picture)))


def test_compare_agrees_with_scikit_image():
    a = scene(70, 90)
    b = bl.resize_image(bl.resize_image(a, (35, 45)), (70, 90))
    Image.fromarray(a).save("a.png")
    Image.fromarray(b).save("b.tif")
    output = succeed("compare", "a.png", "b.tif", "--border", 4).stdout
    a, b = a[4:-4, 4:-4], b[4:-4, 4:-4]
    expected = []
    for pair in [(a, b), (color.rgb2ycbcr(a)[..., :1], color.rgb2ycbcr(b)[..., :1])]:
        options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
        expected.append(metrics.peak_signal_noise_ratio(*pair, data_range=255))
        expected.append(metrics.structural_similarity(*pair, data_range=255, **options))
    assert [float(x) for x in re.findall(r"\d+\.\d+", output)] == pytest.approx(expected, abs=1e-3)
    assert "PSNR inf dB, SSIM 1.0" in succeed("compare", "a.png", "a.png").stdout
    Image.fromarray(a).save("c.png")
    assert "82x62" in run("compare", "a.png", "c.png").stderr
