"""Results on the simulator, or on the device whose library BANDLOOM_ASCEND_LIBRARY names."""

import os
import sys
from functools import partial

import ml_dtypes
import numpy as np
import pytest
import torch
from support import ROOT, THRESHOLDS, output_of

import bandloom as bl
from bandloom import testing

BACK_END = "ascend" if os.environ.get("BANDLOOM_ASCEND_LIBRARY") else "ascend-simulator"
TYPES = [np.float32, np.float16, ml_dtypes.bfloat16]
RANDOM = np.random.default_rng(0)


def on_npu(call):
    with testing.backend(BACK_END):
        return call()


def every_way(call):
    return {name: on_npu(way) for name, way in on_npu(lambda: testing.candidates(call)).items()}


def normal(shape, dtype):
    return RANDOM.normal(size=shape).astype(dtype)


def assert_close(found, wanted):
    """`wanted` is in f32, and `found` was rounded once."""
    step = float(ml_dtypes.finfo(found.dtype).eps)
    np.testing.assert_allclose(found.astype("f"), wanted, step, 3e-6 * np.abs(wanted).max())


@pytest.mark.parametrize("operator", ["resize", "pixel_shuffle", "matmul", "spmm"])
def test_the_suite_passes_with_the_same_bits_on_any_number_of_cores(operator, monkeypatch):
    for seed in range(100):
        problem = testing.problem(operator, seed)
        if "tanh" in problem.description:
            continue
        on_npu(problem.check)
        results = []
        for cores in (1, 3, 20):
            monkeypatch.setenv("BANDLOOM_SIMULATED_CORES", str(cores))
            results.append(on_npu(problem.run).tobytes())
        assert len(set(results)) == 1, problem.description


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize(
    ("shape", "size"),
    [((1, 1, 1, 1), (3, 2)), ((2, 3, 17, 33), (40, 9)), ((1, 2, 130, 257), (259, 300))],
)
def test_resize_bilinear_meets_the_error_rule(shape, size, align_corners, dtype):
    x = (torch.rand(shape, generator=torch.manual_seed(0)) + 0.1).to(dtype)
    call = partial(bl.resize_bilinear, output_size=size, align_corners=align_corners)
    wanted = call(x.double())
    for name, found in every_way(partial(call, x)).items():
        error = (found.double() - wanted).abs() / wanted
        assert error.mean() < THRESHOLDS[dtype], name
        assert error.max() < 10 * THRESHOLDS[dtype], name


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((1, 2, 200, 300), (23, 37), {"filter": "lanczos3"}),
        ((1, 2, 20, 30), (47, 150), {"filter": "cubic", "edge": "wrap"}),
        ((1, 2, 20, 30), (20, 30), {}),
        ((2, 1, 5, 9, 14), (11, 6, 30), {}),
        ((1, 1, 5000), (9001,), {}),
        ((1, 3, 9, 11), (20, 5), {"filter": "nearest"}),
    ],
)
def test_every_path_gives_the_cpus_resize(shape, size, options, dtype):
    x = normal(shape, dtype)
    last = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
    for given in (x, last):
        for found in every_way(partial(bl.resize, given, size, **options)).values():
            assert_close(found, bl.resize(x.astype("f"), size, **options))


def test_the_gradient_is_the_cpus():
    gradient = normal((1, 2, 90, 140), np.float32)
    call = partial(bl.resize_backward, gradient, (1, 2, 40, 170), filter="cubic")
    for found in every_way(call).values():
        assert_close(found, call())


def test_bfloat16_is_not_float16():
    x = np.full((1, 1, 40, 40), 1e30, ml_dtypes.bfloat16)
    for found in every_way(partial(bl.resize, x, (80, 80))).values():
        assert (found == x.flat[0]).all()


