"""Adds a 3x3 median filter to a model, as an operator that is streamed with its neighbours."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

import bandloom as bl


def median(x: Any, *, strength: float) -> Any:
    """It treats a tile's edge as the picture's; the engine drops the rim where that is wrong."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return x + strength * (np.median(windows, axis=(4, 5)) - x)


def build_model() -> bytes:
    nodes = [
        helper.make_node("Median", ["x"], ["clean"], domain="example", strength=0.5),
        helper.make_node("DepthToSpace", ["clean"], ["y"], blocksize=2),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("example", 1)]
    model = helper.make_model(helper.make_graph(nodes, "denoise", [x], [y]), opset_imports=opsets)
    return bytes(model.SerializeToString())


def main() -> None:
    bl.register_op("example", "Median", median, reach=1)
    model = bl.Model(build_model())
    x = np.random.default_rng(0).random((1, 4, 200, 300), np.float32)
    print(model.explain(x))
    whole = bl.pixel_shuffle(median(x, strength=0.5), 2)
    print("the same as on the whole picture:", np.array_equal(model(x), whole))


if __name__ == "__main__":
    main()
