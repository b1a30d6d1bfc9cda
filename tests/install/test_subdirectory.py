from support import PREFIX, ROOT, build_engine, output_of

SOURCE = [
    f"-DBANDLOOM_SOURCE={ROOT}",
    "-DBANDLOOM_BASELINE_ONLY=ON",
    f"-DCMAKE_PREFIX_PATH={PREFIX}",
]
OPTIONAL = ["PNG", "JPEG", "TIFF", "ZLIB", "CLI11", "nlohmann_json"]


def findable(is_so):
    return [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}={not is_so}" for name in OPTIONAL]


def test_add_subdirectory_without_codecs_and_then_with_them(tmp_path):
    programs = build_engine(tmp_path, *SOURCE, *findable(False))
    assert output_of(programs / "plan")
    assert not (programs / "upscale").exists()

    build_engine(tmp_path, *findable(True), "-DBANDLOOM_CLI=ON")
    assert "57600 of 57600" in output_of(programs / "upscale")
    assert "instruction set" in output_of(programs / "bandloom/cli/bandloom", "info")
