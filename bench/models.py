"""The suites of models."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch

import bandloom as bl
from bench import limits, model_peers, networks
from bench.product_peers import KINDS
from bench.report import DISAGREES, FAILS, Dropped, Row
from bench.settings import Settings, require
from bench.timing import Call, Pace, race

CASES = {"M1": (networks.espcn, 512), "M2": (networks.anime_video, 256)}
# The operands of the peak, and the dB that a result must reach to be timed.
_PRECISIONS = {"f32": (torch.float32, 80), "bf16": (torch.bfloat16, 35), "int8": (torch.uint8, 20)}


def _picture(shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(0).random(shape, np.float32)


def _psnr(result: Any, golden: Any) -> float:
    error = torch.as_tensor(result).double().numpy() - golden
    return float(
        20 * np.log10(np.ptp(golden.astype(np.float32)) / (np.sqrt(np.mean(error**2)) + 1e-20))
    )


def _agreeing(
    calls: dict[str, Call], golden: Any, least: float, dropped: Dropped
) -> dict[str, Call]:
    """A peer that computes something else is left out."""
    kept = {name: call for name, call in calls.items() if _psnr(call(), golden) >= least}
    require("bandloom" in kept, "bandloom")
    dropped.update(dict.fromkeys(calls.keys() - kept.keys(), DISAGREES))
    return kept


def _ours(path: Path, precision: str, x: Any) -> Call:
    model = bl.Model(path, precision)
    return partial(model, x, out=model(x))


def _row(name: str, precision: str, folder: Path, threads: int) -> Row:
    build, side = CASES[name]
    network = build()
    x = _picture((1, network.convs()[0].in_channels, side, side))
    path = floats = network.export(folder / "float.onnx")
    if precision == "int8":
        path = folder / "int8.onnx"
        bl.quantize(floats, path, [x[..., :96, :96]], min_psnr=0)
    calls: dict[str, Call] = {
        "bandloom": _ours(path, precision, x),
        "openvino": model_peers.openvino_runtime(path, x, precision, threads),
        "ncnn": model_peers.ncnn_net(network, x, precision, threads, folder),
        "torch": model_peers.torch_module(network, x, precision, torch.channels_last),
        "torch/planar": model_peers.torch_module(network, x, precision, torch.contiguous_format),
    }
    if precision != "bf16":
        calls["onnxruntime"] = model_peers.onnxruntime(path, x, threads)
    reference = model_peers.onnxruntime(floats, x, threads)
    dtype, least = _PRECISIONS[precision]
    dropped: Dropped = {}
    calls = _agreeing(calls, reference(), least, dropped)
    if precision != "f32":
        calls["onnxruntime_f32"] = reference
    products = side * side * sum(conv.weight.numel() for conv in network.convs())
    calls["peak"] = partial(limits.peak, KINDS.index(dtype), products, threads)
    return Row(
        f"{name}-{precision}",
        f"{side}x{side}, {2e-9 * products:.1f} GFLOP",
        race(calls),
        dropped=dropped,
    )


def listed(settings: Settings) -> Iterator[Row]:
    for name in CASES:
        for precision in _PRECISIONS:
            if precision == "bf16" and bl.info()["isa"] != "avx512_bf16":
                continue
            if settings.wants(name) or settings.wants(f"{name}-{precision}"):
                with TemporaryDirectory() as folder:
                    yield _row(name, precision, Path(folder), settings.threads)


def files(settings: Settings) -> Iterator[Row]:
    """At 256 by 256, or at the declared size if the peer takes no other."""
    paths = sorted(settings.models.glob("*.onnx"))
    if not paths:
        print(f"skipped: {settings.models} has no .onnx file")
    for path in (path for path in paths if settings.wants(path.stem)):
        port = bl.Model(path).inputs[0]
        shape = [n or (256 if axis else 1) for axis, n in enumerate(port.shape or ())]
        graph = onnx.load(path)
        declared = next(
            i for i in graph.graph.input if i.name == port.name
        ).type.tensor_type.shape.dim
        if any(node.op_type == "Reshape" for node in graph.graph.node):
            shape = [dim.dim_value or n for dim, n in zip(declared, shape, strict=True)]
        for dim, n in zip(declared, shape, strict=True):
            dim.dim_value = n
        graph.graph.output[0].type.tensor_type.ClearField("shape")
        del graph.graph.value_info[:]
        x = _picture(tuple(shape)).astype(port.dtype)
        with TemporaryDirectory() as folder:
            onnx.save(graph, sized := Path(folder) / "sized.onnx")
            golden = model_peers.as_written(sized, x)
            peer = model_peers.onnxruntime(sized, x, settings.threads)
            calls: dict[str, Call] = {"bandloom": _ours(path, "f32", x), "onnxruntime": peer}
            dropped: Dropped = {}
            try:
                calls["openvino"] = model_peers.openvino_runtime(sized, x, "f32", settings.threads)
            except RuntimeError:
                dropped["openvino"] = FAILS
        require(_psnr(calls["bandloom"](), golden) >= 40, "bandloom")
        # A peer whose int8 is a little off still races.
        calls = _agreeing(calls, golden, 30, dropped)
        yield Row(
            path.stem, "x".join(map(str, shape)), race(calls, Pace(rounds=3)), dropped=dropped
        )


def sizes(_settings: Settings) -> Iterator[Row]:
    """In nanoseconds per input pixel. The small picture is repeated, to last as long."""
    with TemporaryDirectory() as folder:
        model = bl.Model(networks.anime_video().export(Path(folder) / "float.onnx"))
    pictures = {side: _picture((1, 3, side, side)) for side in (256, 2048)}
    outputs = {side: _picture((1, 3, 4 * side, 4 * side)) for side in pictures}

    def run(side: int) -> None:
        for _ in range((2048 // side) ** 2):
            model(pictures[side], out=outputs[side])

    times = race({f"bandloom {side}": partial(run, side) for side in pictures}, Pace(rounds=2))
    for side, x in pictures.items():
        plan = ", ".join(re.findall(r"overlap [^,]+|workspace: [^,]+", model.explain(x)))
        yield Row(f"M2-{side}", plan, {"bandloom": times[f"bandloom {side}"] * 1e6 / 2048**2}, "ns")
