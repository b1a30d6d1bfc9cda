"""The library that nvcc builds. Its build has already refused spills and local memory."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "build/cuda/libbandloom_cuda.so"
TOOLS = ROOT / ".cudaenv/bin"
ARCHITECTURES = ["sm_80", "sm_90", "sm_120"]


@cache
def kernels(architecture):
    """By mangled name, each instruction's address and text."""
    listing = subprocess.check_output(
        [TOOLS / "cuobjdump", "--dump-sass", "--gpu-architecture", architecture, LIBRARY],
        env={"PATH": str(TOOLS)},
        text=True,
    )
    parts = [part.split("\n", 1) for part in listing.split("Function : ")[1:]]
    instruction = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?);")
    return {
        name: [(int(at, 16), text) for at, text in instruction.findall(code)]
        for name, code in parts
    }


def loops_of(code):
    """The instructions between each backward branch and its target, shortest first."""
    branches = [(re.search(r"BRA.* 0x([0-9a-f]+)", text), at) for at, text in code]
    spans = [(int(found[1], 16), at) for found, at in branches if found and int(found[1], 16) < at]
    return sorted(
        ([text for at, text in code if first <= at <= last] for first, last in spans), key=len
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    ("kernel", "wanted"),
    [
        ("resize_stripsIffLb1", ["LDS.128", "FFMA", "STG.E.128"]),
        ("resize_stripsIffLb0", ["LDG.E.128", "FFMA"]),
        ("resize_band_blocksIhi", ["LDGSTS", "LDSM", "IMMA.16832.U8.S8"]),
        ("resize_band_blocksINS0_4Half", ["LDGSTS", "LDSM", "HMMA.16816.F32"]),
        ("resize_band_blocksINS0_6BFloat", ["LDGSTS", "LDSM", "HMMA.16816.F32.BF16"]),
        ("resize_by_gatheringINS0_4Half", ["LDG.E.128", "FFMA", "STG.E.128"]),
        ("shuffle_tilesItLb1", ["LDG.E.128", "STS", "LDS.U16", "STG.E.128"]),
        ("multiply_denseINS0_4Half", ["LDGSTS", "LDSM", "HMMA.16816.F32"]),
        ("multiply_denseINS0_6BFloat", ["LDGSTS", "LDSM", "HMMA.16816.F32.BF16"]),
        ("multiply_floats", ["LDS.128", "FFMA"]),
        ("convolve_patchesINS0_4Half", ["LDGSTS", "LDSM", "HMMA.16816.F32"]),
        ("MaskedBandENS0_4Half", ["LDGSTS", "LDSM", "POPC", "HMMA.16816.F32"]),
        ("TwoOfFourBandENS0_4Half", ["LDGSTS", "LDSM", "HMMA.SP.16832.F32"]),
        ("multiply_sparse_rows", ["LDG", "FFMA"]),
    ],
)
def test_a_loop_holds_the_intended_instructions(architecture, kernel, wanted):
    matches = [code for name, code in kernels(architecture).items() if kernel in name]
    assert matches
    for code in matches:
        assert any(all(word in " ".join(loop) for word in wanted) for loop in loops_of(code))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_has_local_memory_or_atomics(architecture):
    assert len(kernels(architecture)) > 40
    for name, code in kernels(architecture).items():
        assert not [text for _, text in code if re.search(r"\b(LDL|STL|ATOM\w*|RED\w?)\b", text)], (
            name
        )


def error_with(library):
    program = "from bandloom import testing\nwith testing.backend('cuda'): pass"
    hidden = {"BANDLOOM_CUDA_LIBRARY": str(library), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | hidden, capture_output=True, text=True
    )
    return done.stderr.splitlines()[-1]


def test_it_loads_without_a_driver_and_says_so():
    assert "DeviceError: no GPU can be used" in error_with(LIBRARY)


def test_a_library_that_is_missing_or_of_another_release_is_named(tmp_path):
    assert "the package bandloom-cuda" in error_with(tmp_path / "none.so")
    other = tmp_path / "other.so"
    other.write_bytes(re.sub(rb"\0[0-9a-f]{64}\0", b"\0" + b"0" * 64 + b"\0", LIBRARY.read_bytes()))
    assert "from another release" in error_with(other)


def test_the_fragments_are_laid_out_as_cutes():
    includes = [
        f"-I{ROOT / folder}"
        for folder in (
            "src/cuda/kernels",
            ".cudaenv/include",
            ".cudaenv/targets/x86_64-linux/include",
            ".cudaenv/targets/x86_64-linux/include/cccl",
        )
    ]
    source = Path(__file__).with_name("cute_layouts.cc")
    done = subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", *includes, source], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
