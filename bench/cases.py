"""The kinds of problem, and the listed ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import torch

import bandloom as bl


def short_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.").replace("float", "f").replace("uint", "u")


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
        dtype = short_name(self.dtype)
        return " ".join([sizes, self.mode, dtype, *(name for name in flags if flags[name])])

    def new_input(self) -> torch.Tensor:
        return random_tensor(self.shape, self.dtype, self.channels_last)

    def new_output(self) -> torch.Tensor:
        return random_tensor((*self.shape[:2], *self.size), self.dtype, self.channels_last)

    def call(self, x: Any, out: Any = None) -> Callable[[], Any]:
        if self.mode == "lanczos3":
            return partial(bl.resize, x, self.size, filter=self.mode, out=out)
        arguments = (x, self.size, None, self.mode, self.align_corners, None, self.antialias)
        return partial(bl.interpolate, *arguments, out=out)


def empty_tensor(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=dtype)
    # Every contender reads and writes the same kind of pages.
    bl._native.advise_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return tensor


def random_tensor(
    shape: tuple[int, ...], dtype: torch.dtype = torch.float32, channels_last: bool = False
) -> torch.Tensor:
    """Floats in 0..1 or bytes, never zeros, which some machines move faster."""
    stored = (shape[0], *shape[2:], shape[1]) if channels_last else shape
    tensor = empty_tensor(stored, dtype)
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


def _periodic_cases() -> Iterator[Case]:
    """Each ratio with each filter, type and layout. The larger side is 576 in all."""
    ratios = [(1, 2), (1, 3), (1, 4), (1, 8), (2, 3), (2, 1), (4, 1), (3, 2)]
    types = (torch.float32, torch.float16, torch.bfloat16, _U8)
    every = product(ratios, ("nearest", "bilinear", "bicubic"), types, (False, True))
    for number, (ratio, mode, dtype, channels_last) in enumerate(every, 1):
        before, after = (576 * part // max(ratio) for part in ratio)
        yield Case(f"Q{number}", (1, 3, before, before), (after, after), mode, dtype, channels_last)


PERIODIC_CASES = list(_periodic_cases())


@dataclass(frozen=True)
class Shuffle:
    name: str
    shape: tuple[int, ...]
    factor: int
    dtype: torch.dtype = torch.float32
    channels_last: bool = False
    inverse: bool = False

    def describe(self) -> str:
        flags = " nhwc" * self.channels_last + " inverse" * self.inverse
        shape = "x".join(map(str, self.shape))
        return f"{shape} factor {self.factor} {short_name(self.dtype)}{flags}"


@dataclass(frozen=True)
class Spmm:
    name: str
    rows: int
    depth: int
    columns: int
    zeros: float | str
    dtype: torch.dtype
    leaves_cache: bool


@dataclass(frozen=True)
class Matmul:
    name: str
    m: int
    n: int
    k: int
    dtype: torch.dtype = torch.float32
    a_is_transposed: bool = False
    leaves_cache: bool = True

    def describe(self) -> str:
        flags = " transposed a" * self.a_is_transposed + " in cache" * (not self.leaves_cache)
        return f"{self.m} x {self.n} x {self.k} {short_name(self.dtype)}{flags}"


@dataclass(frozen=True)
class Conv:
    name: str
    inputs: int
    outputs: int
    side: int
    kernel: int = 3
    stride: int = 1
    groups: int = 1
    dtype: torch.dtype = torch.float32
    channels_last: bool = True

    def describe(self) -> str:
        groups = " depthwise" if self.groups == self.inputs else f" in {self.groups} groups"
        return (
            f"{self.inputs} > {self.outputs} at {self.side}, {self.kernel}x{self.kernel}"
            + f" stride {self.stride}" * (self.stride > 1)
            + groups * (self.groups > 1)
            + f" {short_name(self.dtype)}"
            + " planar" * (not self.channels_last)
        )


MATMULS = [
    Matmul("G1", 1024, 1024, 1024),
    Matmul("G2", 8192, 1024, 64),
    Matmul("G3", 16, 4096, 4096),
    Matmul("G4", 1, 11008, 4096),
    Matmul("G5", 197, 3072, 768),
    Matmul("G6", 64, 64, 64),
    Matmul("G7", 4096, 4096, 4096),
]
CONVS = [
    Conv("C1", 64, 64, 256),
    Conv("C2", 3, 64, 256),
    Conv("C3", 1, 64, 256, kernel=5),
    Conv("C4", 64, 3, 256),
    Conv("C5", 32, 32, 256),
    Conv("C6", 256, 256, 28),
    Conv("C7", 64, 128, 112, stride=2),
    Conv("C8", 256, 64, 56, kernel=1),
    Conv("C9", 96, 96, 112, groups=96),
]
SHUFFLES = [Shuffle("P1", (1, 64, 64, 64), 2), Shuffle("P2", (1, 48, 512, 512), 4)]
