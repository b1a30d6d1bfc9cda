"""What `make wheel` and `make cuda-wheel` leave in dist/."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from installed import CLEAN, check_the_package_and_the_command, new_environment
from support import ROOT, output_of

# The package whose notices go with each library that may be bundled. None is under the GPL.
PACKAGES = {
    **dict.fromkeys(["libwebp", "libwebpmux", "libwebpdemux", "libsharpyuv"], "libwebp-base"),
    "libLerc": "lerc",
    "libdeflate": "libdeflate",
    "libjpeg": "libjpeg-turbo",
    "liblcms2": "lcms2",
    "liblzma": "liblzma",
    "libpng16": "libpng",
    "libtiff": "libtiff",
    "libz": "libzlib",
    "libz-ng": "zlib-ng",
    "libzstd": "zstd",
}
OF_THE_SYSTEM = {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"}
COMPILED_IN = {"cli11", "libhwy", "nanobind", "nlohmann_json", "robin_map"}


def newest(pattern):
    return max((ROOT / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="module")
def wheels():
    return newest("bandloom-*.whl"), newest("bandloom_cuda-*.whl")


@pytest.fixture(scope="module")
def programs(wheels, tmp_path_factory):
    folder = new_environment(tmp_path_factory.mktemp("with a space"), sys.executable)
    output_of(folder / "pip", "install", *wheels, env=CLEAN)
    return folder


def test_the_tags(wheels):
    assert wheels[0].name.endswith("-cp312-abi3-manylinux_2_28_x86_64.whl")
    assert wheels[1].name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert "bandloom/_native.abi3.so" in zipfile.ZipFile(wheels[0]).namelist()


def test_each_library_has_its_notices(wheels):
    names = "\n".join(zipfile.ZipFile(wheels[0]).namelist())
    bundled = set(re.findall(r"bandloom\.libs/(?:bandloom-)?([^.\n]+)", names))
    assert {"libjpeg", "libtiff"} <= bundled <= PACKAGES.keys()
    noted = set(re.findall(r"dist-info/licenses/([^/\n]+)/.", names))
    assert noted >= COMPILED_IN | {PACKAGES[name] for name in bundled}


def test_it_depends_only_on_numpy_and_has_its_types(wheels, programs):
    packages = output_of(programs / "pip", "list", "--format=freeze").splitlines()
    names = {line.split("==")[0].replace("_", "-") for line in packages}
    assert names == {"bandloom", "bandloom-cuda", "numpy", "pip"}
    assert {"bandloom/py.typed", "bandloom/_native.pyi"} <= set(
        zipfile.ZipFile(wheels[0]).namelist()
    )


def test_the_package_and_the_command_work(programs, tmp_path):
    check_the_package_and_the_command(programs, tmp_path)


def test_it_loads_only_its_own_libraries_and_the_c_runtime(programs):
    package = next(programs.parent.glob("lib/*/site-packages/bandloom"))
    for binary in [package / "bin/bandloom", *package.glob("*.so")]:
        for line in output_of(shutil.which("ldd"), binary, env={}).splitlines():
            name = Path(line.split()[0]).name.split(".so")[0]
            is_basic = name in OF_THE_SYSTEM
            assert "bandloom.libs" in line or is_basic or "linux-" in name, line


def test_both_find_the_kernels_for_gpus(programs, tmp_path):
    """Without a GPU, only those kernels' runtime can say what is missing."""
    (tmp_path / "in.png").write_bytes((ROOT / "docs/comparison.png").read_bytes())
    for command in (
        [programs / "python", "-c", "import bandloom; bandloom.testing.self_test()"],
        [programs / "bandloom", "upscale", "--device", "cuda", "in.png", "out.png"],
    ):
        done = subprocess.run(command, env={}, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 or "driver" in done.stderr or "no CUDA" in done.stderr
        assert "libbandloom_cuda" not in done.stderr