def test_a_nan_stays_within_two_blocks_of_the_cube_and_its_window_on_the_vector_path():
    x = np.ones((1, 2, 300, 300), np.float16)
    x[0, 0, 5, 5] = np.nan
    call = partial(bl.resize, x, (600, 600))
    found = {name: np.isnan(result) for name, result in every_way(call).items()}
    assert (found["path: Vector"] == np.isnan(call())).all()
    assert found["path: Cube"].sum() == found["path: Cube"][0, 0, :128, :128].sum() > 0


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("sides", [(1, 1, 1), (129, 1100, 131), (700, 17, 260)])
def test_ragged_products(sides, dtype):
    m, k, n = sides
    a, b, bias = normal((2, m, k), dtype), normal((k, n), dtype), normal(n, np.float32)
    call = partial(bl.matmul, bias=bias, activation="leaky_relu")
    for found in every_way(partial(call, a, b)).values():
        assert_close(found, call(a.astype("f"), b.astype("f")))


def test_a_sparse_row_may_be_empty_or_full_and_longer_than_a_stride_of_the_cube():
    w = np.zeros((3, 70000), np.float16)
    w[1], w[2, -1] = RANDOM.integers(1, 3, 70000) / 64, 2
    x = RANDOM.integers(-2, 3, (70000, 5)).astype(np.float16)
    assert_close(on_npu(partial(bl.spmm, bl.SparseMatrix.from_dense(w), x)), w.astype("f") @ x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(1, 4, 1, 1), (2, 48, 37, 301), (1, 400, 9, 7)])
def test_shuffles_are_exact_in_both_layouts(shape, dtype):
    x = (100 * normal(shape, "f")).astype(dtype)
    for given in (x, np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)):
        shuffled = on_npu(partial(bl.pixel_shuffle, given, 2))
        assert (shuffled == bl.pixel_shuffle(x, 2)).all()
        assert (on_npu(partial(bl.pixel_unshuffle, shuffled, 2)) == x).all()


def test_a_fused_product_has_no_intermediate_of_its_outputs_size(monkeypatch):
    monkeypatch.setenv("BANDLOOM_SIMULATED_CORES", "24")
    a = np.ones((10240, 10240), np.float16)
    explained = on_npu(partial(bl.explain_matmul, a, a))
    assert int(explained.split("workspace: ")[1].split()[0]) <= 24 * 2 * 128 * 128 * 4


PICTURE = np.ones((1, 4, 8, 8), np.float32)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (partial(bl.resize, PICTURE.astype(np.uint8), (4, 4)), "float32, float16 or bfloat16"),
        (partial(bl.resize_image, PICTURE[0].T, (4, 4)), "without alpha"),
        (partial(bl.pixel_shuffle, PICTURE.astype(np.uint8), 2), "single bytes"),
        (partial(bl.matmul, PICTURE, PICTURE, activation="tanh"), "only relu"),
        (partial(bl.matmul, PICTURE, PICTURE, residual=PICTURE), "no residual"),
        (partial(bl.matmul, np.ones((1, 70000), "f"), np.ones((70000, 1), "f")), "limit is 65535"),
        (partial(bl.conv2d, PICTURE, PICTURE), "only on the CPU"),
        (partial(bl.preprocess, [np.ones((4, 4, 3), np.uint8)], 2), "only on the CPU"),
        (partial(bl.upscale, np.ones((4, 4, 3), np.uint8), 2), "only on the CPU"),
        (lambda: bl.Model(ROOT / "models/x2.onnx")(PICTURE[:, :3]), "only on the CPU"),
    ],
)
def test_what_is_unsupported_raises(call, cause):
    with pytest.raises(NotImplementedError, match=cause):
        on_npu(call)


def test_the_example_runs_espcn():
    published = ROOT.parent / "shared/data/models/espcn_x4.onnx"
    arguments = [published] * published.exists() + ["--back-end", BACK_END]
    said = output_of(sys.executable, ROOT / "examples/espcn_on_ascend.py", *arguments)
    assert float(said.split()[-2]) > 55
