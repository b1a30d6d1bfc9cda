"""The package's functions through the back end, against the CPU's. They also run on a real GPU."""

import numpy as np
import pytest
import torch

import bandloom as bl
from bandloom import testing

TYPES = [torch.float32, torch.float16, torch.bfloat16, torch.uint8]


def random_tensor(shape, dtype, seed=0):
    values = torch.rand(shape, generator=torch.Generator().manual_seed(seed))
    return (values * 255 if dtype == torch.uint8 else values).to(dtype)


def on_both(call):
    expected = call()
    with testing.backend("cuda"):
        return call(), expected


def assert_like_the_cpu(call):
    found, expected = map(torch.as_tensor, on_both(call))
    assert found.stride() == expected.stride()
    step = torch.finfo(found.dtype).eps if found.is_floating_point() else 0
    torch.testing.assert_close(found, expected, rtol=step, atol=4e-6 if step else 1)


def test_the_self_test_passes():
    assert not any(testing.self_test()["faults"].values())


@pytest.mark.parametrize("operator", testing.OPERATORS)
def test_the_seeded_problems(operator):
    with testing.backend("cuda"):
        for seed in range(150, 200):
            testing.problem(operator, seed).check()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((2, 3, 50), 117, {"mode": "linear"}),
        ((2, 8, 20, 24), (41, 48), {"mode": "bilinear", "align_corners": True}),
        ((1, 3, 33, 40), (66, 80), {"mode": "bicubic"}),
        ((1, 3, 90, 128), (13, 17), {"mode": "bicubic", "antialias": True}),
        ((1, 3, 30, 40), (7, 9), {"mode": "area"}),
        ((1, 2, 5, 6, 8), (9, 4, 16), {"mode": "trilinear"}),
        ((1, 2, 5, 6, 8), (9, 4, 16), {"mode": "nearest-exact"}),
    ],
)
def test_interpolate(shape, size, options, dtype):
    x = random_tensor(shape, dtype)
    for tensor in (x, x.movedim(1, -1).contiguous().movedim(-1, 1), x[..., 1::2]):
        assert_like_the_cpu(lambda tensor=tensor: bl.interpolate(tensor, size, **options))


@pytest.mark.parametrize("edge", ["exclude", "clamp", "reflect", "wrap", "constant"])
def test_edges_and_their_gradients(edge):
    x = random_tensor((2, 13, 17), torch.float32)
    options = {"axes": (1, 2), "filter": "lanczos3", "edge": edge}
    fill = {"fill": 0.5} if edge == "constant" else {}
    assert_like_the_cpu(lambda: bl.resize(x, (20, 9), **options, **fill))
    assert_like_the_cpu(lambda: bl.resize_backward(x, (2, 9, 20), **options))


@pytest.mark.parametrize("dtype", [np.bool_, np.int16, np.int64, np.float64, np.complex128, "S3"])
def test_nearest_and_shuffle_copy_the_bits_of_any_type(dtype):
    size = np.dtype(dtype).itemsize
    x = np.random.default_rng(0).integers(0, 256, (1, 8, 6, 10 * size), np.uint8).view(dtype)
    for call in (lambda: bl.interpolate(x, (13, 16)), lambda: bl.pixel_shuffle(x[..., 1:], 2)):
        found, expected = on_both(call)
        assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("linear_light", [False, True])
def test_alpha_and_linear_light(channels, linear_light):
    for dtype in (torch.uint8, torch.float32):
        image = random_tensor((30, 40, channels), dtype)
        options = {"filter": "linear", "linear_light": linear_light}
        assert_like_the_cpu(
            lambda image=image, options=options: bl.resize_image(image, (21, 55), **options)
        )


def test_every_candidate_gives_pillows_bits():
    image = random_tensor((100, 160, 3), torch.uint8).numpy()

    def call():
        return bl.resize(image, (23, 31), axes=(0, 1), filter="lanczos3", convention="pillow")

    expected = call()
    with testing.backend("cuda"):
        ways = testing.candidates(call)
        assert len([name for name in ways if name.startswith("method")]) >= 2
        for name, way in ways.items():
            assert np.array_equal(way(), expected), name


