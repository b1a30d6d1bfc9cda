"""The last changes to an exported graph, in float32 or in int8. They are all to its biases."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import bandloom as bl

STRENGTHS = np.linspace(0, 1, 101)


class Biases:
    def __init__(self, model: onnx.ModelProto, level: float = 0) -> None:
        """`level` is that of the flat picture which `response` tries."""
        self.model, self.graph, self.level = model, model.graph, level

    def node(self, name: str) -> onnx.NodeProto:
        node: onnx.NodeProto = next(n for n in self.graph.node if name in (n.name, n.output[0]))
        return node

    def read(self, name: str) -> np.ndarray:
        return np.array(numpy_helper.to_array(self.tensor(name)))

    def tensor(self, name: str) -> onnx.TensorProto:
        tensor: onnx.TensorProto = next(t for t in self.graph.initializer if t.name == name)
        return tensor

    def store(self, name: str, values: np.ndarray) -> None:
        tensor = self.tensor(name)
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        values = values.round() if dtype.kind == "i" else values
        tensor.CopyFrom(numpy_helper.from_array(values.astype(dtype), name))

    def stored(self, conv: str, operand: int) -> tuple[str, np.ndarray]:
        """The constant behind an operand, and what a step of it is worth in each channel."""
        name = self.node(conv).input[operand]
        source = next((node for node in self.graph.node if node.output[0] == name), None)
        if source is not None and source.op_type == "DequantizeLinear":
            name, step = source.input[0], self.read(source.input[1])
        else:
            step = np.ones(1)
        return name.removesuffix("_picked"), step

    def response(self, convs: list[str]) -> list[np.ndarray]:
        """What the layers give for any flat colour."""
        probe = onnx.ModelProto()
        probe.CopyFrom(self.model)
        del probe.graph.output[:]
        probe.graph.output.extend(onnx.ValueInfoProto(name=self.node(c).output[0]) for c in convs)
        model = bl.Model(probe.SerializeToString())
        channels = self.graph.input[0].type.tensor_type.shape.dim[1].dim_value
        results = model.run({"input": np.full((1, channels, 2, 2), self.level, np.float32)})
        return [result[0, :, 0, 0] for result in results.values()]

    def flatten(self, convs: list[str], row: int | slice = slice(None)) -> None:
        """Before a shuffle, a flat colour must give zeros, or it would show as a grid."""
        for conv, response in zip(convs, self.response(convs), strict=True):
            name, step = self.stored(conv, 2)
            biases = self.read(name).astype(np.float64)
            biases[row] -= response / step
            self.store(name, biases)

    def make_table(self, conv: str, per_strength: np.ndarray | float = 0) -> None:
        """Gives the layer a bias for each strength."""
        name, step = self.stored(conv, 2)
        self.store(name, self.read(name) + STRENGTHS[:, None] * per_strength / step)
        self.replace_uses(name, f"{name}_picked")
        self.graph.node.insert(0, helper.make_node("Gather", [name, "row"], [f"{name}_picked"]))

    def replace_uses(self, old: str, new: str) -> None:
        for node in self.graph.node:
            node.input[:] = [new if name == old else name for name in node.input]

    def take_strength_out(self, lasts: list[str]) -> None:
        """From a fourth channel to an input with a default, which picks the rows of tables."""
        name, step = self.stored("early0", 1)
        weight = self.read(name)
        self.store(name, weight[:, :3])
        self.make_table("early0", weight[:, 3].sum((1, 2)) * step)
        for conv in ["up", *lasts]:
            self.make_table(conv)
        self.replace_uses("picture", "input")
        unused = self.node("picture")
        for constant in unused.input[1:]:
            self.graph.initializer.remove(self.tensor(constant))
        self.graph.node.remove(unused)
        self.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3

        self.graph.input.append(
            helper.make_tensor_value_info("strength", onnx.TensorProto.FLOAT, [])
        )
        for name, value in (("strength", 0), ("hundred", 100)):
            self.graph.initializer.append(
                numpy_helper.from_array(np.array(value, np.float32), name)
            )
        for node in (
            helper.make_node("Cast", ["rounded"], ["row"], to=onnx.TensorProto.INT64),
            helper.make_node("Round", ["hundredths"], ["rounded"]),
            helper.make_node("Mul", ["strength", "hundred"], ["hundredths"]),
        ):
            self.graph.node.insert(0, node)
        for row, strength in enumerate(STRENGTHS):
            self.store("strength", np.array(strength))
            self.flatten(["up"], row)
            self.flatten(lasts, row)
        self.store("strength", np.array(0.4))
