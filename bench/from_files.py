"""From JPEG files to a normalised batch, through a DataLoader, and to thumbnails."""

import io
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import skimage.data
import torch
from PIL import Image
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import v2

import bandloom as bl
from bandloom.torch import collate
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import Call, race

_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_ENDING = [
    v2.ToImage(),
    v2.ToDtype(torch.float32, scale=True),
    v2.Normalize(_MEAN.tolist(), _STD.tolist()),
]
_EVALUATION = v2.Compose([v2.Resize(256), v2.CenterCrop(224), *_ENDING])
_TRAINING = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), *_ENDING])
_PROGRAM = Path(sys.executable).with_name("bandloom")


def _jpegs(count: int, height: int, width: int) -> list[bytes]:
    """Photos at their own scale, mirrored to fill the size, at quality 90 in 4:2:0."""
    names = ("astronaut", "coffee", "chelsea", "rocket")
    files = []
    for i in range(count):
        photo = getattr(skimage.data, names[i % len(names)])()[i:, i:]
        pixels = np.pad(photo, [(0, height), (0, width), (0, 0)], "reflect")[:height, :width]
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
        files.append(file.getvalue())
    return files


def _normalised(crops: list[Any]) -> Any:
    batch = torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2).contiguous().float()
    mean, std = (torch.from_numpy(255 * values)[:, None, None] for values in (_MEAN, _STD))
    return batch.sub_(mean).div_(std)


def _centre(height: int, width: int) -> tuple[slice, slice]:
    """What a resize to 256 and a crop to 224 keep. The peers that get it resize no more."""
    side = min(height, width) * 224 // 256
    top, left = (height - side) // 2, (width - side) // 2
    return slice(top, top + side), slice(left, left + side)


def _by_opencv(files: list[bytes], flag: int) -> Any:
    decoded: list[Any] = [cv2.imdecode(np.frombuffer(data, np.uint8), flag) for data in files]
    small = [
        cv2.resize(x[_centre(*x.shape[:2])], (224, 224), interpolation=cv2.INTER_AREA)
        for x in decoded
    ]
    return _normalised([cv2.cvtColor(x, cv2.COLOR_BGR2RGB) for x in small])


def _by_kornia(files: list[bytes]) -> Any:
    kornia: Any = import_module("kornia_rs")
    decoder = kornia.io.ImageDecoder()
    decoded = (np.asarray(decoder.decode(data)) for data in files)
    crops = (np.ascontiguousarray(x[_centre(*x.shape[:2])]) for x in decoded)
    return _normalised([kornia.imgproc.resize(x, (224, 224), "bilinear") for x in crops])


def _vips() -> Any:
    """With one thread for each picture, and no memory of earlier calls."""
    os.environ["VIPS_CONCURRENCY"] = "1"
    vips: Any = import_module("pyvips")
    vips.cache_set_max(0)
    return vips


