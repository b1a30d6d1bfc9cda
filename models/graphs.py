"""The networks as ONNX graphs.

All padding comes first, since zeros between the layers would mark a flat border.
"""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from .network import FIRST_KERNEL, SLOPE, Layer, Upscaler
from .restorer import COARSE_LAYERS, EARLY_LAYERS, LATE_LAYERS, SCALES, Restorer, skipping


class Builder:
    """A node is named as its output is."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, op: str, name: str, *operands: Any, **attributes: Any) -> str:
        names = [f"{name}_{i}" if not isinstance(x, str) else x for i, x in enumerate(operands)]
        self.constants += [
            numpy_helper.from_array(np.asarray(x), own)
            for own, x in zip(names, operands, strict=True)
            if not isinstance(x, str)
        ]
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def padded(self, name: str, x: str, before: int, after: int) -> str:
        return self.add("Pad", name, x, [0, 0, before, before, 0, 0, after, after], mode="edge")

    def layers(self, name: str, x: str, layers: list[Layer]) -> str:
        for i, (weight, bias) in enumerate(layers):
            strides = [2 - weight.shape[-1] % 2] * 2
            x = self.add("Conv", f"{name}{i}", x, weight.detach(), bias.detach(), strides=strides)
            x = self.add("LeakyRelu", f"{x}_activated", x, alpha=SLOPE)
        return x

    def last(self, name: str, x: str, weight: torch.Tensor, picture: str, scale: int) -> str:
        """The bias is left at zero, for `flatten` to set."""
        # With a pixel's colours side by side (ONNX's DCR), the shuffle copies whole runs.
        weight = torch.unflatten(weight, 0, (-1, scale**2)).transpose(0, 1).flatten(0, 1)
        x = self.add("Conv", f"{name}_last", x, weight, torch.zeros(len(weight)))
        if scale > 1:
            x = self.add("DepthToSpace", f"{name}_detail", x, blocksize=scale)
            scales = np.array([1, 1, scale, scale], np.float32)
            cubic = {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}
            picture = self.add("Resize", f"{name}_bicubic", picture, "", scales, **cubic)
        return self.add("Add", name, x, picture)

    def model(self, channels: int, colours: int, outputs: list[str]) -> onnx.ModelProto:
        def port(name: str, *shape: int | str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *shape])

        inputs = [port("input", channels, "h", "w")]
        results = [port(name, colours, f"{name}_h", f"{name}_w") for name in outputs]
        graph = helper.make_graph(self.nodes, "bandloom", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


@torch.no_grad()
def of_upscaler(network: Upscaler) -> onnx.ModelProto:
    design, builder = network.design, Builder()
    *layers, (last, _) = network.layers()
    reach = design.first_kernel // 2 + design.hidden_layers + 1
    x = builder.layers("body", builder.padded("padded", "input", reach, reach), layers)
    builder.last("output", x, last, "input", design.scale)
    return builder.model(design.colours, design.colours, ["output"])


@torch.no_grad()
def of_restorer(network: Restorer) -> onnx.ModelProto:
    """The strength is a fourth channel of the input, so that calibration can vary it."""
    builder = Builder()
    reach = FIRST_KERNEL // 2 + EARLY_LAYERS + LATE_LAYERS + 2
    per_strength = torch.nn.functional.pad(network.per_strength[:, None, None, None], [2] * 4)
    first = (
        torch.cat([network.first_weight(), per_strength], 1),
        network.first_bias(torch.zeros(1))[0],
    )
    x = builder.padded("padded", "input", reach, reach)
    x = builder.layers("early", x, [first, *skipping(network.early)])

    # An odd side needs one more pixel, which the Slice takes away again.
    y = builder.padded("wider", x, 2 * COARSE_LAYERS, 2 * COARSE_LAYERS + 1)
    y = builder.layers("coarse", y, network.coarse_layers())
    y = builder.add(
        "Conv", "up", y, network.up.weight.detach(), torch.zeros(len(network.up.weight))
    )
    y = builder.add("DepthToSpace", "spread", y, blocksize=2)
    y = builder.add(
        "Slice", "cropped", y, [0, 0], builder.add("Shape", "sides", x, start=2), [2, 3]
    )
    x = builder.layers("late", builder.add("Add", "joined", x, y), skipping(network.late))

    picture = builder.add("Slice", "picture", "input", [0], [3], [1])
    for scale in SCALES:
        neck, last = network.head(scale)
        builder.last(f"x{scale}", builder.layers(f"x{scale}_neck", x, [neck]), last, picture, scale)
    return builder.model(4, 3, [f"x{scale}" for scale in SCALES])
