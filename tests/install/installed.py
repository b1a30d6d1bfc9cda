"""New virtual environments with nothing of the project's active, and what must work in them."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from support import ROOT, output_of, scene

import bandloom as bl

SEARCH_PATH = [p for p in os.environ["PATH"].split(":") if not Path(p).is_relative_to(ROOT)]
CLEAN = {**os.environ, "PATH": ":".join(SEARCH_PATH)}
USE = """
import numpy as np, bandloom as bl
assert bl.upscale(np.full((5, 5, 3), 9, np.uint8), 3).tolist() == [[[9] * 3] * 15] * 15
try:
    bl.resize(np.ones(3), [-1])
except ValueError as error:
    print(error)
"""


def new_environment(folder, python=None):
    """By default of the system's Python, if it has one."""
    python = python or shutil.which("python3", path=CLEAN["PATH"]) or sys.executable
    output_of(python, "-m", "venv", folder, env=CLEAN)
    return folder / "bin"


def check_the_package_and_the_command(programs, tmp_path):
    assert "size" in output_of(programs / "python", "-c", USE, env={}, cwd=tmp_path)
    Image.fromarray(scene(20, 30)).save(tmp_path / "0.png")
    output_of(programs / "bandloom", "upscale", "0.png", "1.tif", env={}, cwd=tmp_path)
    assert np.array_equal(Image.open(tmp_path / "1.tif"), bl.upscale(scene(20, 30)))
    for source, target in [("1.tif", "2.webp"), ("2.webp", "3.jpg")]:
        output_of(programs / "bandloom", "upscale", source, target, env={}, cwd=tmp_path)
    assert Image.open(tmp_path / "3.jpg").size == (240, 160)
