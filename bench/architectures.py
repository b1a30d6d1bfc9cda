"""The suite of published architectures, from their weights through `bandloom convert`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import bandloom as bl
from bandloom import _convert, _torch_export
from bench import model_peers, spandrel_networks
from bench.report import Row
from bench.settings import Settings, require
from bench.timing import Call, Pace, race


def _row(name: str, folder: Path, threads: int) -> Row:
    """A network with attention gets one tile, of the side that it is trained at."""
    attends = name in spandrel_networks.ATTENDING
    side = 64 if attends else 128
    network = spandrel_networks.build(name)
    torch.save(network.state_dict(), weights := folder / "model.pth")
    loaded = _convert.load(weights)
    path = folder / "model.onnx"
    path.write_bytes(_convert.convert(loaded, side if attends else None).data)

    x = np.random.default_rng(0).random((1, 3, side, side), np.float32)
    model, peer = bl.Model(path), model_peers.onnxruntime(path, x, threads)
    out = model(x)
    require(np.abs(out - peer()).max() <= _torch_export.TOLERANCE, "bandloom")
    calls: dict[str, Call] = {"bandloom": partial(model, x, out=out), "onnxruntime": peer}
    millions = sum(parameter.numel() for parameter in network.parameters()) / 1e6
    about = f"{millions:.2f} M weights, x{loaded.scale} of {side}x{side}"
    return Row(name, about, race(calls, Pace(rounds=2)))


def speed(settings: Settings) -> Iterator[Row]:
    for name in filter(settings.wants, spandrel_networks.ALL):
        with TemporaryDirectory() as folder:
            yield _row(name, Path(folder), settings.threads)