def test_explain_names_the_path_and_the_tuner_times_both():
    x = random_tensor((1, 2, 64, 256), torch.float16)
    with testing.backend("cuda"):
        ways = testing.candidates(lambda: bl.explain_resize(x, (8, 32)), "method")
        paths = " ".join(way() for way in ways.values())
        (report,) = bl.tune(lambda: bl.resize(x, (8, 32)), save=False)
        bl.clear_tuning()
    assert "tensor cores" in paths
    assert "vector units" in paths
    assert report.candidates >= len(ways) - 1


def test_a_plan_and_empty_batches():
    x = random_tensor((2, 3, 8, 8), torch.float32)
    plan = bl.ResizePlan(x, (5, 12))
    assert_like_the_cpu(lambda: plan(x))
    with testing.backend("cuda"):
        assert bl.interpolate(x[:0], (4, 4), mode="bilinear").shape == (0, 3, 4, 4)
        assert bl.pixel_unshuffle(x[:0], 2).shape == (0, 12, 4, 4)
        with pytest.raises(ValueError, match="shape"):
            plan(x[:1])


def assert_every_candidate_is_like_the_cpu(call):
    expected = call()
    step = 2 * torch.finfo(expected.dtype).eps + 1e-5
    with testing.backend("cuda"):
        for name, way in testing.candidates(call).items():
            found = way()
            torch.testing.assert_close(found, expected, rtol=step, atol=step, msg=name)
            assert torch.equal(found, way()), name


@pytest.mark.parametrize("dtype", TYPES[:3])
def test_matmul_and_convolution_with_their_epilogues(dtype):
    a, b, bias = (random_tensor(shape, dtype) - 0.5 for shape in ((2, 70, 72), (40, 72), (40,)))
    ending = {"bias": bias, "activation": bl.Activation("prelu", slope=bias.abs())}
    assert_every_candidate_is_like_the_cpu(
        lambda: bl.matmul(a, b.T, residual=a[..., :40], **ending)
    )
    x, weight = a.reshape(1, 14, 9, 80)[..., :16].movedim(-1, 1), b.reshape(20, 16, 3, 3)
    assert_every_candidate_is_like_the_cpu(
        lambda: bl.conv2d(x, weight, bias[:20], padding=1, activation="gelu", shuffle=2)
    )
    assert_every_candidate_is_like_the_cpu(
        lambda: bl.conv_transpose2d(x, weight.transpose(0, 1), stride=2)
    )


@pytest.mark.parametrize("dtype", TYPES[1:3])
@pytest.mark.parametrize("pruning", [0.5, 0.97, "2:4"])
def test_sparse_products_are_the_same_from_run_to_run(dtype, pruning):
    w = bl.SparseMatrix(bl.prune(random_tensor((90, 520), dtype) - 0.5, pruning))
    for tokens in (1, 19):
        x = random_tensor((520, tokens), dtype)
        assert_every_candidate_is_like_the_cpu(lambda x=x: bl.spmm(w, x, activation="relu"))


def test_explain_names_the_launches_of_a_product():
    a = random_tensor((64, 64), torch.float16)
    with testing.backend("cuda"):
        texts = [
            bl.explain_matmul(a, a),
            bl.explain_conv2d(a.reshape(1, 16, 16, 16), a.reshape(16, 16, 4, 4)),
            bl.explain_spmm(bl.SparseMatrix(a), a),
        ]
    assert all("tensor cores" in text for text in texts)


def test_what_only_the_cpu_can_do_is_refused():
    unaligned = np.zeros(65, np.uint8)[1:].view(np.float32).reshape(4, 4)
    with testing.backend("cuda"):
        with pytest.raises(NotImplementedError, match="float64"):
            bl.resize(np.zeros((4, 4)), (8, 8))
        with pytest.raises(NotImplementedError, match="not multiples of their 4 bytes"):
            bl.resize(unaligned, (8, 8))
        with pytest.raises(NotImplementedError, match="multiplies only float32"):
            bl.matmul(np.zeros((4, 4), np.int8), np.zeros((4, 4), np.int8))
        with pytest.raises(NotImplementedError, match="only on the CPU"):
            bl.restore_strength(np.zeros((16, 16), np.uint8))
