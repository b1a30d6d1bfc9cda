"""Other people's models, and files as they are really saved."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import samples
from graphs import Graph, assert_matches, psnr, reference
from PIL import Image
from support import run

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def resized_copy(path, shape):
    """For ONNX Runtime, which holds to the declared sizes."""
    model = onnx.load(path)
    weights = {weight.name for weight in model.graph.initializer}
    for port in (*model.graph.input, *model.graph.output):
        if port.name not in weights:
            port.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    if path.name.startswith("zoo"):
        h, w = shape[2:]
        constants = [node for node in model.graph.node if node.op_type == "Constant"]
        for node, sizes in zip(
            constants, ([-1, 1, 3, 3, h, w], [-1, 1, 3 * h, 3 * w]), strict=True
        ):
            node.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(np.array(sizes)))
    return model.SerializeToString()


@pytest.mark.filterwarnings("error::bandloom.BandloomWarning")
def test_the_sample_models_match_onnx_runtime(upscalers):
    photo = np.asarray(Image.open(samples.PHOTOS / "astronaut.png"), np.float32)
    for path in upscalers:
        white = samples.white_of(path)
        model, narrow = bl.Model(path), bl.Model(path, "bf16")
        port, is_rlfn = model.inputs[0], path.name.startswith("rlfn")
        # RLFN pools by 7 after a stride of 2.
        for n, h, w in [(1, 64, 64), (2, 37, 53), (1, 15, 131)] + [(1, 1, 1), (1, 2, 7)] * (
            not is_rlfn
        ):
            x = np.stack(
                [
                    photo[80 + 99 * i :][:h, 150 : 150 + w, : port.shape[port.channel_axis]]
                    for i in range(n)
                ]
            )
            x = np.moveaxis(x / (255 / white), 3, port.channel_axis).astype(port.dtype)
            golden = reference(resized_copy(path, x.shape))(x)[0]
            if model.precision == "int8":
                # A tie that rounds the other way is one level of the last layer, or two.
                assert abs(model(x) - golden).max() < 0.02
                assert psnr(model(x), golden, peak=1) > 55
                continue
            assert_matches(model(x), golden, 1e-4 if port.dtype == "float32" else 2e-3)
            assert psnr(narrow(x), golden, peak=white) > 45, path.name


def small_model():
    g = Graph()
    return g.model(g.Relu(g.conv("x", 3, 8)), shape=["n", 3, "h", "w"])


X = np.random.default_rng(0).random((1, 3, 6, 7), np.float32)


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_is_read_from_the_folder(one_file):
    golden = bl.Model(small_model().SerializeToString())(X)
    Path("möbel 1").mkdir()
    options = {"all_tensors_to_one_file": one_file, "location": "m.data", "size_threshold": 0}
    onnx.save(small_model(), "möbel 1/m.onnx", save_as_external_data=True, **options)
    assert np.array_equal(bl.Model("möbel 1/m.onnx")(X), golden)
    with pytest.raises(ValueError, match="loaded from its path"):
        bl.Model(Path("möbel 1/m.onnx").read_bytes())


def test_a_download_cache_may_link_a_model_and_its_data():
    Path("blobs").mkdir()
    Path("snapshot").mkdir()
    onnx.save(
        small_model(),
        "blobs/m.onnx",
        save_as_external_data=True,
        location="m.data",
        size_threshold=0,
    )
    for name in ("m.onnx", "m.data"):
        Path("snapshot", name).symlink_to(Path("../blobs", name))
    assert bl.Model("snapshot/m.onnx")(X).shape == (1, 8, 6, 7)


@pytest.mark.parametrize("location", ["../secret", "sub/../../secret", "link", "ABSOLUTE"])
def test_external_data_elsewhere_is_refused(location):
    Path("secret").write_bytes(bytes(10000))
    Path("models").mkdir()
    Path("models/link").symlink_to("../secret")
    model = small_model()
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(
        key="location", value=location.replace("ABSOLUTE", str(Path("secret").resolve()))
    )
    Path("models/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="not in the model's own folder"):
        bl.Model("models/m.onnx")


def test_nodes_may_come_in_any_order_and_weights_in_typed_fields():
    model = small_model()
    golden = bl.Model(model.SerializeToString())(X)
    model.graph.node.reverse()
    for weight in model.graph.initializer:
        weight.float_data.extend(onnx.numpy_helper.to_array(weight).ravel())
        weight.ClearField("raw_data")
    assert np.array_equal(bl.Model(model.SerializeToString())(X), golden)


def test_the_program_explains_a_model():
    onnx.save(small_model(), "m.onnx")
    shown = run("explain", "m.onnx", "--size", "40x30", "--time")
    assert all(
        part in shown.stdout for part in ("(1, 3, 30, 40)", "Conv + Relu", " ms", "workspace")
    )
    assert run("explain", "m.onnx", "--size", "40x").returncode == 2
    missing = run("explain", "none.onnx")
    assert (missing.returncode, "none.onnx" in missing.stderr) == (1, True)
