"""Runs ESPCN x4 through the Ascend back end's matmul and pixel shuffle, beside the CPU's engine.

Each convolution is a product of the picture's windows with its weights. Gathering those windows
and the last tanh are done on the host. Without a file, the network has random weights.
"""

import argparse
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import bandloom as bl
from bandloom import testing


def random_espcn() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    nodes, weights, last = [], [], "x"
    for i, shape in enumerate([(64, 1, 5, 5), (32, 64, 3, 3), (16, 32, 3, 3)]):
        for name, size in ((f"w{i}", shape), (f"b{i}", shape[:1])):
            values = random.normal(size=size) / np.sqrt(np.prod(shape[1:]))
            weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        pads = [shape[2] // 2] * 4
        nodes.append(helper.make_node("Conv", [last, f"w{i}", f"b{i}"], [f"c{i}"], pads=pads))
        nodes.append(helper.make_node("Relu", [f"c{i}"], [last := f"r{i}"]))
    nodes[-1] = helper.make_node("DepthToSpace", ["c2"], ["large"], blocksize=4)
    nodes.append(helper.make_node("Tanh", ["large"], ["y"]))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    return helper.make_model(helper.make_graph(nodes, "espcn", [x], [y], weights))


def upscale(model: onnx.ModelProto, luma: NDArray[Any]) -> NDArray[Any]:
    """From (H, W) to (4H, 4W), in f16 with the channels last."""
    constants = {own.name: numpy_helper.to_array(own) for own in model.graph.initializer}
    layers = [node for node in model.graph.node if node.op_type == "Conv"]
    x = luma.astype(np.float16)[..., None]
    for layer in layers:
        weight, bias = (constants[name] for name in layer.input[1:])
        side = weight.shape[2]
        padded = np.pad(x, [(side // 2,) * 2] * 2 + [(0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), axis=(0, 1))
        x = bl.matmul(
            windows.reshape(*luma.shape, -1),
            weight.reshape(len(weight), -1).T.astype(np.float16),
            bias=bias,
            activation=None if layer is layers[-1] else "relu",
        )
    large = bl.pixel_shuffle(x.transpose(2, 0, 1)[None], 4, order="dcr")
    return np.asarray(np.tanh(large[0, 0].astype(np.float32)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="espcn_x4.onnx")
    parser.add_argument("--back-end", default="ascend-simulator", help="or ascend, for a device")
    arguments = parser.parse_args()
    model = onnx.load(arguments.model) if arguments.model else random_espcn()
    rows, columns = np.mgrid[:37, :45]
    luma = (0.5 + 0.4 * np.sin(rows / 3) * np.cos(columns**2 / 90)).astype(np.float32)
    with testing.backend(arguments.back_end):
        found = upscale(model, luma)
    wanted = bl.Model(model.SerializeToString())(luma[None, None])[0, 0]
    print(f"Against the CPU's f32: {-10 * np.log10(np.mean((found - wanted) ** 2)):.1f} dB")


if __name__ == "__main__":
    main()
