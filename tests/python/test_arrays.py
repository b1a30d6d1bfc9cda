"""Kinds of arrays, `out`, bad input and threads."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import torch
from support import random_array

import bandloom as bl

X = random_array(0, (2, 3, 8, 10), np.float32)


class Producer:
    """Speaks DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )


def test_each_kind_of_array_gives_the_same_values():
    expected = bl.resize_bilinear(X, 5)
    assert torch.equal(bl.resize_bilinear(torch.from_numpy(X), 5), torch.from_numpy(expected))
    assert np.array_equal(bl.resize_bilinear(Producer(X), 5), expected)
    assert np.array_equal(bl.resize_bilinear(X.astype(">f4"), 5), expected)
    assert np.array_equal(bl.pixel_unshuffle(Producer(X), 2), bl.pixel_unshuffle(X, 2))
    negated = torch.complex(torch.zeros(X.shape), -torch.from_numpy(X)).conj().imag
    assert np.array_equal(bl.resize_bilinear(negated, 5), expected)


def test_bfloat16_through_ml_dtypes_torch_and_dlpack():
    tensor = torch.from_numpy(X).bfloat16()
    expected = bl.resize_bilinear(tensor, 5).float().numpy()
    for x in (X.astype(ml_dtypes.bfloat16), Producer(tensor)):
        result = bl.resize_bilinear(x, 5)
        assert result.dtype == ml_dtypes.bfloat16
        assert np.array_equal(result.astype(np.float32), expected)


def test_out_may_be_a_slice_of_the_buffer_that_holds_the_input():
    buffer = np.zeros((2, 6, 8, 10), np.float32)
    buffer[:, :3] = X
    out = buffer[:, 3:]
    assert bl.resize(buffer[:, :3], (8, 10), filter="gaussian", out=out) is out
    assert np.array_equal(out, bl.resize(X, (8, 10), filter="gaussian"))


