"""Writes trained weights as ONNX, in f32 and calibrated int8: python -m models.export NAME..."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import onnx
import torch

import bandloom as bl

from . import graphs, photos, samples
from .biases import Biases
from .network import DESIGNS, Upscaler
from .originals import Originals
from .restorer import SCALES, Restorer

FOLDER = Path(__file__).parent
CALIBRATION_PATCHES, BATCH = 256, 16


def calibration(name: str) -> Iterator[np.ndarray]:
    sources = photos.load(held_out=False), photos.fonts()
    originals = Originals(*sources, (0.45, 0.4, 0.15), CALIBRATION_PATCHES // 4, Random(0))
    if name == "restore":
        pairs = samples.damaged(originals, 2)
        inputs = (
            torch.nn.functional.pad(p.x, [0] * 5 + [1], value=float(p.strength)) for p in pairs
        )
    else:
        design = DESIGNS[name]
        inputs = (p.x for p in samples.clean(originals, design.scale, design.mode, samples.IMPURE))
    for _ in range(CALIBRATION_PATCHES // BATCH):
        yield torch.cat(list(itertools.islice(inputs, BATCH))).numpy()


def export(name: str) -> None:
    network = Restorer() if name == "restore" else Upscaler(DESIGNS[name])
    network.load_state_dict(torch.load(photos.WORK / f"{name}.pt"))
    floats, quantized = photos.WORK / f"{name}.onnx", photos.WORK / f"{name}_int8.onnx"
    if isinstance(network, Restorer):
        model = graphs.of_restorer(network)
        # Calibration should see about what the later layers will get.
        Biases(model, 0.5).flatten(["up"])
    else:
        model = graphs.of_upscaler(network)
    onnx.save(model, floats)
    print(name, bl.quantize(floats, quantized, calibration(name)))
    for path in (floats, quantized):
        biases = Biases(onnx.load(path))
        if name == "restore":
            biases.take_strength_out([f"x{scale}_last" for scale in SCALES])
        else:
            biases.flatten(["output_last"])
        onnx.checker.check_model(biases.model)
        onnx.save(biases.model, FOLDER / path.name)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        export(argument)
