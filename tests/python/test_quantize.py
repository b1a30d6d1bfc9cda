from pathlib import Path

import numpy as np
import onnx
import pytest
import samples
from graphs import Graph, psnr, reference
from onnxruntime import quantization
from PIL import Image
from support import ROOT, run

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SAMPLES = list(np.random.default_rng(0).integers(0, 256, (4, 1, 3, 24, 31)).astype("f") / 255)


def save_network(opset=13, outlier=1):
    g = Graph()
    first = g.LeakyRelu(g.conv("x", 3, 16, 5), alpha=0.1)
    y = g.Add(first, g.conv(g.Relu(g.conv(first, 16, 70)), 70, 16, 1))
    y = g.Tanh(g.conv(g.conv(y, 16, 16, group=16), 16, 6, group=2))
    gains = np.array([outlier, 1, 1, 1, 1, 1.0]).reshape(6, 1, 1)
    y = g.Conv(g.Mul(y, gains), g.weight(12, 6, 3, 3) / gains, pads=[1] * 4)
    onnx.save(
        g.model(g.DepthToSpace(y, blocksize=2), shape=["n", 3, "h", "w"], opset=opset), "m.onnx"
    )


@pytest.mark.parametrize("opset", [9, 13, 21])
def test_the_file_is_standard_and_the_report_is_true(isa, opset):
    save_network(opset)
    report = bl.quantize("m.onnx", "q.onnx", iter(SAMPLES), min_psnr=0)
    assert (report.quantized_layers, report.float_layers) == (6, [])
    written = onnx.shape_inference.infer_shapes(onnx.load("q.onnx"), strict_mode=True)
    onnx.checker.check_model(written)
    model, x = bl.Model("q.onnx"), np.concatenate(SAMPLES)
    assert model.precision == "int8"
    assert "uint8" in model.explain()
    assert psnr(model(x), bl.Model("m.onnx")(x)) == pytest.approx(report.psnr, abs=0.01)
    assert report.psnr > 40
    assert psnr(model(x), reference("q.onnx")(x)[0]) > 60


def test_a_sensitive_layer_stays_in_float():
    save_network(outlier=1000)
    report = bl.quantize("m.onnx", "q.onnx", SAMPLES, min_psnr=38)
    assert (report.quantized_layers, report.float_layers) == (5, ["Conv node 'n10'"])
    assert report.psnr >= 38


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("levels", ["QInt8", "QUInt8"])
def test_what_onnx_runtime_quantises_runs(isa, levels, per_channel):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter({"x": x} for x in SAMPLES)

        def get_next(self):
            return next(self.feeds, None)

    save_network()
    kind = quantization.QuantType[levels]
    quantization.quantize_static(
        "m.onnx",
        "q.onnx",
        Reader(),
        per_channel=per_channel,
        activation_type=kind,
        weight_type=kind,
    )
    assert psnr(bl.Model("q.onnx")(SAMPLES[0]), reference("q.onnx")(SAMPLES[0])[0]) > 52


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (("q.onnx", []), {}, "at least one input"),
        (("q.onnx", [SAMPLES[0][0]]), {}, "it must be"),
        (("q.onnx", [SAMPLES[0] * np.nan]), {}, "not finite"),
        (("q.onnx", SAMPLES), {"min_psnr": 200}, "lower min_psnr"),
        (("m.onnx", SAMPLES), {}, "would be lost"),
    ],
)
def test_a_failure_writes_nothing(arguments, options, words):
    save_network()
    before = Path("m.onnx").read_bytes()
    with pytest.raises(ValueError, match=words):
        bl.quantize("m.onnx", *arguments, **options)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"m.onnx": before}


def test_the_program_calibrates_on_a_folder(rng):
    save_network()
    Path("pictures").mkdir()
    Image.fromarray(rng.integers(0, 256, (150, 200, 3), np.uint8)).save("pictures/a.png")
    Image.fromarray(rng.integers(0, 256, (5, 40), np.uint8)).save("pictures/b.jpg")
    Path("pictures/notes.txt").write_text("no picture")
    result = run("quantize", "m.onnx", "q.onnx", "--images", "pictures", "--min-psnr", "30")
    assert "6 layers in int8" in result.stdout
    assert "notes.txt" in result.stderr
    assert psnr(bl.Model("q.onnx")(SAMPLES[0]), bl.Model("m.onnx")(SAMPLES[0])) > 35
    assert "already" in run("quantize", "q.onnx", "r.onnx", "--images", "pictures").stderr

    Path("q.onnx").write_text("kept")
    assert "--force" in run("quantize", "m.onnx", "q.onnx", "--images", "pictures").stderr
    assert Path("q.onnx").read_text() == "kept"
    assert run("quantize", "m.onnx", "q.onnx", "--images", "pictures", "--force").returncode == 0
    assert bl.Model("q.onnx").precision == "int8"


@pytest.mark.parametrize(
    "path",
    [ROOT / "models/x3.onnx", *samples.others("models/espcn_*[0-9].onnx")],
    ids=lambda path: path.stem,
)
def test_int8_loses_little_on_other_photos(path):
    floats, scale = bl.Model(path), int(path.stem.split("x")[1][0])
    channels = floats.inputs[0].shape[1]

    def small_and_large(photo):
        luma = Image.open(samples.PHOTOS / photo).convert("L")
        size = (luma.width // scale, luma.height // scale)
        luma = luma.crop((0, 0, size[0] * scale, size[1] * scale))
        small, large = (np.asarray(p)[None, None] / 255 for p in (luma.resize(size), luma))
        return small.repeat(channels, 1).astype(floats.inputs[0].dtype), large

    calibration = ["rocket.jpg", "retina.jpg", "hubble_deep_field.jpg", "text.png"]
    report = bl.quantize(path, "q.onnx", (small_and_large(photo)[0] for photo in calibration))
    assert report.quantized_layers >= 3
    for photo in ["astronaut", "coffee", "chelsea", "camera", "brick"]:
        x, truth = small_and_large(f"{photo}.png")
        assert psnr(floats(x), truth, 1) - psnr(bl.Model("q.onnx")(x), truth, 1) < 0.2
