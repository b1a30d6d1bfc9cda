"""Writes trained weights as ONNX, in f32 and calibrated int8: python -m models.export [SCALE]."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

import bandloom as bl

from . import photos, samples
from .network import FIRST_KERNEL, HIDDEN_LAYERS, SLOPE, Layer, Upscaler
from .train import WORK

FOLDER = Path(__file__).parent
SCALES = (2, 3, 4)
CALIBRATION_PATCHES = 256


@torch.no_grad()
def exported_layers(network: Upscaler) -> list[Layer]:
    *layers, (weight, bias) = network.layers()
    # All flat colours give one small pattern, which would show as a grid in a clear sky.
    bias = bias - network(torch.zeros(1, 3, 33, 33))[0, :, 16, 16]
    # With a pixel's colours side by side (ONNX's DCR), the shuffle copies whole runs.
    order = torch.arange(len(bias)).view(3, -1).T.flatten()
    return [*layers, (weight[order], bias[order])]


def to_onnx(network: Upscaler) -> onnx.ModelProto:
    """All padding comes first, since zeros between the layers would mark a flat border."""
    scale, reach = network.scale, FIRST_KERNEL // 2 + HIDDEN_LAYERS + 1
    constants: dict[str, np.ndarray] = {
        "pads": np.array([0, 0, reach, reach] * 2, np.int64),
        "scales": np.array([1, 1, scale, scale], np.float32),
    }
    nodes = [helper.make_node("Pad", ["input", "pads"], ["x0"], mode="edge")]
    for i, (weight, bias) in enumerate(exported_layers(network)):
        constants |= {f"w{i}": weight.detach().numpy(), f"b{i}": bias.detach().numpy()}
        if i > 0:
            nodes.append(helper.make_node("LeakyRelu", [f"y{i - 1}"], [f"x{i}"], alpha=SLOPE))
        operands = [f"x{i}", f"w{i}", f"b{i}"]
        nodes.append(helper.make_node("Conv", operands, [f"y{i}"]))
    nodes += [
        helper.make_node("DepthToSpace", nodes[-1].output, ["detail"], blocksize=scale),
        helper.make_node(
            "Resize",
            ["input", "", "scales"],
            ["bicubic"],
            mode="cubic",
            cubic_coeff_a=-0.5,
            exclude_outside=1,
        ),
        helper.make_node("Add", ["detail", "bicubic"], ["output"]),
    ]
    graph = helper.make_graph(
        nodes,
        f"bandloom_x{scale}",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["n", 3, "h", "w"])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["n", 3, "out_h", "out_w"])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def keep_flat_colours(path: Path, first_weight: np.ndarray) -> None:
    """Rounding to int8 spoils the two things that do so, and this restores them."""
    model = onnx.load(path)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    sources = {node.output[0]: node.input for node in model.graph.node}
    first, *_, last = (node for node in model.graph.node if node.op_type == "Conv")

    def read(name: str) -> np.ndarray:
        return np.array(numpy_helper.to_array(tensors[name]))

    def store(name: str, values: np.ndarray) -> None:
        tensors[name].CopyFrom(numpy_helper.from_array(values.astype(read(name).dtype), name))

    # Each kernel's sum goes back to zero, through the weights that were rounded furthest.
    name = sources[first.input[1]][0]
    levels = read(name).astype(np.int32).reshape(-1, FIRST_KERNEL**2)
    exact = 127 * first_weight / np.abs(first_weight).max((1, 2, 3), keepdims=True)
    for kernel, wanted in zip(levels, exact.reshape(levels.shape), strict=True):
        sign = np.sign(kernel.sum())
        kernel[np.argsort(sign * (wanted - kernel))[: abs(kernel.sum())]] -= sign
    store(name, levels.reshape(first_weight.shape))

    name, step = sources[last.input[2]][:2]
    black = bl.Model(model.SerializeToString())(np.zeros((1, 3, 1, 1), np.float32))
    store(name, read(name) - np.round(black[0].transpose(1, 2, 0).flatten() / read(step)))
    onnx.save(model, path)


def calibration(data: samples.Samples) -> Iterator[np.ndarray]:
    for patches in torch.split(data.inputs, 16):
        yield patches.permute(0, 3, 1, 2).numpy()


def main() -> None:
    training_photos = photos.load(WORK / "photos", held_out=False)
    for scale in map(int, sys.argv[1:] or SCALES):
        network = Upscaler(scale)
        network.load_state_dict(torch.load(WORK / f"x{scale}.pt"))
        path = FOLDER / f"x{scale}.onnx"
        onnx.save(to_onnx(network), path)
        inputs = calibration(samples.Samples(training_photos, scale, 0, pool=CALIBRATION_PATCHES))
        print(path.name, bl.quantize(path, quantized := path.with_stem(f"x{scale}_int8"), inputs))
        keep_flat_colours(quantized, network.layers()[0][0].detach().numpy())


if __name__ == "__main__":
    main()
