"""Installs the last commit by its address, as someone without a checkout does."""

import itertools
import os
import subprocess
from pathlib import Path

import pytest
from installed import CLEAN, SEARCH_PATH, USE, check_the_package_and_the_command, new_environment
from support import ROOT, output_of

SOURCE = f"git+file://{ROOT}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """pip removes the build folder, and the libraries that were fetched into it."""
    folder = new_environment(tmp_path_factory.mktemp("with a space"))
    output_of(folder / "pip", "install", SOURCE, env=CLEAN)
    return folder


def test_the_package_and_the_command_work(programs, tmp_path):
    check_the_package_and_the_command(programs, tmp_path)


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
