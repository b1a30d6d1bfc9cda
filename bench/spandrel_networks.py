"""Upscaling architectures of spandrel at published sizes, with random weights."""

import importlib
from typing import Any, NamedTuple

import torch


class Design(NamedTuple):
    package: str
    kind: str
    published: dict[str, Any]
    shallow: dict[str, Any]
    """Changes that leave each kind of block in, but only once or twice."""


def _design(name: str, published: dict[str, Any], **shallow: Any) -> Design:
    package, _, kind = name.partition(".")
    return Design(package, kind or package, published, shallow)


def _swin(width: int, window: int, groups: int, upsampler: str) -> dict[str, Any]:
    stages = {"depths": [6] * groups, "num_heads": [6] * groups}
    return {
        **stages,
        "embed_dim": width,
        "window_size": window,
        "mlp_ratio": 2.0,
        "upscale": 4,
        "upsampler": upsampler,
    }


_LIGHT_SWIN = _swin(60, 8, 4, "pixelshuffledirect")
_ONE_GROUP: dict[str, Any] = {"depths": [2], "num_heads": [6]}
_LIGHT_DAT = {
    "embed_dim": 60,
    "depth": [18],
    "num_heads": [6],
    "split_size": [8, 32],
    "expansion_factor": 2.0,
    "resi_connection": "3conv",
    "upsampler": "pixelshuffledirect",
    "upscale": 4,
}
_SMALL_RGT = {
    "depth": [6] * 6,
    "num_heads": [6] * 6,
    "mlp_ratio": 2.0,
    "split_size": [8, 32],
    "upscale": 4,
}

CONVOLUTIONAL = {
    "ESRGAN": _design("ESRGAN", {}, num_blocks=1),
    "Compact": _design("Compact", {}, num_conv=2),
    "SPAN": _design("SPAN", {"num_in_ch": 3, "num_out_ch": 3}),
    "PLKSR": _design("PLKSR", {}, n_blocks=2),
    "RealPLKSR": _design("PLKSR.RealPLKSR", {}, n_blocks=2),
    "RealPLKSR-DySample": _design("PLKSR.RealPLKSR", {"dysample": True}, n_blocks=1),
    "Real-CUGAN": _design("RealCUGAN.UpCunet2x", {}),
    "SAFMN": _design("SAFMN", {"dim": 36}, n_blocks=2),
    "SAFMN-BCIE": _design("SAFMNBCIE", {"dim": 64}, n_blocks=1, num_layers=1),
    "RCAN": _design("RCAN", {}, n_resgroups=1, n_resblocks=2),
    "SwiftSRGAN": _design("SwiftSRGAN", {}, num_blocks=2),
    "MoSR": _design("MoSR", {}, n_block=2),
    "MoESR": _design("MoESR", {}, n_blocks=1, n_block=1),
}
ATTENDING = {
    "OmniSR": _design("OmniSR", {"res_num": 5}, res_num=1),
    "SwinIR": _design("SwinIR", _LIGHT_SWIN, **_ONE_GROUP),
    "Swin2SR": _design("Swin2SR", _LIGHT_SWIN, **_ONE_GROUP),
    "HAT": _design(
        "HAT",
        {**_swin(144, 16, 6, "pixelshuffle"), "compress_ratio": 24, "squeeze_factor": 24},
        **_ONE_GROUP,
    ),
    "DAT": _design("DAT", _LIGHT_DAT, depth=[4]),
    "RGT": _design("RGT", _SMALL_RGT, depth=[4], num_heads=[6]),
    "DRCT": _design("DRCT", _swin(180, 16, 6, "pixelshuffle"), **_ONE_GROUP),
    "CRAFT": _design("CRAFT", {}, **_ONE_GROUP),
    "DITN": _design("DITN", {}, ITL_blocks=1, SAL_blocks=1),
    "DCTLSA": _design("DCTLSA", {}),
    "FDAT": _design("FDAT", {}, num_groups=1, depth_per_group=1),
}
ALL = CONVOLUTIONAL | ATTENDING


def build(name: str, *, is_shallow: bool = False) -> torch.nn.Module:
    design = ALL[name]
    torch.manual_seed(0)
    package = importlib.import_module(f"spandrel.architectures.{design.package}")
    arguments = design.published | (design.shallow if is_shallow else {})
    network: torch.nn.Module = getattr(package, design.kind)(**arguments).eval()
    # spandrel clamps the result, which would hide most of what these give.
    if name in ("ESRGAN", "SPAN", "FDAT"):
        *_, last = (part for part in network.modules() if isinstance(part, torch.nn.Conv2d))
        assert last.bias is not None
        last.weight.data *= 0.02 if name == "SPAN" else 1
        last.bias.data += 0.5
    return network
