"""Other runtimes, each in a given precision and with its best set-up."""

import copy
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import onnxruntime as ort
import openvino
import torch
from torch import nn
from torch.ao import quantization

from bench.networks import Upscaler

Run = Callable[[], Any]


def onnxruntime(path: Path, x: Any, threads: int) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    session = ort.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    out = session.run(None, {name: x})[0]
    binding = session.io_binding()
    binding.bind_cpu_input(name, x)
    binding.bind_output(
        session.get_outputs()[0].name, "cpu", 0, out.dtype, out.shape, out.ctypes.data
    )

    def run() -> Any:
        session.run_with_iobinding(binding)
        return out

    return run


def as_written(path: Path, x: Any) -> Any:
    """What the file means. Without VNNI, ONNX Runtime's fused int8 kernels saturate."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = ort.InferenceSession(path, options)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def openvino_request(core: Any, model: Any, precision: str, threads: int) -> Any:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "ENABLE_CPU_PINNING": False,
    }
    return core.compile_model(model, "CPU", settings).create_infer_request()


def openvino_runtime(path: Path, x: Any, precision: str, threads: int) -> Run:
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape(list(x.shape))
    request = openvino_request(core, model, precision, threads)
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]


def torch_module(network: Upscaler, x: Any, precision: str, layout: torch.memory_format) -> Run:
    model: Any = copy.deepcopy(network)
    tensor = torch.from_numpy(x).contiguous(memory_format=layout)
    if precision == "int8":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            library: Any = quantization
            __import__("torch.ao.quantization.quantize_fx")
            mapping = library.get_default_qconfig_mapping("x86")
            model.body = library.quantize_fx.prepare_fx(model.body, mapping, (tensor,))
            model(tensor[..., :64, :64])
            model.body = library.quantize_fx.convert_fx(model.body)
    else:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        model, tensor = model.to(dtype, memory_format=layout), tensor.to(dtype)
    return lambda: model(tensor)


def _write_ncnn(network: Upscaler, x: Any, is_int8: bool, stem: Path) -> None:
    """Its text of layers, and its weights in their order."""
    layers = (
        ["Input x 0 1 x", "Split split 1 2 x v0 skip"]
        if network.has_skip
        else ["Input x 0 1 x", "Noop same 1 1 x v0"]
    )
    weights: list[Any] = []
    value = torch.from_numpy(x[..., :64, :64].copy())
    count = 0

    def add(kind: str, settings: str = "") -> None:
        nonlocal count
        layers.append(f"{kind} layer{count} 1 1 v{count} v{count + 1} {settings}")
        count += 1

    for layer in network.body:
        if isinstance(layer, nn.Conv2d):
            weight, side = layer.weight, layer.kernel_size[0]
            add(
                "Convolution",
                f"0={len(weight)} 1={side} 4={side // 2} 5=1 6={weight.numel()} 8={2 * is_int8}",
            )
            weights += [torch.zeros(1), weight, layer.bias]
            if is_int8:
                weights += [127 / weight.abs().amax((1, 2, 3)), 127 / value.abs().max()]
        elif isinstance(layer, nn.PReLU):
            add("PReLU", f"0={len(layer.weight)}")
            weights.append(layer.weight)
        else:
            layers[-1] += " 9=1"
        value = layer(value)
    add("PixelShuffle", "0=4")
    if network.has_skip:
        layers += [
            "Interp grow 1 1 skip large 0=1 1=4.0 2=4.0",
            f"BinaryOp add 2 1 v{count} large y",
        ]
    else:
        layers.append(f"TanH tanh 1 1 v{count} y")
    blobs = sum(int(line.split()[3]) for line in layers)
    stem.with_suffix(".param").write_text(
        "\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""])
    )
    stem.with_suffix(".bin").write_bytes(b"".join(w.numpy().tobytes() for w in weights))


def float_ncnn(threads: int) -> Any:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    return net


def ncnn_net(network: Upscaler, x: Any, precision: str, threads: int, folder: Path) -> Run:
    stem = folder / "network"
    _write_ncnn(network, x, precision == "int8", stem)
    net = float_ncnn(threads)
    net.opt.use_bf16_storage = precision == "bf16"
    net.load_param(str(stem.with_suffix(".param")))
    net.load_model(str(stem.with_suffix(".bin")))
    picture = ncnn.Mat(x[0]).clone()

    def run() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("x", picture)
            return np.asarray(extractor.extract("y")[1])[None]

    return run
