"""Builds ONNX models for the tests, and runs them on ONNX Runtime."""

import io
import warnings

import numpy as np
import onnx
import onnxruntime as ort
import torch
from onnx import helper, numpy_helper


class Graph:
    """`graph.Relu(x)` adds a node. An input is a name, an array for a constant, or None."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], []

    def _name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*inputs, count=1, **attributes):
            name = f"n{len(self.nodes)}"
            outputs = [f"{name}_{i}" for i in range(count)]
            self.nodes.append(
                helper.make_node(op, map(self._name, inputs), outputs, name, **attributes)
            )
            return outputs[0] if count == 1 else outputs

        return add

    def weight(self, *shape):
        return self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))

    def conv(self, x, inputs, outputs, side=3, **attributes):
        attributes = {"pads": [side // 2] * 4, **attributes}
        weight = self.weight(outputs, inputs // attributes.get("group", 1), side, side)
        return self.Conv(x, weight, 0.1 * self.weight(outputs), **attributes)

    def model(self, *outputs, shape=None, opset=19):
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        results = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
        ]
        graph = helper.make_graph(self.nodes, "test", [x], results, self.constants)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("test", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def bytes(self, *outputs, **options):
        return self.model(*outputs, **options).SerializeToString()


def reference(model, optimises=False):
    """Returns a function of the one input. `model` is a path or bytes."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    if not optimises:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options)
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})


def exported(module, x, *, dynamo=False, free=True, opset=None):
    module.eval()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if dynamo:
            shapes = [dict.fromkeys((0, 2, 3), torch.export.Dim.AUTO)] if free else None
            program = torch.onnx.export(module, (x,), dynamic_shapes=shapes, verbose=False)
            return program.model_proto.SerializeToString()
        file = io.BytesIO()
        axes = {"x": {0: "n", 2: "h", 3: "w"}} if free else None
        torch.onnx.export(
            module,
            (x,),
            file,
            input_names=["x"],
            dynamic_axes=axes,
            opset_version=opset,
            dynamo=False,
        )
        return file.getvalue()


def assert_matches(actual, golden, tolerance=1e-4):
    """Within a share of the range, which includes 0."""
    actual, golden = np.asarray(actual), np.asarray(golden)
    assert (actual.shape, actual.dtype) == (golden.shape, golden.dtype)
    span = max(golden.max(), 0) - min(golden.min(), 0)
    assert np.abs(actual.astype(np.float64) - golden).max() <= tolerance * float(span) + 1e-7


def psnr(actual, golden, peak=None):
    error = np.mean((np.asarray(actual, np.float64) - golden) ** 2)
    return 10 * np.log10((peak or float(np.ptp(golden))) ** 2 / max(error, 1e-30))
