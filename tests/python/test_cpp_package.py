"""The C++ package that `make build` installs."""

import re

from support import PREFIX, ROOT, build_engine, output_of


def test_a_project_outside_the_tree_finds_it(tmp_path):
    programs = build_engine(tmp_path, f"-DCMAKE_PREFIX_PATH={PREFIX}")
    output_of(programs / "plan")
    for name in ("upscale", "upscale_shared"):
        said = output_of(programs / name)
        assert re.match(
            r"100% done, in [1-9]\d* jobs\n57600 of 57600 are grey\nout has shape", said
        )
    for name in ("plan", "upscale"):
        assert not re.search("png|jpeg|tiff|webp", output_of("ldd", programs / name))


def test_only_the_public_names_are_exported():
    headers = " ".join(path.read_text() for path in ROOT.glob("include/bandloom/*.h"))
    nm = next(PREFIX.glob("bin/*-conda-linux-gnu-nm"))
    symbols = output_of(nm, "-DC", "--defined-only", "-j", PREFIX / "lib/libbandloom.so")
    assert "bandloom::resize(" in symbols
    for symbol in symbols.splitlines():
        name = re.match(r"(?:[\w :<>,]*?bandloom::|(?=bandloom_))(\w+)", symbol)[1]
        assert name not in {"detail", "formats", "graph", "image", "pipeline"}, symbol
        assert re.search(rf"\b{name}\b", headers), symbol
