"""Arrays on a device, their streams and graphs, in the emulator."""

import gc
import mmap
import sys
import weakref

import emulated
import numpy as np
import pytest
import torch
from emulated import LEGACY_STREAM, CudaTensor, Foreign, on_host

import bandloom as bl
import bandloom.torch as blt
from bandloom import testing

X = np.random.default_rng(0).random((2, 3, 4, 10, 12), np.float32)


def trilinear(x, **options):
    """Two launches, so it needs a workspace."""
    return bl.interpolate(x, (6, 20, 16), mode="trilinear", **options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.fixture
def stream():
    made = emulated.new_stream()
    yield made
    emulated.synchronize(made)


@pytest.fixture
def cupy(monkeypatch, stream):
    monkeypatch.setitem(sys.modules, "cupy", emulated.fake_cupy(stream))
    yield sys.modules["cupy"]
    emulated.synchronize(stream)


@pytest.fixture
def torch_stream(monkeypatch, stream):
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: stream, raising=False)
    return stream


def test_torch_lends_its_stream_and_its_allocator(torch_stream):
    x = torch.from_numpy(X).as_subclass(CudaTensor)
    CudaTensor.allocated.clear()
    found = trilinear(x)
    shuffled = bl.pixel_unshuffle(found, 2)
    assert emulated.pending(torch_stream) == 3
    assert len(CudaTensor.allocated) == 3
    emulated.synchronize(torch_stream)
    assert_close(shuffled.numpy(), bl.pixel_unshuffle(trilinear(X), 2))


def test_cupy_lends_its_stream_and_its_allocator(cupy, stream):
    x = cupy.asarray(X)
    found = trilinear(x)
    assert isinstance(found, cupy.ndarray)
    assert (emulated.pending(stream), len(cupy.blocks), x.streams) == (2, 2, [-1])
    shuffled = bl.pixel_unshuffle(found, 2)
    images = [np.full((5 + i, 7, 3), 50 * i, np.uint8) for i in range(3)]
    on_device = list(map(cupy.asarray, images))
    batch = bl.preprocess(on_device, (4, 4), layout="nhwc")
    assert emulated.pending(stream) == 4
    emulated.synchronize(stream)
    assert_close(shuffled.array, bl.pixel_unshuffle(trilinear(X), 2))
    assert_close(batch.array, bl.preprocess(images, (4, 4), layout="nhwc"))


def test_another_producer_is_kept_until_its_work_is_done(stream):
    source = X.copy()
    watch, x = weakref.ref(source), Foreign(source, device=1)
    found = bl.pixel_unshuffle(trilinear(x), 2)
    assert x.streams == [LEGACY_STREAM]
    assert (found.__dlpack_device__(), found.shape) == ((2, 1), (2, 3, 24, 10, 8))
    del source, x
    assert watch() is not None
    # A consumer's stream waits for ours.
    found.__dlpack__(stream=stream)
    emulated.synchronize(stream)
    bl.pixel_shuffle(found, 2)
    assert watch() is None
    assert_close(on_host(found), bl.pixel_unshuffle(trilinear(X), 2))
    emulated.synchronize(LEGACY_STREAM)


def test_a_producer_with_a_namespace_gets_its_own_kind_back():
    class Namespaced(Foreign):
        from_dlpack = staticmethod(lambda result: ("converted", result.__dlpack_device__()))

        def __array_namespace__(self):
            return self

    assert trilinear(Namespaced(X)) == ("converted", (2, 0))
    emulated.synchronize(LEGACY_STREAM)


def test_a_graph_outlives_the_plan_cache_and_queued_work_does_too(cupy, stream):
    x = cupy.asarray(X[..., :11].copy())
    emulated.begin_capture(stream)
    captured = trilinear(x)
    graph = emulated.end_capture(stream)
    assert emulated.pending(stream) == 0
    queued = bl.resize(x, (7, 7))
    row = Foreign(X[0, 0, 0, 0])
    for size in range(2, 1200):
        bl.resize(row, size, axes=0)
        emulated.synchronize(LEGACY_STREAM)
    emulated.synchronize(stream)
    assert_close(queued.array, bl.resize(x.array, (7, 7)))
    x.array[...] = X[..., 1:]
    emulated.replay(graph)
    assert_close(captured.array, trilinear(x.array))


def test_the_devices_memory_is_bounded():
    row = Foreign(X[0, 0, 0, 0])

    def after_many_plans(filter):
        for size in range(2, 1200):
            bl.resize(row, size, axes=0, filter=filter)
            emulated.synchronize(LEGACY_STREAM)
        gc.collect()
        return emulated.allocated_bytes()

    assert after_many_plans("nearest") < after_many_plans("linear") < 32 << 20
    assert after_many_plans("nearest-exact") < 8 << 20


