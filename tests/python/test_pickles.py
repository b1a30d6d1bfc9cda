import copy
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from support import ROOT, random_array

import bandloom as bl

STORED = ROOT / "tests/python/stored"


def twin(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int8])
@pytest.mark.parametrize("shape", [(0, 3), (7, 5), (2051, 131)])
def test_a_packed_matrix_loads_on_any_instruction_set(isa, dtype, shape):
    a, b = random_array(0, (9, shape[0]), dtype), random_array(1, shape, dtype)
    stored = pickle.dumps(bl.PackedMatrix(b))
    assert b.tobytes() in stored
    bl.set_isa("scalar")
    assert np.array_equal(bl.matmul(a, pickle.loads(stored)), bl.matmul(a, bl.PackedMatrix(b)))


def test_a_packed_convolution():
    x, weight = random_array(0, (1, 5, 9, 9), np.float32), random_array(1, (5, 4, 3, 3), np.float32)
    packed = bl.PackedConv(weight.swapaxes(0, 1))
    for other in (twin(packed), pickle.loads(pickle.dumps(packed, 0)), copy.deepcopy(packed)):
        assert np.array_equal(bl.conv2d(x, other), bl.conv2d(x, packed))


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.bfloat16])
def test_a_resize_plan(dtype):
    x = random_array(0, (2, 20, 30, 3), dtype).transpose(0, 3, 1, 2)
    plan = bl.ResizePlan(x, (9, 50), filter="cubic", out_dtype=np.float32)
    expected = bl.resize(x, (9, 50), filter="cubic", out_dtype=np.float32)
    for each in (plan, twin(plan)):
        assert (each(x).strides, each.explain()) == (expected.strides, plan.explain())
        assert np.array_equal(each(x), expected)
    with pytest.raises(ValueError, match="shape"):
        plan(x[:1])


@pytest.mark.parametrize(("name", "precision"), [("x2", "f32"), ("x2", "bf16"), ("x2_int8", "f32")])
def test_a_model_takes_its_external_data_along(tmp_path, name, precision):
    path = tmp_path / "model.onnx"
    onnx.save(onnx.load(ROOT / f"models/{name}.onnx"), path, save_as_external_data=True)
    model, x = bl.Model(path, precision), random_array(0, (1, 3, 19, 22), np.float32)
    for file in tmp_path.iterdir():
        file.unlink()
    assert (twin(model).precision, twin(model).inputs) == (model.precision, model.inputs)
    assert np.array_equal(twin(model)(x), model(x))


class Doubler(bl.Model):
    def __init__(self):
        super().__init__(ROOT / "models/x2.onnx")
        self.label = "mine"


def test_a_subclass_of_model_keeps_its_attributes():
    other = twin(Doubler())
    assert (type(other), other.label, other.inputs) == (Doubler, "mine", Doubler().inputs)


def test_the_sample_models(upscalers):
    for path in upscalers:
        model = bl.Model(path)
        shape = [n or (32 if axis else 1) for axis, n in enumerate(model.inputs[0].shape)]
        x = random_array(0, shape, model.inputs[0].dtype)
        assert np.array_equal(twin(model)(x), model(x)), path


def test_pickles_of_version_1_load():
    matrix, conv, plan, model = pickle.loads((STORED / "operators-1.pickle").read_bytes())
    x = np.float32([[1, 2]])
    assert bl.matmul(x, matrix).tolist() == [[6, 9, 12]]
    assert bl.conv2d(x[None], conv).tolist() == [[[3, 6]]]
    assert plan(x).tolist() == [[1, 1.25, 1.75, 2]]
    assert model(x).tolist() == [[-1, -2]]


def test_a_later_version_is_refused():
    with pytest.raises(ValueError, match="later release"):
        bl.PackedMatrix.__new__(bl.PackedMatrix).__setstate__((2, "float32", [1, 1], b"1234"))
