"""Installs the last commit into new virtual environments, with nothing of the project's active."""

import itertools
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, output_of, scene

import bandloom as bl

SEARCH_PATH = [p for p in os.environ["PATH"].split(":") if not Path(p).is_relative_to(ROOT)]
CLEAN = {**os.environ, "PATH": ":".join(SEARCH_PATH)}
SOURCE = f"git+file://{ROOT}"
USE = """
import numpy as np, bandloom as bl
assert bl.upscale(np.full((5, 5, 3), 9, np.uint8), 3).tolist() == [[[9] * 3] * 15] * 15
try:
    bl.resize(np.ones(3), [-1])
except ValueError as error:
    print(error)
"""


def new_environment(folder):
    """Of the system's Python, if it has one."""
    python = shutil.which("python3", path=CLEAN["PATH"]) or sys.executable
    output_of(python, "-m", "venv", folder, env=CLEAN)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """pip builds it as `pip install` of the same address does, and removes the build folder."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = new_environment(folder / "builder") / "pip"
    output_of(pip, "wheel", "--no-deps", "--wheel-dir", folder, SOURCE, env=CLEAN)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    folder = new_environment(tmp_path_factory.mktemp("with a space"))
    output_of(folder / "pip", "install", wheel, env=CLEAN)
    return folder


def test_it_depends_only_on_numpy_and_has_its_types(wheel, programs):
    packages = output_of(programs / "pip", "freeze").splitlines()
    assert [line[:5] for line in packages] == ["bandl", "numpy"]
    assert {"bandloom/py.typed", "bandloom/_native.pyi"} <= set(zipfile.ZipFile(wheel).namelist())


def test_the_package_and_the_command_work(programs, tmp_path):
    assert "size" in output_of(programs / "python", "-c", USE, env={}, cwd=tmp_path)
    Image.fromarray(scene(20, 30)).save(tmp_path / "0.png")
    output_of(programs / "bandloom", "upscale", "0.png", "1.tif", env={}, cwd=tmp_path)
    assert np.array_equal(Image.open(tmp_path / "1.tif"), bl.upscale(scene(20, 30)))
    for source, target in [("1.tif", "2.webp"), ("2.webp", "3.jpg")]:
        output_of(programs / "bandloom", "upscale", source, target, env={}, cwd=tmp_path)
    assert Image.open(tmp_path / "3.jpg").size == (240, 160)


def test_it_loads_only_its_own_libraries_and_the_c_runtime(programs):
    package = next(programs.parent.glob("lib/*/site-packages/bandloom"))
    for binary in [package / "bin/bandloom", *package.glob("*.so")]:
        for line in output_of(shutil.which("ldd"), binary, env={}).splitlines():
            name = Path(line.split()[0]).name.split(".so")[0]
            is_basic = name in {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s"}
            assert "bandloom.libs" in line or is_basic or "linux-" in name, line


def test_any_order_of_imports(programs, tmp_path):
    """Beside the peers' own wheels, which carry their own codecs and threads."""
    wheels = ["torch", "opencv-python-headless", "pillow"]
    output_of(programs / "pip", "install", "--target", tmp_path, *wheels, env=CLEAN)
    peers = "torch.ones(99, 99).mm(torch.ones(99, 99)); cv2.imencode('.png', np.eye(9, dtype='B'))"
    for order in itertools.permutations(["bandloom", "torch", "cv2", "PIL.Image"]):
        code = f"import {', '.join(order)}{USE}{peers}"
        assert "size" in output_of(programs / "python", "-c", code, env={"PYTHONPATH": tmp_path})


def test_without_a_conda_tool_it_says_what_to_install(tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for folder in filter(os.path.isdir, SEARCH_PATH):
        for tool in Path(folder).iterdir():
            link = tools / tool.name
            if tool.name not in {"micromamba", "mamba", "conda"} and not link.is_symlink():
                link.symlink_to(tool)
    environment = {**CLEAN, "PATH": tools, "MAMBA_EXE": "", "CONDA_EXE": ""}
    pip = new_environment(tmp_path / "venv") / "pip"
    result = subprocess.run(
        [pip, "install", SOURCE], env=environment, capture_output=True, text=True
    )
    if result.returncode == 0:
        pytest.skip("this system has every dependency")
    assert "Bandloom needs these, which were not found" in result.stderr
    assert "micromamba create" in result.stderr