@pytest.mark.parametrize("filter", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("far_axis", [0, 1, 2])
def test_offsets_beyond_32_bits(filter, far_axis):
    def spread(shape):
        # Only the pages that are touched take memory.
        strides = [4096, 64, 2]
        strides[far_axis] = 1 << 33
        memory = mmap.mmap(-1, shape[far_axis] << 33, mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
        return np.ndarray(shape, np.float16, memory, strides=strides)

    x, out, shuffled = spread((4, 12, 16)), spread((4, 5, 7)), spread((1, 24, 32))
    x[...] = np.random.default_rng(0).random(x.shape)
    expected = bl.resize(x.copy(), (5, 7), axes=(1, 2), filter=filter)
    ways = testing.candidates(
        lambda: bl.resize(Foreign(x), (5, 7), axes=(1, 2), filter=filter, out=Foreign(out)),
        "method",
    )
    for name, way in ways.items():
        emulated.synchronize(LEGACY_STREAM)
        out[...] = np.nan
        way()
        emulated.synchronize(LEGACY_STREAM)
        np.testing.assert_allclose(out, expected, atol=1e-3, err_msg=name)
    bl.pixel_shuffle(Foreign(x), 2, out=Foreign(shuffled))
    emulated.synchronize(LEGACY_STREAM)
    assert np.array_equal(shuffled, bl.pixel_shuffle(x.copy(), 2))


def test_errors_name_their_cause(cupy):
    out = np.empty((2, 3, 6, 20, 16), np.float32)
    with pytest.raises(ValueError, match="out is on the CPU, but the input is on CUDA device 0"):
        trilinear(Foreign(X), out=out)
    with pytest.raises(
        ValueError, match="out is on CUDA device 1, but the input is on CUDA device 0"
    ):
        trilinear(Foreign(X), out=Foreign(out, 1))
    with pytest.raises(ValueError, match="of one library"):
        trilinear(cupy.asarray(X), out=Foreign(out))
    with pytest.raises(ValueError, match="image 1 is on the CPU"):
        bl.preprocess([Foreign(np.zeros((4, 4), np.uint8)), np.zeros((4, 4), np.uint8)], 2)
    with pytest.raises(bl.DeviceError, match="no CUDA device 7"):
        trilinear(Foreign(X, 7))
    with pytest.raises(bl.TooLargeError, match="CUDA device 0 has"):
        bl.resize(Foreign(X), (100_000, 100_000))
    with pytest.raises(NotImplementedError, match="here it must be on the CPU"):
        bl.prune(Foreign(X[0, 0, 0]), 0.5)


def test_the_drop_ins_leave_a_gpu_to_torch_unless_asked(monkeypatch):
    monkeypatch.setattr(blt._ops, "interpolate", lambda *_: "ours")
    x = torch.from_numpy(X[0]).as_subclass(CudaTensor)
    assert isinstance(blt.interpolate(x, 7, mode="bilinear"), torch.Tensor)
    blt.use_cuda(True)
    try:
        assert blt.interpolate(x, 7, mode="bilinear") == "ours"
        assert isinstance(blt.interpolate(x.double(), 7, mode="bilinear"), torch.Tensor)
    finally:
        blt.use_cuda(False)


def test_products_wait_on_their_stream_and_read_their_bias_there(cupy, stream):
    a = X.reshape(40, 72).astype(np.float16)
    w, x, bias = bl.SparseMatrix(bl.prune(a, 0.6)), cupy.asarray(a.T), cupy.asarray(a[:, 0] * 0)
    dense = bl.matmul(cupy.asarray(a), x, bias=bias)
    sparse = bl.spmm(w, x, bias=bias)
    bias.array[:] = a[:, 0]
    emulated.synchronize(stream)
    np.testing.assert_allclose(dense.array, bl.matmul(a, a.T, bias=a[:, 0]), rtol=2e-3)
    np.testing.assert_allclose(sparse.array, bl.spmm(w, a.T, bias=a[:, 0]), rtol=2e-3)


def test_the_operands_of_a_product_are_on_one_device(cupy):
    a = np.ones((4, 4), np.float32)
    there = cupy.asarray(a)
    with pytest.raises(ValueError, match="b is on the CPU"):
        bl.matmul(there, a)
    with pytest.raises(ValueError, match="residual is on the CPU"):
        bl.matmul(there, there, residual=a)
    with pytest.raises(ValueError, match="bias is on CUDA device 0"):
        bl.matmul(a, a, bias=cupy.asarray(a[0]))
    with pytest.raises(ValueError, match="weight is on the CPU"):
        bl.conv2d(cupy.asarray(a[None, None]), a[None, None])
    with pytest.raises(TypeError, match="b is packed for the CPU"):
        bl.matmul(there, bl.PackedMatrix(a))


def test_a_sparse_layer_keeps_its_weight_and_its_transpose_sparse(torch_stream):
    weight = bl.prune(torch.rand(512, 512).half(), 0.8)
    layer = blt.SparseLinear(weight)
    x = torch.rand(2, 3, 512).half().as_subclass(CudaTensor).requires_grad_()
    testing.self_test()
    before = emulated.allocated_bytes()
    found = layer(x)
    (gradient,) = torch.autograd.grad(found, x, x.detach())
    emulated.synchronize(torch_stream)
    assert 0 < emulated.allocated_bytes() - before < weight.nbytes
    plain = x.detach().as_subclass(torch.Tensor).float()
    for result, expected in ((found, plain @ weight.float().T), (gradient, plain @ weight.float())):
        np.testing.assert_allclose(result.detach().numpy(), expected, rtol=2e-3)
    del layer, x, found, gradient, result
    CudaTensor.allocated.clear()
    gc.collect()
    assert emulated.allocated_bytes() <= before
