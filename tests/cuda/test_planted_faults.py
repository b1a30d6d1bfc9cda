"""The emulator and the self-test catch what docs/cuda.md says that they catch."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[2] / "build/dev/tests/cuda"


def run(flavour, *arguments):
    done = subprocess.run(
        [PROGRAMS / f"cuda_faults{flavour}", *arguments], capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def waste(fault):
    _, sectors, least_sectors, wavefronts, least_wavefronts = run("", fault, "count")[1].split()
    return float(sectors) / float(least_sectors), float(wavefronts) / float(least_wavefronts)


@pytest.mark.parametrize("flavour", ["", "_asan", "_tsan"])
def test_the_kernel_without_a_fault_passes(flavour):
    code, output = run(flavour)
    assert (code, output.split()[0]) == (0, "right")


@pytest.mark.parametrize(
    ("flavour", "fault", "report"),
    [
        ("", "early-wait", "wrong"),
        ("", "no-barrier", "wrong"),
        ("", "misaligned", "a misaligned access"),
        ("", "divergent-barrier", "a barrier that not all threads reach"),
        ("_tsan", "no-barrier", "data race"),
        ("_asan", "past-the-end", "heap-buffer-overflow"),
    ],
)
def test_a_planted_fault_is_caught(flavour, fault, report):
    code, output = run(flavour, fault)
    assert code != 0
    assert report in output


def test_conflicts_and_scattered_accesses_are_counted():
    assert waste("none") == (1, 1)
    assert waste("no-swizzle")[1] > 4
    assert waste("uncoalesced")[0] > 1.9


@pytest.mark.parametrize(
    ("broken", "family", "cause"),
    [
        ("mma", "band blocks", "mma.f16"),
        ("StripJob", "strips", "element"),
        ("BlockJob", "band blocks", "element"),
        ("BatchJob", "batch", "element"),
        ("GatherJob", "gather", "element"),
        ("LongTapsJob", "long taps", "element"),
        ("PickJob", "pick", "element"),
        ("PixelJob", "pixels", "element"),
        ("ShuffleJob", "shuffle", "element"),
        ("9MatmulJob", "matmul", "element"),
        ("FloatMatmulJob", "float matmul", "element"),
        ("FinishJob", "split sums", "element"),
        ("SparseJob", "sparse tiles", "element"),
        ("TwoOfFourJob", "2:4", "element"),
        ("SparseRowsJob", "sparse rows", "element"),
        ("7ConvJob", "convolution", "element"),
        ("PackJob", "weight packing", "element"),
        ("VectorConvJob", "vector convolution", "element"),
        ("PointwiseJob", "pointwise", "element"),
        ("PoolJob", "pool", "element"),
    ],
)
def test_the_self_test_refuses_a_family_by_name(broken, family, cause):
    program = """
import numpy as np, bandloom as bl
from bandloom import testing
print([f"{name}: {fault}" for name, fault in testing.self_test()["faults"].items() if fault])
with testing.backend("cuda"):
    bl.pixel_shuffle(np.zeros((4, 2, 2)), 2)
"""
    environment = os.environ | {"BANDLOOM_EMULATOR_BREAKS": broken}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert f"'{family}: " in done.stdout
    assert cause in done.stdout
    refused = "DeviceError: the 'shuffle' kernels failed their self-test" in done.stderr
    assert (refused, done.returncode) == (family == "shuffle", family == "shuffle")
