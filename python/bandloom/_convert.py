"""From the weights of a published upscaler to ONNX. It imports spandrel and torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import spandrel
import torch
from safetensors.torch import load_file
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from bandloom._model import Model
from bandloom._torch_export import checked, exported, first_line
from bandloom._upscale import upscale

DEFAULT_TILE = 128
# Height and width. They are odd, unequal, and on both sides of the example's.
_EXAMPLE_SIZE = (57, 61)
_CHECKED_SIZES = ((45, 51), (71, 87))


@dataclass(frozen=True)
class Conversion:
    data: bytes
    summary: str


def _weights(path: Path) -> Any:
    """spandrel's own loader would run the code of a TorchScript file."""
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, not the weights themselves")
    try:
        if start[8:9] == b"{":
            return load_file(path)
        with path.open("rb") as file:
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch's reader raises whatever the bytes lead it to.
        if not start.startswith((b"PK", b"\x80")) and start[8:9] != b"{":
            raise ValueError("it is neither a torch checkpoint nor a safetensors file") from error
        raise ValueError(
            "it is damaged, or holds code as well as weights, which is never run; save its "
            "state_dict() alone"
        ) from error


def load(path: Path) -> "spandrel.ImageModelDescriptor[Any]":
    weights = _weights(path)
    if not isinstance(weights, dict) or not all(isinstance(key, str) for key in weights):
        raise ValueError(f"it holds a {type(weights).__name__}, not weights by name")
    try:
        loaded = spandrel.ModelLoader().load_from_state_dict(
            spandrel.canonicalize_state_dict(weights)
        )
    except spandrel.UnsupportedModelError:
        raise ValueError(
            "spandrel does not know its network. Build that in Python and load the weights; then "
            'bandloom.Model.from_torch(module, example, save_to="model.onnx") converts it'
        ) from None
    except (AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise ValueError(f"its weights do not fit their network: {first_line(error)}") from error
    if not isinstance(loaded, spandrel.ImageModelDescriptor):
        raise ValueError(f"{loaded.architecture.name} needs a mask, so it is no upscaler")
    channels = (loaded.input_channels, loaded.output_channels)
    if channels not in ((1, 1), (3, 3)):
        raise ValueError(
            f"its network goes from {channels[0]} channels to {channels[1]}, where an upscaler "
            "keeps 1 or 3; bandloom.Model.from_torch converts any network"
        )
    loaded.model.float().eval()
    return loaded


class _AnySize(torch.nn.Module):
    """Pads and crops as spandrel does, in a way that a trace keeps for every size."""

    def __init__(self, loaded: "spandrel.ImageModelDescriptor[Any]") -> None:
        super().__init__()
        self.network, self.loaded = loaded.model, loaded
        self.as_it_is: Callable[[torch.Tensor], torch.Tensor] = loaded

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        needs, scale = self.loaded.size_requirements, self.loaded.scale
        if needs.none:
            return self.as_it_is(x)
        # While tracing, sizes are tensors.
        height, width = (side + torch.tensor(0) for side in x.shape[2:])
        pads = [side.clamp(min=needs.minimum) for side in (height, width)]
        pads = [
            side + (needs.multiple_of - side % needs.multiple_of) % needs.multiple_of
            for side in pads
        ]
        if needs.square:
            pads = [torch.maximum(*pads)] * 2
        down, right = pads[0] - height, pads[1] - width
        mirrored: list[Any] = [
            0,
            torch.minimum(right, width - 1),
            0,
            torch.minimum(down, height - 1),
        ]
        x = functional.pad(x, mirrored, "reflect")
        x = functional.pad(x, [0, right - mirrored[1], 0, down - mirrored[3]], "replicate")
        return self.as_it_is(x)[..., : height * scale, : width * scale]


class _AsItIs(_AnySize):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.as_it_is(x)


class _AttentionWatch(TorchFunctionMode):
    has_seen = False

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.has_seen |= getattr(func, "__name__", "") in (
            "softmax",
            "scaled_dot_product_attention",
        )
        return func(*args, **(kwargs or {}))


def _picture(
    loaded: "spandrel.ImageModelDescriptor[Any]", size: tuple[int, int], seed: int = 0
) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(1, loaded.input_channels, *size, generator=generator)


def _whole(loaded: "spandrel.ImageModelDescriptor[Any]") -> Conversion:
    data = exported(_AnySize(loaded).eval(), (_picture(loaded, _EXAMPLE_SIZE),), (2, 3))
    model = Model(data)
    error = max(checked(model, loaded, (_picture(loaded, size),)) for size in _CHECKED_SIZES)
    sizes = " and ".join(f"{width}x{height}" for height, width in _CHECKED_SIZES)
    return Conversion(data, f"for pictures of any size; within {error:.0e} of torch at {sizes}")


def _tiled(loaded: "spandrel.ImageModelDescriptor[Any]", tile: int, reason: str) -> Conversion:
    tile += loaded.size_requirements.get_padding(tile, tile)[0]
    data = exported(_AsItIs(loaded).eval(), (_picture(loaded, (tile, tile)),), ())
    model = Model(data)
    error = checked(model, loaded, (_picture(loaded, (tile, tile), seed=1),))
    height, width = tile - tile // 3, tile - tile // 5

    def by_upscale(x: torch.Tensor) -> torch.Tensor:
        return upscale(x[0].permute(1, 2, 0), model=model).permute(2, 0, 1)[None]

    def on_a_tile(x: torch.Tensor) -> Any:
        padded = functional.pad(x, [0, tile - width, 0, tile - height], "reflect")
        return loaded(padded)[..., : height * loaded.scale, : width * loaded.scale]

    error = max(error, checked(by_upscale, on_a_tile, (_picture(loaded, (height, width), seed=2),)))
    summary = f"in tiles of {tile}x{tile}{reason}; within {error:.0e} of torch on a whole tile"
    return Conversion(data, f"{summary} and on {width}x{height}, padded to one")


@torch.no_grad()
def convert(loaded: "spandrel.ImageModelDescriptor[Any]", tile: int | None = None) -> Conversion:
    """Without `tile`, the result takes any size unless the network attends or cannot be freed."""
    if tile is not None:
        return _tiled(loaded, tile, "")
    with _AttentionWatch() as watch:
        loaded(_picture(loaded, _EXAMPLE_SIZE))
    if watch.has_seen:
        return _tiled(loaded, DEFAULT_TILE, ", which bound the memory of its attention")
    try:
        return _whole(loaded)
    except (RuntimeError, ValueError) as error:
        return _tiled(loaded, DEFAULT_TILE, f", since its sizes are not free ({first_line(error)})")
