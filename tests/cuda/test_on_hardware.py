"""What only a real GPU can show: torch's and CuPy's own arrays, streams and graphs."""

import copy
import time

import pytest
import torch
import torch.nn.functional as F

import bandloom as bl
import bandloom.torch as blt

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch has no GPU here")


@pytest.fixture
def opted_in():
    blt.use_cuda(True)
    yield
    blt.use_cuda(False)


def chain(x):
    volume = bl.interpolate(x, (6, 40, 48), mode="trilinear")
    return bl.pixel_unshuffle(volume[:, 0], 2)


def test_results_stay_on_the_device():
    x = torch.rand(2, 3, 4, 20, 24)
    found = chain(x.cuda())
    assert found.is_cuda
    torch.testing.assert_close(found.cpu(), chain(x))
    images = [torch.randint(0, 256, (40 + i, 60, 3), dtype=torch.uint8) for i in range(5)]
    batch = bl.preprocess([image.cuda() for image in images], 32, crop=28, like="torchvision")
    assert torch.equal(batch.cpu(), bl.preprocess(images, 32, crop=28, like="torchvision"))
    with pytest.raises(ValueError, match="one device"):
        bl.resize(x.cuda(), (4, 4), out=torch.empty(2, 3, 4, 4, 4))


def test_a_call_follows_its_stream_and_does_not_wait():
    source = torch.rand(2, 3, 4, 20, 24, device="cuda")
    chain(source)
    x = torch.zeros_like(source[:, :, :3])
    x.copy_(source[:, :, :3]).zero_()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(2_000_000_000)
        x.copy_(source[:, :, :3])
        start = time.perf_counter()
        found = chain(x)
        assert time.perf_counter() - start < 0.5
    torch.cuda.synchronize()
    torch.testing.assert_close(found.cpu(), chain(x.cpu()))


def test_a_graph_outlives_the_plan_cache():
    x = torch.rand(1, 2, 5, 21, 23, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = chain(x)
    for size in range(2, 1200):
        bl.resize(x, size, axes=-1)
    x.uniform_()
    graph.replay()
    torch.testing.assert_close(found.cpu(), chain(x.cpu()))


def test_offsets_beyond_32_bits():
    x = torch.randint(0, 256, (1, 5, 1000, 1000), dtype=torch.uint8, device="cuda")
    for mode in ("nearest", "bilinear"):
        last = bl.interpolate(x, (32000, 32000), mode=mode)[:, 4:]
        assert torch.equal(last, bl.interpolate(x[:, 4:], (32000, 32000), mode=mode))


def test_cupy_and_other_producers():
    cupy = pytest.importorskip("cupy")
    x = torch.rand(2, 3, 4, 20, 24)
    with cupy.cuda.Stream(non_blocking=True):
        found = chain(cupy.asarray(x.numpy())).get()
    torch.testing.assert_close(torch.from_numpy(found), chain(x))

    class Unknown:
        __dlpack__, __dlpack_device__ = (on_gpu := x.cuda()).__dlpack__, on_gpu.__dlpack_device__

    with torch.cuda.stream(torch.cuda.Stream()):
        found = torch.from_dlpack(bl.resize(Unknown(), (9, 9))).cpu()
    torch.testing.assert_close(found, bl.resize(x, (9, 9)))


@pytest.mark.usefixtures("opted_in")
@pytest.mark.parametrize("compiles", [False, True])
def test_the_drop_ins_have_torchs_gradient_and_always_the_same(compiles):
    def gradient(interpolate, shuffle):
        x = torch.rand(
            2, 8, 17, 19, device="cuda", generator=torch.Generator("cuda").manual_seed(0)
        )
        x.requires_grad_()

        def loss(x):
            return shuffle(interpolate(x, (50, 61), mode="bicubic"), 2).square().sum()

        (torch.compile(loss, fullgraph=True) if compiles else loss)(x).backward()
        return x.grad

    ours = gradient(blt.interpolate, blt.pixel_shuffle)
    assert torch.equal(ours, gradient(blt.interpolate, blt.pixel_shuffle))
    torch.testing.assert_close(ours, gradient(F.interpolate, F.pixel_shuffle), rtol=1e-3, atol=1e-3)


@pytest.mark.usefixtures("opted_in")
def test_autocast_gives_torchs_type():
    x = torch.rand(1, 2, 8, 8, device="cuda", dtype=torch.float16)
    with torch.autocast("cuda"):
        for mode in ("nearest", "bilinear", "area"):
            assert blt.interpolate(x, 5, mode=mode).dtype == F.interpolate(x, 5, mode=mode).dtype


def test_products_take_their_epilogue_from_either_side():
    a, bias = torch.rand(64, 64).half(), torch.rand(64)
    expected = bl.matmul(a, a, bias=bias, activation="gelu", residual=a)
    for given in (bias, bias.cuda()):
        found = bl.matmul(a.cuda(), a.cuda(), bias=given, activation="gelu", residual=a.cuda())
        torch.testing.assert_close(found.cpu(), expected)


@pytest.mark.parametrize("pruning", [0.7, "2:4"])
def test_a_sparse_layer_follows_to_and_is_never_dense_there(pruning):
    dense = torch.nn.Linear(4096, 4096)
    bl.prune(dense.weight.data, pruning, out=dense.weight.data)
    layer = blt.SparseLinear.from_linear(copy.deepcopy(dense)).to("cuda", torch.float16)
    assert layer.weight.is_cuda
    x = torch.rand(2, 3, 4096, device="cuda", dtype=torch.float16, requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    found = layer(x)
    found.sum().backward()
    assert torch.cuda.max_memory_allocated() - before < 4096**2
    close = {"rtol": 1e-2, "atol": 1e-2, "check_dtype": False, "check_device": False}
    torch.testing.assert_close(found, dense(x.detach().float().cpu()), **close)
    torch.testing.assert_close(x.grad[0, 0], dense.weight.sum(0), **close)
    torch.testing.assert_close(layer.cpu()(x.cpu()), found, **close)


def test_a_picture_is_upscaled_in_a_graph():
    image = bl.resize(torch.rand(90, 160, 3), (540, 960), axes=(0, 1), filter="linear")
    given = torch.zeros_like(image, device="cuda")
    bl.upscale(given, 4)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = bl.upscale(given, 4)
    given.copy_(image)
    graph.replay()
    expected = bl.upscale(image, 4)
    for result in (found.cpu(), bl.upscale(image, 4, device="cuda")):
        assert (result - expected).square().mean() < 10**-4.5
