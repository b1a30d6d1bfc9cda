"""The resizes and shuffles on a GPU. Each moves several times the bytes of an L2 cache."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import bandloom as bl

F32, F16, BF16, U8 = torch.float32, torch.float16, torch.bfloat16, torch.uint8

NewTensor = Callable[[tuple[int, ...], torch.dtype], Tensor]


@dataclass(frozen=True)
class Work:
    """Two ways to the same result. Both take the `operands`."""

    operands: list[Tensor]
    ours: Callable[..., Any]
    peer: Callable[..., Tensor]
    tolerance: float
    """Of any element, as a share of the largest."""
    read_bytes: float | None = None
    """If the result needs less than all of the operands."""
    flops: float = 0
    peer_name: str = "torch"


@dataclass(frozen=True)
class GpuCase:
    name: str
    description: str
    make: Callable[[NewTensor, int], Work]
    """Its second argument divides the sizes, for a rehearsal."""
    targets: dict[str, float] = field(default_factory=dict)
    """Speeds as multiples of that of a "copy" of as many bytes, and of the "peer"."""
    is_compiled: bool = True
    """Whether torch's compiler could make the peer faster."""


def short(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.").replace("float", "f").replace("uint", "u")


def _tensor(new: NewTensor, shape: tuple[int, ...], dtype: torch.dtype, nhwc: bool) -> Tensor:
    return (
        new((shape[0], *shape[2:], shape[1]), dtype).movedim(-1, 1) if nhwc else new(shape, dtype)
    )


def smaller(sides: tuple[int, ...], divisor: int) -> tuple[int, ...]:
    return tuple(max(side // divisor, 2) for side in sides)


def _as_torch(x: Tensor, size: tuple[int, ...], mode: str, antialias: bool) -> Tensor:
    # torch has no filter for bytes on a GPU, so torchvision goes through floats as here.
    if x.dtype == U8 and mode != "nearest":
        return _as_torch(x.float(), size, mode, antialias).clamp(0, 255).round().to(U8)
    result: Tensor = F.interpolate(x, size, mode=mode, antialias=antialias)
    return result


def _resize(
    name: str,
    shape: tuple[int, ...],
    size: tuple[int, ...],
    mode: str,
    dtype: torch.dtype,
    flags: str = "",
) -> GpuCase:
    """`flags` may hold "nhwc", "aa" for antialias, "pillow" and "gradient"."""
    nhwc, antialias, is_gradient = "nhwc" in flags, "aa" in flags, "gradient" in flags

    def make(new: NewTensor, divisor: int) -> Work:
        outer = shape[:2] if divisor == 1 else (1, min(shape[1], 8))
        before, after = (*outer, *smaller(shape[2:], divisor)), smaller(size, divisor)
        # torch rounds its weights to the type of the data, and Pillow clips between its passes.
        tolerance = 0.15 if "pillow" in flags else {F32: 1e-3, U8: 0.01}.get(dtype, 0.05)
        if is_gradient:
            options: dict[str, Any] = {"antialias": False, "convention": "torch"}
            options["filter"] = mode.removeprefix("bi")
            backward = getattr(torch.ops.aten, f"upsample_{mode}2d_backward")
            return Work(
                [_tensor(new, (*outer, *after), dtype, nhwc)],
                partial(bl.resize_backward, input_shape=before, size=after, **options),
                lambda grad: backward(grad, list(after), list(before), False),
                tolerance,
            )
        ours = partial(bl.interpolate, size=after, mode=mode, antialias=antialias)
        if "pillow" in flags:
            ours = partial(
                bl.resize, size=after, filter=mode.removeprefix("bi"), convention="pillow"
            )
        peer = partial(_as_torch, size=after, mode=mode, antialias=antialias)
        return Work([_tensor(new, before, dtype, nhwc)], ours, peer, tolerance)

    sizes = " > ".join("x".join(map(str, dims)) for dims in (shape, size))
    targets = {"peer": 2.0} if is_gradient else {"copy": 0.7, "peer": 2.0}
    return GpuCase(name, f"{sizes} {mode} {short(dtype)} {flags}".strip(), make, targets)


def _shuffle(
    name: str, shape: tuple[int, ...], factor: int, dtype: torch.dtype, flags: str = ""
) -> GpuCase:
    def make(new: NewTensor, divisor: int) -> Work:
        sides = shape if divisor == 1 else (1, shape[1], 2 * factor, 8 * factor)
        function = "pixel_unshuffle" if "inverse" in flags else "pixel_shuffle"
        ours, peer = getattr(bl, function), getattr(F, function)
        x = _tensor(new, sides, dtype, "nhwc" in flags)
        return Work([x], lambda x: ours(x, factor), lambda x: peer(x, factor), 0)

    description = f"shuffle {'x'.join(map(str, shape))} by {factor} {short(dtype)} {flags}"
    return GpuCase(name, description.strip(), make, {"copy": 0.8})


def _normalised(*images: Tensor, side: int) -> Tensor:
    """What torchvision's Resize, ToDtype and Normalize run."""
    resized = [_as_torch(x.permute(2, 0, 1)[None], (side, side), "bilinear", True) for x in images]
    return torch.cat(resized).float().mul_(1 / 255).sub_(0.45).div_(0.225)


def _batch(name: str, count: int, height: int, width: int, like: str | None) -> GpuCase:
    def make(new: NewTensor, divisor: int) -> Work:
        sides = [
            (height + 7 * (i % 16), width - 5 * (i % 13))
            for i in range(max(count // divisor**2, 2))
        ]
        side = 224 // divisor
        return Work(
            [new((*smaller(own, divisor), 3), U8) for own in sides],
            lambda *images: bl.preprocess(images, (side, side), mean=0.45, std=0.225, like=like),
            partial(_normalised, side=side),
            0.03,
        )

    description = f"{count} pictures near {height}x{width} > 224x224 f32" + " pillow" * bool(like)
    # A graph of hundreds of pictures would take minutes to compile, and serve only those sizes.
    return GpuCase(name, description, make, {"peer": 3.0}, is_compiled=False)


RESIZES = [
    _resize("R1", (1, 256, 256, 256), (512, 512), "bilinear", F32),
    _resize("R2", (2, 256, 256, 256), (512, 512), "bilinear", F16),
    _resize("R3", (1, 256, 256, 256), (512, 512), "bilinear", F32, "nhwc"),
    _resize("R4", (64, 8, 512, 512), (256, 256), "bilinear", F16),
    _resize("R6", (16, 128, 128, 128), (256, 256), "bilinear", BF16, "nhwc"),
    _resize("R8", (4, 3, 1024, 1024), (2048, 2048), "bicubic", F32),
    _resize("R9", (16, 21, 65, 65), (513, 513), "bilinear", F32),
    _resize("R10", (64, 256, 40, 40), (80, 80), "nearest", F16),
    _resize("R12", (16, 3, 1080, 1920), (224, 224), "bicubic", F32, "aa"),
    _resize("R13", (32, 3, 1080, 1920), (224, 224), "bicubic", U8, "nhwc aa pillow"),
    _resize("R14", (8, 3, 1080, 1920), (2160, 3840), "bilinear", U8, "nhwc"),
    _resize("R16", (16, 64, 16000), (44100,), "linear", F32),
    _resize("R18", (32, 3, 1080, 1920), (270, 480), "bicubic", F16, "aa"),
    _resize("B1", (1, 256, 256, 256), (512, 512), "bilinear", F32, "gradient"),
    _resize("B2", (16, 128, 128, 128), (256, 256), "bilinear", BF16, "nhwc gradient"),
    _resize("B3", (16, 21, 65, 65), (513, 513), "bilinear", F32, "gradient"),
    _batch("P1", 256, 340, 520, None),
    _batch("P2", 256, 340, 520, "torchvision"),
    _shuffle("S1", (4, 48, 540, 960), 4, F16),
    _shuffle("S2", (2, 256, 256, 256), 2, F32),
    _shuffle("S3", (4, 256, 256, 256), 2, F16, "nhwc"),
    _shuffle("S4", (4, 27, 540, 960), 3, F16),
    _shuffle("S5", (8, 3, 1080, 1920), 2, F32, "inverse"),
]
# These take several launches, so they move more than the least.
STAGED_RESIZES = [
    _resize("R11", (4, 8, 64, 64, 64), (128, 128, 128), "trilinear", F32),
    _resize("R19", (16, 3, 1882, 1882), (20, 20), "bilinear", F32, "aa"),
]
