"""The backend node tests of the onnx package, for every operator that we list."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from support import ROOT, release_of

import bandloom as bl

# What docs/models.md lists as left out.
TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
# The reference of 1.24 counts what a last window overhangs; torch and ONNX Runtime do not.
LEFT_OUT = re.compile(
    "training_(mode|dropout)|(attention_double|matmul_float64)|scatternd_mean"
    + "|count_include_pad_is_1_ceil_mode_is_True" * (release_of(onnx) >= (1, 24))
)


def in_scope(model, name):
    ports = [*model.graph.input, *model.graph.output]
    casts = [a.i for node in model.graph.node for a in node.attribute if a.name == "to"]
    return (
        all(
            not node.domain and node.op_type in bl.supported_operators()
            for node in model.graph.node
        )
        and {port.type.tensor_type.elem_type for port in ports}.union(casts) <= TYPES
        and max(opset.version for opset in model.opset_import) >= 6
        and not LEFT_OUT.search(name)
    )


# Releases up to 1.21 ship the cases as files, and later ones make them.
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    ALL = {case.name: case for case in load_model_tests(kind="node")}
    # These are of opset 6, and 1.24 no longer has them.
    if release_of(onnx) < (1, 24):
        ALL |= {case.name: case for case in load_model_tests(kind="pytorch-converted")}
MODELS = {
    name: case.model or onnx.load(Path(case.model_dir, "model.onnx"))
    for name, case in sorted(ALL.items())
}
# Before 1.24, the reference aligned the corners of an output of a fractional size.
OUTDATED = re.compile("downsample_scales_.*align_corners" if release_of(onnx) < (1, 24) else "$^")
CASES = [
    name for name, model in MODELS.items() if in_scope(model, name) and not OUTDATED.search(name)
]


def tensors(name, kind):
    if ALL[name].data_sets:
        values = ALL[name].data_sets[0][kind == "output"]
    else:
        paths = Path(ALL[name].model_dir, "test_data_set_0").glob(f"{kind}_*.pb")
        values = map(onnx.load_tensor, sorted(paths, key=lambda p: (len(p.name), p.name)))
    return [
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
        for value in values
    ]


@pytest.mark.parametrize("name", CASES)
def test_a_node_gives_its_outputs(name):
    """Then again with all inputs but the first as constants, so that it is fused and streamed."""
    model, inputs = onnx.ModelProto(), tensors(name, "input")
    model.CopyFrom(MODELS[name])
    for count in (len(inputs), 1):
        for port, value in zip(model.graph.input[count:], inputs[count:], strict=False):
            model.graph.initializer.append(numpy_helper.from_array(value, port.name))
        names = [port.name for port in model.graph.input[:count]]
        loaded, given = bl.Model(model.SerializeToString()), dict(zip(names, inputs, strict=False))
        results = loaded.run(given)
        for port, twin in pickle.loads(pickle.dumps(loaded)).run(given).items():
            assert twin.tobytes() == results[port].tobytes()
        for actual, expected in zip(results.values(), tensors(name, "output"), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            if expected.dtype.kind in "iub":
                np.testing.assert_array_equal(actual, expected)
            else:
                # The tolerances of onnx's own runner.
                rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
                np.testing.assert_allclose(actual.astype("d"), expected.astype("d"), rtol, 1e-7)


def test_every_listed_operator_has_cases_and_is_in_the_docs():
    tested = {node.op_type for name in CASES for node in MODELS[name].graph.node}
    assert tested == set(bl.supported_operators())
    assert all(name in CASES or OUTDATED.search(name) for name in MODELS if "test_resize" in name)
    page = (ROOT / "docs" / "models.md").read_text("utf-8")
    table = page.split("## Operators")[1].split("\n\n")[2]
    assert set(re.findall(r"`(\w+)`", table)) == tested
