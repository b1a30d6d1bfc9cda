"""The resize problems: the listed ones, and seeded random ones."""

import math
import random
from dataclasses import dataclass

import torch

import bandloom as bl


@dataclass(frozen=True)
class Case:
    """A resize of (N, C, ...) in torch's terms. "lanczos3" is a mode that torch lacks."""

    name: str
    shape: tuple[int, ...]
    size: tuple[int, ...]
    mode: str = "bilinear"
    dtype: torch.dtype = torch.float32
    channels_last: bool = False
    align_corners: bool | None = None
    antialias: bool = False

    def describe(self) -> str:
        flags = {"nhwc": self.channels_last, "corners": self.align_corners, "aa": self.antialias}
        sizes = " > ".join("x".join(map(str, dims)) for dims in (self.shape, self.size))
        dtype = str(self.dtype).removeprefix("torch.").replace("float", "f").replace("uint", "u")
        return " ".join([sizes, self.mode, dtype, *(name for name in flags if flags[name])])

    def new_input(self) -> torch.Tensor:
        return random_tensor(self.shape, self.dtype, self.channels_last)

    def new_output(self) -> torch.Tensor:
        return random_tensor((*self.shape[:2], *self.size), self.dtype, self.channels_last)


def random_tensor(
    shape: tuple[int, ...], dtype: torch.dtype = torch.float32, channels_last: bool = False
) -> torch.Tensor:
    """Floats in 0..1 or bytes, never zeros, which some machines move faster."""
    stored = (shape[0], *shape[2:], shape[1]) if channels_last else shape
    tensor = torch.empty(stored, dtype=dtype)
    # Every contender reads and writes the same kind of pages.
    bl._native.advise_huge_pages(tensor.data_ptr(), tensor.nbytes)
    tensor = tensor.random_(256) if dtype == torch.uint8 else tensor.uniform_()
    return tensor.movedim(-1, 1) if channels_last else tensor


_U8 = torch.uint8
FLOAT_CASES = [
    Case("R1", (1, 256, 256, 256), (512, 512)),
    Case("R2", (1, 256, 256, 256), (512, 512), dtype=torch.float16),
    Case("R3", (1, 256, 256, 256), (512, 512), channels_last=True),
    Case("R4", (2, 8, 512, 512), (256, 256), dtype=torch.float16),
    Case("R5", (4, 4, 64, 64), (128, 128), align_corners=True),
    Case("R6", (1, 16, 128, 128), (256, 256), dtype=torch.bfloat16),
    Case("R7", (1, 3, 512, 512), (1024, 1024)),
    Case("R8", (1, 3, 1024, 1024), (2048, 2048), "bicubic"),
    Case("R9", (1, 21, 65, 65), (513, 513), align_corners=True),
    Case("R10", (1, 256, 40, 40), (80, 80), "nearest"),
    Case("R11", (1, 8, 64, 64, 64), (128, 128, 128), "trilinear"),
    Case("R12", (1, 3, 1080, 1920), (224, 224), "bicubic", antialias=True),
    Case("R16", (8, 64, 16000), (44100,), "linear"),
]
BYTE_CASES = [
    Case("R13", (1, 3, 1080, 1920), (224, 224), "bicubic", _U8, True, antialias=True),
    Case("R14", (1, 3, 1080, 1920), (2160, 3840), "bilinear", _U8, True),
    Case("R15", (1, 3, 3279, 4928), (567, 852), "lanczos3", _U8, True, antialias=True),
]
TINY_CASE = Case("R17", (1, 3, 8, 8), (16, 16))


def random_cases(count: int, seed: int) -> list[Case]:
    """2-D problems of 0.1 to 20 million elements, from an eighth to four times the size."""
    draw = random.Random(seed)
    cases: list[Case] = []
    while len(cases) < count:
        dtype = draw.choice([torch.float32, torch.float32, torch.float16, torch.bfloat16, _U8])
        channels = draw.choice([1, 3, 3, 4] if dtype == _U8 else [1, 3, 4, 19, 32, 64, 256])
        sides = [round(2 ** draw.uniform(4.5, 11)) for _ in range(2)]
        ratio = 2 ** draw.uniform(-3, 2)
        size = tuple(max(round(side * ratio * draw.uniform(0.8, 1.25)), 1) for side in sides)
        mode = draw.choice(["nearest", "bilinear", "bilinear", "bicubic"])
        case = Case(
            f"X{len(cases) + 1}",
            (draw.choice([1, 1, 4]), channels, *sides),
            size,
            mode,
            dtype,
            channels_last=channels > 1 and (dtype == _U8 or draw.random() < 0.4),
            antialias=mode != "nearest" and ratio < 1 and draw.random() < 0.5,
        )
        if 1e5 < math.prod(case.shape[:2]) * (math.prod(sides) + math.prod(size)) < 2e7:
            cases.append(case)
    return cases
