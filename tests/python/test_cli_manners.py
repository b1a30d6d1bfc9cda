"""How the program treats its terminal, its reports and other people's files."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from support import PROGRAM, run, scene, succeed

NAME = "a\x1b[2Jb\nc\x9bdé"


def test_control_characters_in_names_are_escaped(picture):
    os.mkdir(NAME)
    Path(NAME, f"{NAME}.png").write_bytes(b"no picture")
    picture.convert("CMYK").save(f"{NAME}/{NAME}.jpg")
    for arguments in (
        ["resize", f"{NAME}/{NAME}.jpg", f"{NAME}.png", "--scale", 2],
        ["resize", "in.png", f"{NAME}.png", "--scale", 2],
        ["resize", "in.png", f"{NAME}.nothing", "--scale", 2],
        ["resize", NAME, f"{NAME} out", "--scale", 2],
        ["resize", "in.png", "out.png", NAME, "--scale", 2],
        ["upscale", "in.png", "out.png", "--model", f"{NAME}.onnx"],
        ["compare", "in.png", f"{NAME}.tif"],
        ["sparse", "info", f"{NAME}.mtx"],
    ):
        result = run(*arguments)
        said = result.stdout + result.stderr
        assert r"a\x1b[2Jb\nc\xc2\x9bdé" in said, arguments
        assert not re.search("\x1b|\x9b|b\nc", said), arguments


@pytest.mark.parametrize(
    "arguments",
    [["info"], ["--help"], ["compare", "in.png", "in.png"], ["upscale", "in.png", "out.png"]],
)
def test_a_report_to_a_full_disk_fails(picture, arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run([PROGRAM, *arguments], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, b"cannot write the report" in result.stderr) == (1, True)


def test_a_replaced_file_keeps_its_owner(picture):
    picture.save("out.png")
    # Only root can give a file away; others can give it any group of theirs.
    owner = (
        (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    )
    os.chown("out.png", *owner)
    succeed("resize", "in.png", "out.png", "--scale", 2, "--force")
    status = os.stat("out.png")
    assert (status.st_uid, status.st_gid) == owner


def test_two_runs_into_one_folder_skip_each_others_files(in_an_empty_folder):
    os.mkdir("in")
    for i in range(24):
        Image.fromarray(scene(90, 90, seed=i)).save(f"in/{i}.png")
    command = [PROGRAM, "upscale", "in", "out"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    reports = [re.findall(r"(\d+) (?:written|skipped|failed)", r.communicate()[0]) for r in runs]
    assert [each.returncode for each in runs] == [0, 0]
    assert [sum(map(int, counts)) for counts in zip(*reports, strict=True)] == [24, 24, 0]
