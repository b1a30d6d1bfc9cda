import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import PROGRAM, run, scene, succeed

import bandloom as bl

NAMES = ["a.png", "b c.PNG", "ü 猫.tif", "deeper/$(x) %s.png", "e.png", "f.png"]


@pytest.fixture
def pictures(in_an_empty_folder):
    Path("in/deeper").mkdir(parents=True)
    Path("in/notes.txt").write_text("no picture")
    made = {name: scene(30 + i, 40, seed=i) for i, name in enumerate(NAMES)}
    for name, pixels in made.items():
        Image.fromarray(pixels).save(f"in/{name}")
    return made


def test_every_picture_is_written_and_a_rerun_skips_them(pictures):
    assert "6 written, 0 skipped as done, 0 failed, 1 not" in succeed("upscale", "in", "out").stdout
    for name, pixels in pictures.items():
        assert np.array_equal(Image.open(f"out/{name}"), bl.upscale(pixels))
    Path("out/a.png").unlink()
    assert "1 written, 5 skipped" in succeed("upscale", "in", "out").stdout
    assert "6 written, 0 skipped" in succeed("upscale", "in", "out", "--force").stdout


def test_a_bad_file_is_named_and_the_rest_go_on(pictures):
    Path("in/cut.png").write_bytes(Path("in/a.png").read_bytes()[:-200])
    Path("in/empty.jpg").touch()
    result = run("resize", "in", "out", "--scale", 2)
    assert result.returncode == 1
    assert "in/cut.png" in result.stderr
    assert "in/empty.jpg" in result.stderr
    assert {str(path.relative_to("out")) for path in Path("out").rglob("*.*")} == set(NAMES)


def test_two_inputs_never_share_an_output(pictures):
    succeed("upscale", "in", "out", "--format", "png")
    Image.new("RGB", (5, 5)).save("in/a.jpg")
    assert "a.jpg.png" in succeed("upscale", "in", "out", "--format", "png").stderr
    assert Image.open("out/a.png.png").size == (80, 60)
    assert Image.open("out/a.jpg.png").size == (10, 10)


def test_an_output_inside_the_input_is_not_read(pictures):
    succeed("upscale", "in", "in/large")
    assert "0 written, 6 skipped" in succeed("upscale", "in", "in/large").stdout
    assert run("upscale", "in", "in/.", "--force").returncode == 2


def test_no_input_is_overwritten(pictures):
    Path("in/in").mkdir()
    Image.new("RGB", (5, 5)).save("in/in/a.png")
    assert "is one of the inputs" in run("upscale", "in", ".", "--force").stderr
    assert np.array_equal(Image.open("in/a.png"), pictures["a.png"])


def test_links_are_followed_but_not_in_a_circle(pictures):
    Path("in/alias").symlink_to("deeper")
    Path("in/deeper/up").symlink_to("..")
    assert "7 written" in succeed("upscale", "in", "out").stdout


def test_a_terminal_shows_progress(pictures):
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "upscale", "in", "out"], stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "100%" in shown
    assert "6/6 files" in shown