def test_autograd_notices_that_out_was_overwritten():
    weight, saved = torch.ones(1, requires_grad=True), torch.ones(2, 3, 5, 5)
    loss = (weight * saved).sum()
    bl.resize_bilinear(torch.from_numpy(X), 5, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_tensor_that_needs_a_gradient_is_not_detached_silently():
    x = torch.ones(1, 4, 2, 2, requires_grad=True)
    for call in (lambda: bl.interpolate(x, 4), lambda: bl.pixel_shuffle(x, 2)):
        with pytest.raises(ValueError, match=r"bandloom\.torch"):
            call()
    with torch.no_grad():
        assert bl.interpolate(x, 4).shape == (1, 4, 4, 4)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (X[0, 0], {"size": 4}, ValueError, r"shape \(8, 10\)"),
        (X[0], {"size": 4, "mode": "bilinear"}, ValueError, "needs a 4-D input"),
        (X[:, :, :0], {"size": 4}, ValueError, "must not be empty"),
        (X.astype(np.int32), {"size": 4, "mode": "area"}, TypeError, "int32"),
        (
            torch.ones(1, 1, 2, 2, dtype=torch.int64),
            {"size": 4, "mode": "area"},
            TypeError,
            "int64",
        ),
        (torch.ones(1, 1, 2, 2, device="meta"), {"size": 4}, ValueError, "device meta"),
        (torch.ones(1, 1, 2, 2).to_sparse(), {"size": 4}, TypeError, "dense"),
        (np.ma.masked_less(X, 0.5), {"size": 4}, TypeError, "masked"),
        (X.tolist(), {"size": 4}, TypeError, "x is a list"),
        (None, {"size": 4}, TypeError, "NoneType"),
        (X, {}, ValueError, "neither"),
        (X, {"size": 4, "scale_factor": 2}, ValueError, "both"),
        (X, {"size": 0}, ValueError, r"size is \(0, 0\)"),
        (X, {"size": (4, -1)}, ValueError, r"size is \(4, -1\)"),
        (X, {"size": float("nan")}, TypeError, "size is nan"),
        (X, {"size": "4"}, TypeError, "size is '4'"),
        (X, {"size": (4, 4, 4)}, ValueError, "2 spatial dimensions"),
        (X, {"scale_factor": 0.01}, ValueError, "leaves nothing"),
        (X, {"size": 10**6}, bl.TooLargeError, "too large"),
        (X, {"size": 10**30}, bl.TooLargeError, "too large"),
        (torch.from_numpy(X), {"scale_factor": 1e9}, bl.TooLargeError, "too large"),
        (X, {"size": 4, "mode": "{0}%s"}, ValueError, r"mode is '\{0\}%s'.*bicubic"),
        (X, {"size": 4, "align_corners": True}, ValueError, "align_corners"),
    ],
)
def test_bad_input_is_named(x, options, error, message):
    with pytest.raises(error, match=message):
        bl.interpolate(x, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "sinc"}, "filter is 'sinc'.*lanczos3"),
        ({"axes": (0, 7)}, "axes is"),
        ({"axes": (2, -2)}, "twice"),
        ({"box": [(0, 9), (0, 4)]}, "box is 0 to 9"),
        ({"filter": "gaussian", "sigma": -1}, "sigma is -1"),
        ({"filter": "gaussian", "sigma": 1e15}, "too large"),
        ({"edge": "wrap", "exclude_outside": True}, "not both"),
        ({"convention": "torch", "filter": "mitchell"}, "torch does not have"),
        ({"memory_format": "nhwc"}, "memory_format is 'nhwc'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bl.resize(X, (4, 4), **options)


def test_a_bad_out_is_named_and_left_untouched():
    memory = np.full(1000, 7, np.float32)
    x = memory[:480].reshape(X.shape)
    shape = (2, 3, 5, 5)
    for out, error, message in [
        (memory[500:620].reshape(2, 3, 5, 4), ValueError, r"\(2, 3, 5, 4\).*\(2, 3, 5, 5\)"),
        (memory[400:550].reshape(shape), ValueError, "overlaps the input"),
        (memory[500:650].view(np.float16)[:150].reshape(shape), TypeError, "float16"),
        (np.broadcast_to(memory[999], shape), ValueError, "read-only"),
        (torch.from_numpy(memory)[999].expand(shape), ValueError, "overlap one another"),
    ]:
        with pytest.raises(error, match=message):
            bl.resize_bilinear(x, 5, out=out)
    assert np.all(memory == 7)


def test_importing_bandloom_imports_no_peer():
    code = (
        "import sys, bandloom, bandloom.opencv; print({'torch', 'PIL', 'cv2'} & set(sys.modules))"
    )
    assert python(code).stdout == "set()\n"


def test_the_environment_sets_threads_and_the_instruction_set():
    code = "import bandloom as bl; print(bl.info()['isa'], bl.get_num_threads())"
    assert python(code, BANDLOOM_ISA="scalar", BANDLOOM_NUM_THREADS="5").stdout == "scalar 5\n"
    assert "BANDLOOM_ISA is 'mmx'" in python(code, BANDLOOM_ISA="mmx").stderr
    assert "BANDLOOM_NUM_THREADS is '0'" in python(code, BANDLOOM_NUM_THREADS="0").stderr


def test_default_threads_follow_the_affinity_mask():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = f"{pin}; import bandloom; print(bandloom.get_num_threads())"
    assert python(code, BANDLOOM_NUM_THREADS="").stdout == "1\n"


def checksum(seed):
    x = random_array(seed, (1, 3, 300, 400), np.float32)
    return bl.resize(x, (500, 700), filter="cubic").tobytes().__hash__()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_children_give_the_same_bits():
    before = bl.get_num_threads()
    try:
        bl.set_num_threads(1)
        expected = [checksum(seed) for seed in range(8)]
        bl.set_num_threads(3)
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(checksum, range(8))) == expected
        with multiprocessing.get_context("fork").Pool(2) as children:
            assert children.map_async(checksum, range(8)).get(120) == expected
    finally:
        bl.set_num_threads(before)


def test_the_gil_is_released():
    x, started, ran = np.ones((1, 8, 512, 512), np.float32), threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (started.wait(), ran.set()))
    other.start()
    interval = sys.getswitchinterval()
    # The other thread now runs only when this one lets go.
    sys.setswitchinterval(1000)
    try:
        started.set()
        assert any(bl.resize(x, (999, 999)).size and ran.is_set() for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        other.join()
