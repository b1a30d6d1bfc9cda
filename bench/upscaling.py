"""The suites of the built-in upscalers."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from PIL import Image, ImageFilter

import bandloom as bl
from bench import model_peers
from bench.report import DISAGREES, Row
from bench.settings import Settings, require
from bench.timing import Call, Pace, race

PHOTOS = ("astronaut", "coffee", "chelsea", "camera", "brick")
_MODEL = Path(__file__).parents[1] / "models/x4.onnx"
_PROGRAM = Path(sys.executable).with_name("bandloom")
_FRAMES = 16
_BICUBIC = Image.Resampling.BICUBIC
# A child's peak memory starts at its parent's, so a small process stands between.
_PEAK_KIB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _luma_psnr(picture: Any, truth: Any) -> float:
    """BT.601 at studio range, without 4 pixels of border."""
    error = (np.asarray(picture, np.float64) - truth)[4:-4, 4:-4] @ [65.481, 128.553, 24.966] / 255
    return float(10 * np.log10(255**2 / np.mean(error**2)))


def _as_jpeg(picture: Image.Image, quality: int, path: Path) -> Path:
    picture.save(path := path.with_suffix(".jpg"), quality=quality)
    return path


def damaged(truth: Image.Image, scale: int, kind: str, path: Path) -> Path:
    """Saves the small picture. A camera blurs, adds noise of 6 levels, and saves at quality 85."""
    if kind == "camera":
        truth = truth.filter(ImageFilter.GaussianBlur(0.75))
    small = truth.resize((truth.width // scale, truth.height // scale), _BICUBIC)
    if kind == "camera":
        noisy = np.random.default_rng(0).normal(np.asarray(small), 6)
        return _as_jpeg(Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)), 85, path)
    if kind.startswith("jpeg"):
        return _as_jpeg(small, int(kind.removeprefix("jpeg")), path)
    small.save(path := path.with_suffix(".png"))
    return path


def _scores(path: Path, scale: int, kind: str, folder: Path) -> dict[str, float]:
    """The program gets no option but the scale."""
    truth = Image.open(path).convert("RGB")
    truth = truth.crop((0, 0, truth.width // scale * scale, truth.height // scale * scale))
    source, target = damaged(truth, scale, kind, folder / "small"), folder / "large.png"
    subprocess.run([_PROGRAM, "upscale", "-qf", f"--scale={scale}", source, target], check=True)
    small = np.asarray(Image.open(source))
    results = {
        "bandloom": np.asarray(Image.open(target)),
        "int8": bl.upscale(small, scale, restore="auto", precision="int8"),
        "unrestored": bl.upscale(small, scale),
        "bicubic": np.asarray(Image.fromarray(small).resize(truth.size, _BICUBIC)),
    }
    if (scale, kind) == (2, "clean"):
        results["fast"] = bl.upscale(small, model="fast")
    return {name: _luma_psnr(result, np.asarray(truth)) for name, result in results.items()}


def quality(settings: Settings) -> Iterator[Row]:
    paths = [settings.photos / f"{name}.png" for name in PHOTOS]
    if not all(path.exists() for path in paths):
        print(f"skipped: {settings.photos} lacks scikit-image's {', '.join(PHOTOS)}")
        return
    for scale, kind in itertools.product((2, 3, 4), ("clean", "jpeg75", "jpeg50", "camera")):
        with TemporaryDirectory() as folder:
            scores = [_scores(path, scale, kind, Path(folder)) for path in paths]
        means = {name: float(np.mean([s[name] for s in scores])) for name in scores[0]}
        yield Row(f"x{scale}-{kind}", "mean luma PSNR", means, "dB")


def _photo(settings: Settings) -> Image.Image:
    """512 by 512. The time of compression depends on what a picture shows."""
    path = settings.photos / "astronaut.png"
    if path.exists():
        return Image.open(path).convert("RGB")
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    return Image.fromarray(noise).resize((512, 512), _BICUBIC)


def _in_memory(photo: Image.Image, precision: str, folder: Path, threads: int) -> Iterator[Row]:
    """Everyone gets the file of that precision."""
    image = np.asarray(photo)
    x = np.ascontiguousarray(image.transpose(2, 0, 1)[None] / np.float32(255))
    path = _MODEL if precision == "f32" else _MODEL.with_stem("x4_int8")

    def levels(call: Call) -> Any:
        return np.clip(255 * np.asarray(call())[0].transpose(1, 2, 0), 0, 255)

    golden = levels(model_peers.onnxruntime(_MODEL, x, threads))
    out = bl.upscale(image, 4, precision=precision)
    require(_luma_psnr(out, golden) > 42, "bandloom")
    ours = partial(bl.upscale, image, 4, precision=precision, out=out)
    peers = {
        "onnxruntime": model_peers.onnxruntime(path, x, threads),
        "openvino": model_peers.openvino_runtime(path, x, precision, threads),
    }
    dropped = {n: DISAGREES for n, call in peers.items() if _luma_psnr(levels(call), golden) < 42}
    calls = {"bandloom": ours} | {name: peers[name] for name in peers if name not in dropped}
    yield Row(f"U1-{precision}", "512x512 to 2048x2048", race(calls), dropped=dropped)
    if precision != "f32":
        return
    # A slow cubic Resize should not be all that we win by.
    onnx.utils.extract_model(_MODEL, body := folder / "body.onnx", ["input"], ["detail"])
    calls = {
        "bandloom": ours,
        "onnxruntime": model_peers.onnxruntime(body, x, threads),
        "openvino": model_peers.openvino_runtime(body, x, precision, threads),
    }
    yield Row("U2-f32", "the same, with the peers spared the Resize", race(calls))


def _file_to_file(photo: Image.Image, extension: str, folder: Path, threads: int) -> Row:
    source, ours, theirs = (folder / f"{name}.{extension}" for name in ("in", "ours", "theirs"))
    photo.save(source)
    script = Path(__file__).with_name("upscale_script.py")
    # That is Pillow's quality. Restoring a JPEG would run another model than the script's.
    commands: dict[str, list[Any]] = {
        "bandloom": [
            _PROGRAM,
            "upscale",
            "-qf",
            "--scale=4",
            "--precision=f32",
            "--quality=75",
            "--restore=0",
            source,
            ours,
        ],
        "script": [sys.executable, script, _MODEL, source, theirs, str(threads)],
    }
    times = race({name: partial(subprocess.run, c, check=True) for name, c in commands.items()})
    require(_luma_psnr(Image.open(ours), np.asarray(Image.open(theirs))) > 40, "bandloom")
    size = ours.stat().st_size / theirs.stat().st_size
    return Row(
        f"U-{extension}", f"file to file in f32; ours is {size:.2f} of the script's size", times
    )


def speed(settings: Settings) -> Iterator[Row]:
    os.environ["BANDLOOM_NUM_THREADS"] = str(settings.threads)
    photo = _photo(settings)
    with TemporaryDirectory() as folder:
        for precision in ("f32", "int8"):
            yield from _in_memory(photo, precision, Path(folder), settings.threads)
        for extension in ("png", "jpg"):
            yield _file_to_file(photo, extension, Path(folder), settings.threads)


def restoring(settings: Settings) -> Iterator[Row]:
    """What the models for damaged pictures and for video cost beside x2, x3 and x4."""
    os.environ["BANDLOOM_NUM_THREADS"] = str(settings.threads)
    photo = _photo(settings)
    image = np.asarray(photo)
    for scale in (2, 3, 4):
        calls = {
            "bandloom": partial(bl.upscale, image, scale, restore=0.5),
            "unrestored": partial(bl.upscale, image, scale),
        }
        yield Row(f"restore-x{scale}", "512x512", race(calls))
    with TemporaryDirectory() as folder:
        luma, *chroma = photo.resize((960, 540)).convert("YCbCr").split()
        frame = b"".join([b"FRAME\n", luma.tobytes(), *(c.reduce(2).tobytes() for c in chroma)])
        video = Path(folder) / "in.y4m"
        video.write_bytes(b"YUV4MPEG2 W960 H540 F25:1 C420mpeg2\n" + _FRAMES * frame)

        def play(model: str) -> None:
            command: list[Any] = [_PROGRAM, "upscale", "-q", "--model", model, video, "-"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

        times = race({"bandloom": partial(play, "fast"), "x2": partial(play, "x2")}, Pace(rounds=2))
    yield Row("fast", "a frame of Y4M, 540p to 1080p", {n: t / _FRAMES for n, t in times.items()})


def memory(settings: Settings) -> Iterator[Row]:
    Image.MAX_IMAGE_PIXELS = None
    tile = np.asarray(_photo(settings))
    for width, height in [(10000, 10000), (9100, 11732)]:
        with TemporaryDirectory() as folder:
            source, target = Path(folder) / "in.png", Path(folder) / "out.png"
            pixels = np.pad(tile, [(0, height - 512), (0, width - 512), (0, 0)], "reflect")
            Image.fromarray(pixels).save(source, compress_level=1)
            began = time.perf_counter()
            command = [sys.executable, "-c", _PEAK_KIB, _PROGRAM, "upscale", "-q", source, target]
            peak = int(subprocess.check_output([str(word) for word in command])) / 1024
            seconds = time.perf_counter() - began
            with Image.open(target) as result:
                require(result.size == (2 * width, 2 * height), "bandloom")
                result.verify()
        yield Row(f"{width}x{height}", f"PNG, x2, in {seconds:.0f} s", {"bandloom": peak}, "MiB")
