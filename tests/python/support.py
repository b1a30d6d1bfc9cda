import os
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F
from hypothesis import strategies as st
from PIL import Image

FILTERS = [
    "nearest",
    "nearest-exact",
    "box",
    "linear",
    "cubic",
    "mitchell",
    "lanczos2",
    "lanczos3",
    "lanczos4",
    "hamming",
    "area",
    "gaussian",
    "mks2013",
    "mks2021",
]
DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64, np.uint8, np.uint16]
# Mean relative error must stay under this, and the largest under ten times it.
THRESHOLDS = {
    torch.float32: 2**-13,
    torch.float16: 2**-10,
    torch.bfloat16: 2**-7,
    torch.float64: 2**-40,
}

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(sys.prefix)
PROGRAM = Path(sys.executable).with_name("bandloom")

seeds = st.integers(0, 2**32 - 1)


def release_of(module):
    return tuple(int(number) for number in module.__version__.split(".")[:2])


def run(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def build_engine(folder, *definitions):
    """Builds a copy of examples/engine in `folder`, and returns where its programs are."""
    source = shutil.copytree(ROOT / "examples/engine", folder / "engine", dirs_exist_ok=True)
    tools = [f"-DCMAKE_CXX_COMPILER={PREFIX}/bin/c++", f"-DCMAKE_MAKE_PROGRAM={PREFIX}/bin/ninja"]
    output_of(PREFIX / "bin/cmake", "-GNinja", source, "-B", folder / "build", *tools, *definitions)
    output_of(PREFIX / "bin/cmake", "--build", folder / "build", "--parallel", os.cpu_count())
    return folder / "build"


def succeed(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result


def converted(command, source, target, *arguments):
    succeed(command, source, target, "--force", *arguments)
    with Image.open(target) as image:
        image.load()
    return image


def resized(source, target, *arguments):
    return converted("resize", source, target, *arguments)


def scene(height, width, channels=3, seed=0):
    """Soft colours with hard edges between them, as u8."""
    small = random_array(seed, (height // 9 + 2, width // 9 + 2, channels), np.uint8)
    planes = [Image.fromarray(plane) for plane in np.moveaxis(small, 2, 0)]
    soft = np.stack([plane.resize((width, height), Image.BICUBIC) for plane in planes], 2)
    return soft // 2 + np.uint8(40) + np.uint8(60) * (soft[..., :1] > 128)


@st.composite
def size_pairs(draw, axes, most):
    """Input and output sizes, with sizes of 1, whole ratios and one long axis among them."""
    rng = np.random.default_rng(draw(seeds))
    inputs, outputs = [], []
    long_axis = rng.integers(4 * axes)
    for axis in range(axes):
        top = 30 * most if axis == long_axis else most
        size = rng.choice([1, 2, *rng.integers(1, top + 1, 6)])
        inputs.append(int(size))
        choices = [1, size, 2 * size, size // 2, size // 3, *rng.integers(1, top + 1, 6)]
        outputs.append(max(int(rng.choice(choices)), 1))
    return tuple(inputs), tuple(outputs)


def random_array(seed, shape, dtype):
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return rng.random(shape).astype(dtype)


def assert_within_tolerance(actual, golden, magnitude=None):
    """`magnitude` stands in for |golden| where sums can cancel."""
    assert actual.shape == golden.shape
    assert actual.dtype == golden.dtype
    threshold = THRESHOLDS[golden.dtype]
    scale = golden.double().abs() if magnitude is None else magnitude.double()
    error = (actual.double() - golden.double()).abs() / (scale + 1e-7)
    assert error.mean() < threshold
    assert error.max() < 10 * threshold


def largest_difference(a, b):
    a, b = np.asarray(a), np.asarray(b)
    assert a.shape == b.shape
    return np.abs(a.astype(np.float64) - b.astype(np.float64)).max()


TORCH_ACTIVATIONS = {
    None: lambda x: x,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
}


def assert_close_to_range(actual, golden, sums):
    """One rounding to the type of `actual`, after an error in proportion to the largest sum."""
    rounding = torch.finfo(actual.dtype).eps / 2
    slack = 1e-5 * (sums.abs().max().item() + 1)
    torch.testing.assert_close(actual.double(), golden, rtol=rounding, atol=slack)


def assert_agrees_with_scipy(w, matrix, columns):
    """In both orders of x, within the error of float32 sums and one rounding."""
    dtype = ml_dtypes.bfloat16 if w.dtype == "bfloat16" else np.dtype(w.dtype)
    x = (random_array(columns, (w.shape[1], columns), np.float32) - 0.5).astype(dtype)
    matrix, exact_x = matrix.tocsr().astype(np.float64), x.astype(np.float64)
    golden, limits = matrix @ exact_x, ml_dtypes.finfo(dtype)
    bound = (np.diff(matrix.indptr)[:, None] + 1) * 2.0**-24 * (abs(matrix) @ abs(exact_x))
    bound += float(limits.eps) / 2 * (abs(golden) + bound) + float(limits.smallest_normal)
    for y in (w @ x, w @ np.asfortranarray(x)):
        assert y.dtype == dtype
        assert (abs(y.astype(np.float64) - golden) <= bound).all()