def _by_vips(files: list[bytes]) -> Any:
    small = (_vips().Image.thumbnail_buffer(data, 10**5, height=256) for data in files)
    return _normalised([x.crop((x.width - 224) // 2, 16, 224, 224).numpy() for x in small])


def _by_torchvision(files: list[bytes], transform: Any) -> dict[str, Call]:
    tensors = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in files]
    return {
        "torchvision_v2": lambda: torch.stack(
            [transform(decode_jpeg(x, ImageReadMode.RGB)) for x in tensors]
        ),
        "torchvision_pil": lambda: torch.stack(
            [transform(Image.open(io.BytesIO(data))) for data in files]
        ),
    }


def _seeded(call: Call) -> Call:
    def run() -> object:
        torch.default_generator.manual_seed(0)
        return call()

    return run


def batches(settings: Settings) -> Iterator[Row]:
    for name, size, count, transform, decode in [
        ("J1", (375, 500), 32, _EVALUATION, "exact"),
        ("J2", (375, 500), 32, _TRAINING, "exact"),
        ("J3", (1080, 1920), 4, _EVALUATION, "exact"),
        ("J4", (1080, 1920), 4, _EVALUATION, "fast"),
        ("J5", (3024, 4032), 4, _EVALUATION, "exact"),
        ("J6", (3024, 4032), 4, _EVALUATION, "fast"),
    ]:
        if not settings.wants(name):
            continue
        files = _jpegs(count, *size)
        calls = {"bandloom": partial(collate(transform, decode=decode), files)} | _by_torchvision(
            files, transform
        )
        if transform is _EVALUATION:
            reduced = cv2.IMREAD_REDUCED_COLOR_8 if size[0] > 2048 else cv2.IMREAD_REDUCED_COLOR_2
            calls["opencv"] = partial(
                _by_opencv, files, reduced if decode == "fast" else cv2.IMREAD_COLOR
            )
            calls |= {"kornia_rs": partial(_by_kornia, files), "libvips": partial(_by_vips, files)}
        calls = {own: _seeded(call) for own, call in calls.items()}
        wanted: Any = calls["torchvision_pil"]()
        levels = (
            (calls["bandloom"]() - wanted).abs() * 255 * torch.from_numpy(_STD)[:, None, None]
        ).round()
        require(bool(levels.max() == 0 if decode == "exact" else levels.mean() < 2), "bandloom")
        use = "evaluation" if transform is _EVALUATION else "random crops"
        yield Row(
            name,
            f"{size[1]}x{size[0]}, {use}, {decode}",
            {own: time / count for own, time in race(calls).items()},
            note=f"{levels.mean():.2f}, at most {levels.max():.0f}",
        )


def loader(settings: Settings) -> Iterator[Row]:
    example: Any = import_module("examples.data_loader")
    files = _jpegs(32, 375, 500) * 32
    with TemporaryDirectory() as folder:
        (Path(folder) / "one").mkdir()
        for i, data in enumerate(files):
            (Path(folder) / f"one/{i}.jpg").write_bytes(data)
        # Forked, as on a user's machine, although this process was spawned.
        torch.multiprocessing.set_start_method("fork", force=True)
        both = example.loaders(Path(folder), settings.threads)
        times = race({name: partial(example.epoch, own) for name, own in both.items()})
    yield Row("L1", "500x375, random crops", {name: t / len(files) for name, t in times.items()})


def _psnr(path: Path, full: Any) -> float:
    return float(
        10 * np.log10(255**2 / np.mean((bl.read_image(path) - np.asarray(full, float)) ** 2))
    )


def thumbnails(settings: Settings) -> Iterator[Row]:
    os.environ["BANDLOOM_NUM_THREADS"] = str(settings.threads)
    vips = _vips()
    with TemporaryDirectory() as name, ThreadPoolExecutor(settings.threads) as pool:
        source, ours, theirs = (Path(name) / part for part in ("in", "ours", "theirs"))
        for folder in (source, theirs):
            folder.mkdir()
        paths = [source / f"{i}.jpg" for i in range(16)]
        for path, data in zip(paths, _jpegs(4, 3024, 4032) * 4, strict=True):
            path.write_bytes(data)

        def by_us(format: str) -> None:
            flags = ["-qf", "--fit=800x800", "--quality=85", f"--format={format}"]
            subprocess.run([_PROGRAM, "resize", *flags, source, ours], check=True)

        def by_vips(suffix: str, **options: Any) -> None:
            def one(path: Path) -> None:
                small = vips.Image.thumbnail(str(path), 800)
                small.write_to_file(str(theirs / f"{path.stem}.{suffix}"), **options)

            list(pool.map(one, paths))

        times = race({"bandloom": partial(by_us, "jpeg"), "libvips": partial(by_vips, "jpg", Q=85)})
        by_us("png")
        by_vips("png")
        full = [Image.open(path).resize((800, 600), Image.Resampling.LANCZOS) for path in paths[:4]]
        near, other = (
            np.mean([_psnr(folder / f"{i}.png", x) for i, x in enumerate(full)])
            for folder in (ours, theirs)
        )
    each = {own: time / len(paths) for own, time in times.items()}
    yield Row("T1", "4032x3024 to 800x600", each, note=f"{near:.1f}; libvips {other:.1f}")
