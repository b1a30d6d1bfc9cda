"""The C interface gives the package's bits, and turns bad arguments into errors."""

import ctypes as C
import os
import re

import numpy as np
import pytest
from c_interface import (
    HEADER,
    LIBRARY,
    Progress,
    call,
    created,
    options,
    status_of,
    tensor,
    tensors,
)
from numpy.testing import assert_array_equal
from support import PREFIX, ROOT, output_of, scene

import bandloom as bl


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def test_a_c_program_builds_by_pkg_config(tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")}
    flags = output_of(PREFIX / "bin/pkg-config", "--cflags", "--libs", "bandloom", env=environment)
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{PREFIX}/lib"]
    output_of(
        PREFIX / "bin/cc",
        ROOT / "examples/enlarge.c",
        *strict,
        *flags.split(),
        "-o",
        tmp_path / "a",
    )
    assert re.fullmatch(
        r"100% done\nBandloom \S+ made the middle 12[5-7]\n", output_of(tmp_path / "a")
    )


def test_resize_preprocess_and_shuffle():
    x, out = floats(2, 8, 9, 11)[..., ::-1], floats(2, 8, 20, 5)
    call("resize", x, out, options("resize_options", filter=b"cubic"))
    assert_array_equal(out, bl.resize(x, (20, 5), filter="cubic"))

    call("pixel_shuffle", x, wide := floats(2, 2, 18, 22), 2, None)
    assert_array_equal(wide, bl.pixel_shuffle(x, 2))
    call("pixel_unshuffle", wide, deep := floats(*x.shape), 2, None)
    assert_array_equal(deep, x)

    images, mean = [scene(40, 60), scene(70, 33)], (C.c_double * 3)(0.1, 0.2, 0.3)
    chosen = options("preprocess_options", shorter_side=32, mean=mean, like=b"torchvision")
    call("preprocess", tensors(images), 2, batch := floats(2, 3, 28, 28), chosen)
    newest = {"like": "torchvision", "pillow_version": 99}
    assert_array_equal(batch, bl.preprocess(images, 32, crop=28, mean=mean[:], **newest))


def test_the_products(tmp_path):
    a, b, bias = bl.prune(floats(7, 40), 0.6), floats(40, 7), floats(7)
    ending = {"bias": bias, "activation": "relu"}
    chosen = options("product_options", bias=tensor(bias), activation=b"relu")
    call("matmul", a, b, out := floats(7, 7), chosen)
    assert_array_equal(out, bl.matmul(a, b, **ending))
    call("matmul_packed", a, packed := created("matmul_pack", b), out := floats(7, 7), chosen)
    assert_array_equal(out, bl.matmul(a, bl.PackedMatrix(b), **ending))
    LIBRARY.bandloom_matmul_free(packed)

    bl.SparseMatrix(a).save(path := tmp_path / "a.safetensors")
    for w in (created("spmm_pack", a), created("spmm_load", bytes(path), None)):
        call("spmm", w, b, out := floats(7, 7), chosen)
        assert_array_equal(out, bl.spmm(bl.SparseMatrix(a), b, **ending))
        LIBRARY.bandloom_spmm_free(w)

    x, weight = floats(1, 3, 9, 12), floats(7, 3, 3, 3)
    window = options("conv2d_window", stride=(1, 2), padding_before=(1, 1), padding_after=(1, 1))
    for name, given in [("conv2d", weight), ("conv2d_packed", created("conv2d_pack", weight))]:
        call(name, x, given, out := floats(1, 7, 9, 6), window, chosen)
        assert_array_equal(out, bl.conv2d(x, weight, bias, (1, 2), 1, activation="relu"))
    LIBRARY.bandloom_conv2d_free(given)


def test_a_model_and_its_upscaler():
    path, x = ROOT / "models/x2.onnx", floats(1, 3, 9, 12)
    model = created("model_load_bytes", path.read_bytes(), path.stat().st_size, None)
    call("model_counts", model, C.byref(inputs := C.c_size_t()), C.byref(outputs := C.c_size_t()))
    assert (inputs.value, outputs.value) == (1, 1)
    call("model_describe_output", model, x, 1, 0, described := tensor(np.zeros([1] * 6, np.uint8)))
    assert (described.shape[: described.ndim], described.bits) == ([1, 3, 18, 24], 32)
    call("model_run", model, x, 1, out := floats(1, 3, 18, 24), 1)
    assert_array_equal(out, bl.Model(path)(x))

    upscaler = created("upscale_from_model", model, 0, C.c_double(1))
    LIBRARY.bandloom_model_free(model)
    call("upscale", upscaler, scene(20, 30), out := np.zeros((40, 60, 3), np.uint8), None)
    assert_array_equal(out, bl.upscale(scene(20, 30), model=bl.Model(path)))
    LIBRARY.bandloom_upscale_free(upscaler)


@pytest.mark.parametrize("goes_on", [1, 0])
def test_progress_and_cancelling(goes_on):
    image, out, shares = scene(900, 700), np.zeros((1800, 1400, 3), np.uint8), []
    progress = Progress(lambda share, _: shares.append(share) or goes_on)
    status = status_of("upscale", None, image, out, options("upscale_options", progress=progress))
    if goes_on:
        assert (status, shares[-1], shares) == (0, 1, sorted(shares))
        assert_array_equal(out, bl.upscale(image, 2))
    else:
        assert (status, len(shares), out[-1].any()) == (6, 1, False)


@pytest.mark.parametrize(
    ("name", "parameters"),
    re.findall(r"bandloom_status bandloom_(\w+)\((.*?)\);", HEADER, re.DOTALL),
    ids=lambda text: text[:24],
)
def test_null_arguments_are_errors(name, parameters):
    nothing = [C.c_double() if "double" in own else 0 for own in parameters.split(",")]
    assert status_of(name, *nothing) == 1
    assert re.search(b"NULL|threads", LIBRARY.bandloom_last_error())


@pytest.mark.parametrize(
    ("member", "value", "error"),
    [
        ("data", None, "1: the data of input is NULL"),
        ("shape", None, "1: the shape of input is NULL"),
        ("shape", (C.c_int64 * 2)(-1, 4), "1: .*negative"),
        ("shape", (C.c_int64 * 2)(2**40, 2**40), "3: .*too large"),
        ("ndim", -1, "1: input has ndim -1"),
        ("ndim", 1, "1: .*same number of axes"),
        ("bits", 7, "2: .*unknown type"),
        ("device", (2, 0), "4: .*not on the host"),
    ],
)
def test_a_misshapen_tensor_is_an_error(member, value, error):
    setattr(given := tensor(floats(4, 4)), member, value)
    with pytest.raises(RuntimeError, match=error):
        call("resize", given, floats(2, 2), None)


def test_options_of_other_releases():
    x, out = floats(4, 4), floats(2, 2)
    earlier = options("resize_options", filter=b"beyond its end")
    earlier.struct_size = 8
    call("resize", x, out, earlier)
    later = (C.c_size_t * 40)(320)
    call("resize", x, out, later)
    later[39] = 1
    with pytest.raises(RuntimeError, match=r"4: .*does not have"):
        call("resize", x, out, later)
    later[0] = 0
    with pytest.raises(RuntimeError, match="struct_size is 0"):
        call("resize", x, out, later)
    with pytest.raises(RuntimeError, match=r"5: .*none\.onnx"):
        created("model_load", b"none.onnx", None)


def test_equal_sizes_are_a_copy():
    call(
        "resize",
        x := floats(2, 4, 4),
        out := np.zeros((2, 4, 4), "f"),
        options("resize_options", filter=b"gaussian"),
    )
    assert_array_equal(out, x)
