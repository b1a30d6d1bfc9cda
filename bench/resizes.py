"""The suites of resize and preprocess."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import torch
import torch.nn.functional as F

import bandloom as bl
from bandloom import pillow
from bench import draws, limits, peers
from bench.cases import BYTE_CASES, FLOAT_CASES, Case, random_tensor
from bench.operands import as_numpy
from bench.report import Dropped, Row
from bench.settings import Settings, require
from bench.timing import QUICK, THOROUGH, Call, Pace, race


def _golden(case: Case, x: torch.Tensor) -> torch.Tensor:
    if case.mode == "lanczos3":
        images = peers.pil_images(peers.Problem(case, x, None, 1))
        size = (case.size[1], case.size[0])
        return peers.from_pictures([image.resize(size, peers.pil_filter(case)) for image in images])
    wide: torch.Tensor = F.interpolate(
        x if x.dtype == torch.float64 else x.float(),
        case.size,
        None,
        case.mode,
        case.align_corners,
        None,
        case.antialias,
    )
    return (wide.round().clamp(0, 255) if case.dtype == torch.uint8 else wide).to(case.dtype)


def _then_read(way: peers.Way, threads: int) -> None:
    limits.read(way.as_tensor(way.run()), threads)


def _resize_row(
    case: Case, threads: int, allocates: bool = False, reads: bool = False, pace: Pace = THOROUGH
) -> Row:
    x = case.new_input()
    out = None if allocates else case.new_output()
    golden = _golden(case, x)
    own = peers.Way("bandloom", case.call(x, out))
    if pace is QUICK and out is not None:
        # Like ONNX Runtime and OpenCV. torch's arrays take longer to inspect than a tiny resize.
        own = peers.Way("bandloom", case.call(as_numpy(x), as_numpy(out)), lambda _: out)
    tolerance = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.uint8: 1}
    error = (own.as_tensor(own.run()).float() - golden.float()).abs_().max()
    require(bool(error <= tolerance.get(case.dtype, 1e-5)), case.name)
    dropped: Dropped = {}
    ways = [own, *peers.ways_that_agree(peers.Problem(case, x, out, threads), golden, dropped)]
    calls = {way.name: partial(_then_read, way, threads) if reads else way.run for way in ways}
    if out is not None and not reads:
        calls.update(limits.floors(x, out, threads))
    return Row(case.name, case.describe(), race(calls, pace), dropped=dropped)


def listed(
    cases: Sequence[Case], settings: Settings, allocates: bool = False, reads: bool = False
) -> Iterator[Row]:
    for case in settings.chosen(cases):
        yield _resize_row(case, settings.threads, allocates, reads)


def random_shapes(settings: Settings) -> Iterator[Row]:
    for case in draws.drawn(draws.resize, settings):
        yield _resize_row(case, settings.threads, pace=QUICK)


def pillow_exact(settings: Settings) -> Iterator[Row]:
    for case in settings.chosen(BYTE_CASES):
        [image] = peers.pil_images(peers.Problem(case, case.new_input(), None, 1))
        arguments = ((case.size[1], case.size[0]), peers.pil_filter(case))
        calls = {
            "bandloom": partial(pillow.resize, image, *arguments),
            "pillow": partial(image.resize, *arguments),
        }
        require(calls["bandloom"]() == calls["pillow"](), case.name)
        yield Row(case.name, case.describe(), race(calls))


def _backward_row(case: Case) -> Row:
    grad = case.new_output()
    calls: dict[str, Call] = {}
    gradients = []
    for name, interpolate in {"bandloom": bl.torch.interpolate, "torch": F.interpolate}.items():
        x = case.new_input().requires_grad_()
        y = interpolate(x, case.size, None, case.mode, case.align_corners, None, case.antialias)
        calls[name] = gradient = partial(torch.autograd.grad, y, x, grad, retain_graph=True)
        gradients.append(gradient()[0].float())
    tolerance = 1e-4 if case.dtype == torch.float32 else 0.05
    require(torch.allclose(gradients[0], gradients[1], rtol=tolerance, atol=tolerance), case.name)
    return Row(case.name, case.describe(), race(calls, Pace(rounds=3)))


def backward(settings: Settings) -> Iterator[Row]:
    return map(_backward_row, settings.chosen(FLOAT_CASES))


def _preprocess_row(name: str, mode: str, antialias: bool) -> Row:
    frames = random_tensor((8, 3, 1080, 1920), torch.uint8, channels_last=True)
    arrays = list(frames.movedim(1, -1).numpy())
    out = random_tensor((8, 3, 224, 224))
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    gain = 1 / (255 * torch.tensor(std).view(3, 1, 1))
    offset = -255 * gain * torch.tensor(mean).view(3, 1, 1)

    def with_torch() -> torch.Tensor:
        small = F.interpolate(frames, (224, 224), mode=mode, antialias=antialias)
        return out.copy_(small).mul_(gain).add_(offset)

    def with_opencv() -> torch.Tensor:
        for array, planes in zip(arrays, out, strict=True):
            small = cv2.resize(array, (224, 224), interpolation=cv2.INTER_LINEAR)
            planes.copy_(torch.from_numpy(small).movedim(-1, 0))
        return out.mul_(gain).add_(offset)

    options: dict[str, Any] = {
        "filter": mode.removeprefix("bi"),
        "antialias": antialias,
        "mean": mean,
        "std": std,
    }
    calls: dict[str, Callable[[], torch.Tensor]] = {
        "bandloom": partial(bl.preprocess, arrays, (224, 224), out=out, **options),
        "torch": with_torch,
    }
    if not antialias:
        calls["opencv"] = with_opencv
    golden = with_torch().clone()
    for call in calls.values():
        require(bool((call() - golden).abs().max() < 2.1 * gain.max()), name)
    return Row(name, f"8 1080p frames > 224x224 {mode}{' aa' * antialias} f32", race(calls))


def preprocess(settings: Settings) -> Iterator[Row]:
    for case in [("N1", "bilinear", True), ("N2", "bicubic", True), ("N3", "bilinear", False)]:
        if settings.wants(case[0]):
            yield _preprocess_row(*case)


def ladder(settings: Settings) -> Iterator[Row]:
    case = FLOAT_CASES[0]
    x, out = case.new_input(), case.new_output()
    narrow, narrow_out = x.bfloat16(), out.bfloat16()
    band = F.interpolate(torch.eye(case.shape[-1])[None], case.size[0], mode="linear")[0]

    def on_one_thread(call: Call) -> object:
        bl.set_num_threads(1)
        result = call()
        bl.set_num_threads(settings.threads)
        return result

    rungs: dict[str, Callable[[], Any]] = {
        "scalar loops": partial(limits.rung, 0, x, out),
        "vectors across channels after a transpose": partial(limits.rung, 1, x, out),
        "dense V In H' by torch's matmul": lambda: torch.matmul(band.T, x @ band, out=out),
        "banded product": partial(limits.rung, 2, x, out),
        "banded and tiled": partial(on_one_thread, case.call(x, out)),
        "banded and tiled and threaded": case.call(x, out),
        "bf16: banded product in 16 bits": partial(limits.rung, 3, narrow, narrow_out),
        "bf16: banded and tiled in f32": partial(on_one_thread, case.call(narrow, narrow_out)),
    }
    golden = _golden(case, x)
    torch.set_num_threads(1)
    for name, call in rungs.items():
        require(peers.agrees(call(), golden), name)
    times = race({f"bandloom {name}": call for name, call in rungs.items()}, Pace(rounds=3))
    torch.set_num_threads(settings.threads)
    for number, name in enumerate(rungs, 1):
        yield Row(f"L{number}", name, {"bandloom": times[f"bandloom {name}"]})


def sweep(settings: Settings) -> Iterator[Row]:
    for side in (32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024):
        case = replace(FLOAT_CASES[0], shape=(1, 256, side, side), size=(2 * side, 2 * side))
        x, out = case.new_input(), case.new_output()
        own = case.call(x, out)
        own()
        require(peers.agrees(out[:, -2:], _golden(case, x[:, -2:])), case.describe())
        times = race({"bandloom": own, **limits.floors(x, out, settings.threads)}, Pace(rounds=3))
        per_element = {name: ms * 1e6 / out.numel() for name, ms in times.items()}
        yield Row(f"S{side}", case.describe(), per_element, unit="ns per output element")
