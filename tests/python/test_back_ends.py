"""The seeded suite on each back end, and the order of the folders that keeps them apart."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import bandloom as bl
from bandloom import testing

SOURCE = Path(__file__).parents[2] / "src"
FOLDERS = [
    "core",
    "ops",
    "cpu",
    "cuda",
    "ascend",
    "graph",
    "formats",
    "tune",
    "pipeline",
    "image",
    "c",
]


@pytest.mark.parametrize("operator", testing.OPERATORS)
@pytest.mark.parametrize("name", [n for n in testing.available_backends() if "ascend" not in n])
def test_a_back_end_solves_the_seeded_problems(name, operator):
    with testing.backend(name):
        for seed in range(150):
            testing.problem(operator, seed).check()


@pytest.mark.parametrize("operator", testing.OPERATORS)
@pytest.mark.parametrize("error", [0.2, np.nan])
def test_the_suite_notices_one_wrong_element(operator, error):
    problem = testing.problem(operator, 1)
    wrong = problem.run()
    wrong.flat[0] += error
    with pytest.raises(AssertionError, match=operator):
        dataclasses.replace(problem, run=lambda: wrong).check()


def test_a_back_end_that_is_missing_never_falls_back(monkeypatch):
    monkeypatch.setenv("BANDLOOM_ASCEND_LIBRARY", "missing.so")
    with pytest.raises(bl.DeviceError, match="not installed"), testing.backend("ascend"):
        pass
    with pytest.raises(ValueError, match="must be one of"), testing.backend("tpu"):
        pass


def includes_of(folder):
    for path in (SOURCE / folder).rglob("*.[ch]*"):
        for header in re.findall(r'#include ["<](\S+/\S+)[">]', path.read_text()):
            yield path.name, header


def test_a_folder_uses_only_those_above_it():
    assert sorted(path.name for path in SOURCE.iterdir() if path.is_dir()) == sorted(FOLDERS)
    for place, folder in enumerate(FOLDERS):
        later = FOLDERS[place + 1 :]
        assert [pair for pair in includes_of(folder) if pair[1].split("/")[0] in later] == []


def test_back_ends_do_not_use_each_other():
    for folder, other in [("cuda", "ascend/"), ("ascend", "cuda/")]:
        others = ("cpu/", "hwy/", other)
        assert [pair for pair in includes_of(folder) if pair[1].startswith(others)] == []


def test_meanings_and_passes_know_no_processor():
    for folder in ("ops", "graph/passes"):
        of_cpu = ("cpu/", "hwy/", "bandloom/cpu.h")
        assert [pair for pair in includes_of(folder) if pair[1].startswith(of_cpu)] == []


def test_a_cached_plan_takes_each_calls_own_values():
    a = np.ones((2, 40), np.uint8)
    b = np.ones((40, 3), np.int8)
    for scale, zero_points in [(1, [0, 1, 2]), (2, [3, 0, 1]), (4, [0, 0, 0])]:
        quant = bl.Quantization(a_scale=scale, b_zero_point=zero_points)
        bias = np.arange(6, dtype=np.float16)[::-2] * scale
        expected = scale * 40 * (1 - np.array(zero_points)) + bias
        assert (bl.matmul(a, b, bias=bias, quant=quant) == expected).all()
        x, weight = a.reshape(2, 40, 1, 1), b.T.reshape(3, 40, 1, 1)
        assert (bl.conv2d(x, weight, bias, quant=quant)[..., 0, 0] == expected).all()


def test_more_axes_than_are_kept_inline():
    a = np.arange(48, dtype=np.float32).reshape(2, 1, 1, 1, 1, 1, 1, 1, 4, 2, 3)
    np.testing.assert_array_equal(bl.matmul(a, np.eye(3, dtype=np.float32)), a)
    np.testing.assert_array_equal(bl.pixel_unshuffle(bl.pixel_shuffle(a, 2), 2), a)
