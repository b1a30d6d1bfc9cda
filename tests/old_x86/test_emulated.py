"""The same binaries on emulated CPUs, which stop at any instruction that they lack."""

import os

import pytest
from PIL import Image
from support import PROGRAM, ROOT, largest_difference, output_of, scene

import bandloom as bl

QEMU = ROOT / ".emulators/usr/bin/qemu-x86_64-static"

pytestmark = pytest.mark.parametrize(("cpu", "isa"), [("Haswell", "avx2"), ("Nehalem", "scalar")])


def test_the_program(cpu, isa, tmp_path):
    program = [QEMU, "-cpu", cpu, PROGRAM]
    assert f"instruction set: {isa}" in output_of(*program, "info")
    image = scene(40, 50)
    Image.fromarray(image).save(tmp_path / "in.png")
    output_of(*program, "upscale", "in.png", "large.png", "--scale", 4, cwd=tmp_path)
    expected = bl.upscale(image, 4, precision="f32")
    assert largest_difference(Image.open(tmp_path / "large.png"), expected) <= 1
    output_of(*program, "resize", "in.png", "small.tif", "--size", "21x17", cwd=tmp_path)
    expected = bl.resize_image(image, (17, 21))
    assert largest_difference(Image.open(tmp_path / "small.tif"), expected) <= 1


def test_the_operators(cpu, isa):
    tests = [ROOT / "build/dev/tests/cpp/bandloom_tests", f"--gtest_filter=*/{isa}"]
    output = output_of(QEMU, "-cpu", cpu, *tests, env=os.environ | {"BANDLOOM_TEST_EFFORT": "0.02"})
    assert "PASSED" in output
    assert "SKIPPED" not in output
