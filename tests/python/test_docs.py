import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tomllib
from support import ROOT, succeed

import bandloom as bl

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "models/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bandloom ")]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page, in_an_empty_folder):
    try:
        exec("\n".join(blocks(page, "python")), {})
    finally:
        bl.clear_tuning()


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, picture, monkeypatch):
    monkeypatch.setenv("BANDLOOM_TUNING_CACHE", "tuning.json")
    for folder in ("photos", "pruned-model"):
        os.mkdir(folder)
    for name in ("photo.jpg", "photos/photo.jpg"):
        picture.save(name)
    shutil.copy(ROOT / "models/x2.onnx", "mine.onnx")
    safetensors.numpy.save_file({"w": np.eye(64, dtype="f")}, "pruned-model/model.safetensors")
    for command in commands(page):
        Path("big.png").unlink(missing_ok=True)
        succeed(*command, *["--max-seconds", 0.1] * (command[0] == "tune"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (path or page.name)).read_text("utf-8", "replace")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
        assert not anchor or anchor in anchors, (path, anchor)


def test_the_python_reference_is_current():
    script = runpy.run_path(ROOT / "scripts/python_reference.py")
    is_current = script["page"]() == script["PAGE"].read_text("utf-8")
    assert is_current, "run scripts/python_reference.py"


def test_the_ray_extra_has_what_its_example_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    # Ray reads pictures through Pillow, but does not depend on it.
    assert "pillow" in project["optional-dependencies"]["ray"]
